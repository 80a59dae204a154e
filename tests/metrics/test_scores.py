import dask.array as da
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from mapkit import MapkitError, metrics
from tests.helpers import layer

ROAD = [(0, 0), (200, 0)]
corners = st.lists(st.tuples(st.integers(0, 300), st.integers(0, 300)), min_size=2, max_size=5, unique=True)


@given(corners, corners)
def test_correctness_agrees_with_buffer_and_intersection(first, second):
    near = shapely.LineString(second).buffer(20, quad_segs=64)
    steps = shapely.linestrings(np.stack([first[:-1], first[1:]], axis=1))
    length = shapely.length(steps).sum()
    wanted = shapely.length(shapely.intersection(steps, near)).sum() / length
    assert metrics.correctness(layer(first), layer(second), 20) == pytest.approx(wanted, abs=6 / length)
    assert metrics.completeness(layer(second), layer(first), 20) == pytest.approx(wanted, abs=6 / length)


def test_apls_of_a_gap_worked_out_by_hand():
    # The truth has five control points and ten paths. The gap leaves 0-50, 0-100, 50-100 and 150-200.
    broken = layer([(0, 0), (110, 0)], [(120, 0), (200, 0)])
    assert metrics.apls(broken, layer(ROAD), mean="arithmetic") == pytest.approx((0.4 + 1) / 2)
    assert metrics.apls(broken, layer(ROAD)) == pytest.approx(2 * 0.4 / 1.4)


def test_apls_of_a_detour_worked_out_by_hand():
    detour = layer([(0, 0), (0, 20), (200, 20), (200, 0)])
    wanted = ((1 - 40 / 200) + (1 - 40 / 240)) / 2
    assert metrics.apls(detour, layer(ROAD), spacing=1000, mean="arithmetic") == pytest.approx(wanted)


def test_apls_takes_the_shorter_of_parallel_lines():
    stubs = [(-50, 0), (0, 0)], [(200, 0), (250, 0)]
    with_loop = layer(*stubs, ROAD, [(0, 0), (100, 90), (200, 0)])
    assert metrics.apls(with_loop, layer(*stubs, ROAD), spacing=1000) == pytest.approx(1)


@given(corners, st.integers(-(10**6), 10**6))
def test_a_line_equals_itself_split_reversed_and_doubled(points, offset):
    points = np.array(points) * 1.0 + offset
    line = layer(points)
    pieces = layer(*np.stack([points[1:], points[:-1]], axis=1), points[:2])
    if line.is_simple.all():
        assert metrics.apls(pieces, line) == pytest.approx(1)


def test_distances_are_meters_in_any_crs():
    truth = layer([(500_000, 4e6), (500_400, 4e6)], crs=32610)
    found = truth.set_geometry(truth.translate(0, 6))
    for crs in (4326, 3857, 2227):
        assert metrics.line_scores(found.to_crs(4326), truth.to_crs(crs), buffer=7).apls == pytest.approx(1)
        assert metrics.line_scores(found.to_crs(4326), truth.to_crs(crs), buffer=5) == metrics.LineScores(0, 0, 0)


def test_rejected_and_off_map_rows_do_not_count():
    wrong = [(0, 90), (200, 90)]
    found = layer(ROAD, wrong, wrong, on_map=[True, False, True], review=[None, None, "rejected"])
    assert metrics.line_scores(found, layer(ROAD)) == metrics.LineScores(1, 1, 1)


def test_empty_layers():
    assert metrics.line_scores(layer(), layer(ROAD)) == metrics.LineScores(1, 0, 0)
    assert metrics.line_scores(layer(), layer()) == metrics.LineScores(1, 1, 1)


@pytest.mark.parametrize(
    ("found", "truth", "cause"),
    [
        (layer(ROAD, crs=32610), layer(ROAD), "has none"),
        (layer(ROAD, sheet=["a@1"]), layer(ROAD, sheet=["b@2"]), "different sheets"),
        (layer(ROAD).set_geometry(layer(ROAD).buffer(1)), layer(ROAD), "no lines"),
        ("found.gpkg", layer(ROAD), "read_features"),
    ],
)
def test_layers_that_cannot_be_compared(found, truth, cause):
    with pytest.raises(MapkitError, match=cause):
        metrics.apls(found, truth)


def test_pixel_scores():
    scores = metrics.pixel_scores(da.array([[255, 255, 255, 255, 0]]), np.array([[True, False, False, False, True]]))
    assert scores == metrics.PixelScores(1 / 4, 1 / 2, 1 / 3)
    with pytest.raises(MapkitError, match="shape"):
        metrics.pixel_scores(np.ones((2, 1)), np.ones((2, 3)))
