import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString, Point, box

from mapkit.errors import FeatureError
from mapkit.review import edits

LINE = LineString([(0, 0), (50, 0), (100, 0)])
walks = st.lists(st.tuples(st.integers(2, 40), st.integers(-30, 30)), min_size=2, max_size=8).map(
    lambda steps: LineString(np.cumsum([(0, 0), *steps], axis=0))
)


@given(walks, st.floats(0.2, 0.8), st.booleans())
def test_a_join_undoes_a_split_and_keeps_the_first_lines_direction(line, share, turned):
    first, second = edits.split_line(line, line.interpolate(share, normalized=True))
    (joined,) = edits.join_lines(first, second.reverse() if turned else second, 5)
    assert joined.hausdorff_distance(line) < 1e-9
    assert (joined.length, joined.coords[0]) == (pytest.approx(line.length), line.coords[0])


@pytest.mark.parametrize("order", [1, -1])
def test_an_end_joins_the_side_of_another_line(order):
    spur, main = edits.join_lines(*[LineString([(30, 60), (30, 8)]), LINE][::order], 5)[::order]
    assert spur.coords[:] == [(30, 60), (30, 8), (30, 0)]
    assert main.coords[:] == [(0, 0), (30, 0), (50, 0), (100, 0)]


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(
    ("stroke", "result"),
    [
        ([(20, 1), (40, 30), (70, -1)], [(0, 0), (20, 0), (40, 30), (70, 0), (100, 0)]),
        ([(70, 1), (110, 30)], [(0, 0), (50, 0), (70, 0), (110, 30)]),
        ([(30, 1), (-10, 30)], [(-10, 30), (30, 0), (50, 0), (100, 0)]),
        ([(0, 20), (100, 25)], [(0, 20), (100, 25)]),
    ],
)
def test_reshaping_a_line_keeps_its_direction(stroke, result, order):
    assert edits.reshape_line(LINE, LineString(stroke[::order]), 3).coords[:] == result


@pytest.mark.parametrize(
    ("stroke", "area"),
    [
        ([(20, 1), (50, -20), (80, 0)], 9600 + 600),
        ([(80, 0), (50, 10), (20, 1)], 9600 - 300),
        ([(100, 20), (80, 0)], 9600 - 200),  # across the ring's first vertex
        ([(45, 40), (50, 30), (55, 40)], 9600 - 50),  # the hole grows
        ([(200, 0), (220, 0), (220, 20)], 200),
    ],
)
def test_reshaping_a_polygon(stroke, area):
    reshaped = edits.reshape_polygon(box(0, 0, 100, 100) - box(40, 40, 60, 60), LineString(stroke), 3)
    assert (reshaped.area, reshaped.geom_type, reshaped.is_valid) == (pytest.approx(area), "Polygon", True)


def test_polygons_split_and_join():
    left, right = edits.split_polygon(box(0, 0, 100, 50), LineString([(30, -5), (30, 55)]))
    assert sorted([left.area, right.area]) == [1500, 3500]
    assert edits.join_polygons(box(0, 0, 30, 50), box(34, 0, 100, 50)).equals(box(0, 0, 100, 50))


def test_a_self_crossing_outline_is_repaired():
    assert edits.polygon_of(np.array([(0, 0), (10, 10), (10, 0), (0, 10)])).area == 50


@pytest.mark.parametrize(
    "edit",
    [
        lambda: edits.split_line(LINE, Point(-5, 0)),
        lambda: edits.split_polygon(box(0, 0, 9, 9), LineString([(3, 3), (5, 5)])),
        lambda: edits.join_polygons(box(0, 0, 9, 9), box(100, 0, 109, 9)),
        lambda: edits.polygon_of(np.array([(0, 0), (1, 1), (2, 2)])),
    ],
)
def test_impossible_edits_are_refused(edit):
    with pytest.raises(FeatureError):
        edit()


def test_both_ends_can_attach_to_one_line():
    line, changed = edits.attach_ends(LineString([(20, 2), (50, 40), (80, -2)]), np.array([LINE]), 3)
    assert set(shapely.boundary(line).geoms) <= set(shapely.points(changed[0].coords))
