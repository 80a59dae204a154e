import cv2
import numpy as np
import pandas as pd
import pytest
import shapely
from hypothesis import assume, given
from hypothesis import strategies as st

from mapkit import MapkitError, lines, metrics, read_features, write_features
from mapkit.features.network import Network
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import blank_sheet, layer, noise

FORK = [(40, 60), (200, 140), (330, 150)], [(330, 150), (560, 70)], [(330, 150), (400, 300), (380, 460)]


def drawn(paths, *strokes, ground=None):
    """A sheet with each path drawn once for every (color, width) stroke."""
    scan = np.full((500, 600, 3), 240, np.uint8) if ground is None else ground
    for color, width in strokes:
        cv2.polylines(scan, [np.array(path) for path in paths], False, color, width)
    return sheet_from_array(scan, "drawn")


def moved(features, right, down):
    return features.set_geometry(features.translate(right, down))


def junction_degrees(features):
    degrees = Network.from_lines(features.geometry.to_numpy()).degrees
    return sorted(degrees[degrees > 2])


@pytest.mark.parametrize(
    ("label", "preset", "share"), [("railroad", "fast", 0.98), ("stream", "fast", 0.98), ("road", "paper", 0.85)]
)
def test_a_guide_lands_on_the_print_with_its_junctions(taught, label, preset, share):
    sample = taught.only(label)
    labels = lines.align(sample.sheet, sample.guide, preset=preset)
    printed = labels[labels["printed"]]
    assert metrics.correctness(sample.guide, sample.truth, 2) < 0.4
    assert metrics.correctness(printed, sample.truth, 2) > share
    assert printed.length[printed["on_map"]].sum() > 0.95 * printed.length.sum()
    assert junction_degrees(labels) == junction_degrees(sample.guide)


def test_lines_that_the_sheet_lacks_are_marked(taught):
    labels = lines.align(taught.sheet, taught.guide)
    absent = labels[~labels["printed"]]
    assert absent.length[absent["on_map"]].sum() < 0.1 * absent.length.sum()
    assert absent["confidence"].median() < 0.5 < labels["confidence"][labels["on_map"]].min()
    assert set(labels["label"]) == set(taught.guide["label"])


def test_only_the_missing_stretch_of_a_line_is_marked():
    sheet = drawn([[(20, 250), (300, 250)]], ((0, 0, 0), 3))
    labels = lines.align(sheet, layer([(20, 257), (580, 257)], name=["spur"]))
    assert labels[["name", "on_map"]].values.tolist() == [["spur", True], ["spur", False]]
    end, start = labels.geometry[0].coords[-1], labels.geometry[1].coords[0]
    assert end == start == pytest.approx((300, 250.5), abs=16)


def test_a_shift_of_fifty_pixels_is_found_and_reported(unseen):
    sample = unseen.only("stream")
    far = moved(sample.guide, 2 * 40, 2 * 30).to_crs(4326)  # 2 m a pixel, and north is up
    near, labels = lines.align(sample.sheet, sample.guide), lines.align(sample.sheet, far)
    assert np.subtract(labels.attrs["shift"], near.attrs["shift"]) == pytest.approx([-40, 30], abs=4)
    assert labels.crs == sample.truth.crs
    assert metrics.correctness(labels, sample.truth, 4) > 0.95


def test_a_pale_road_among_hachures_is_centered():
    ground = np.full((500, 600, 3), 235, np.uint8)
    rng = np.random.default_rng(0)
    for start in rng.integers(0, 600, (3500, 2)):
        cv2.line(ground, start, start + rng.integers(-14, 15, 2), (40, 40, 40), 1)
    sheet = drawn(FORK, ((30, 30, 30), 8), ((235, 235, 235), 4), ground=ground)
    labels = lines.align(sheet, moved(layer(*FORK), 7, -6))
    assert metrics.completeness(labels, moved(layer(*FORK), 0.5, 0.5), 1.5) > 0.95
    assert labels["width"].between(7, 11).all()


def test_attributes_and_directions_are_kept_and_clashes_renamed(tmp_path):
    guide = layer(*FORK, name=list("abc"), ID=[1, 2, 3], FID=[5, 5, 5], Width=[9.0] * 3).set_axis([7, 7, 2])
    labels = lines.align(drawn(FORK, ((0, 0, 0), 2)), moved(guide, 6, 8))
    write_features(labels, tmp_path / "labels.gpkg")
    labels = read_features(tmp_path / "labels.gpkg")
    assert (
        labels[["name", "source_ID", "source_FID", "source_Width"]].values.tolist() == guide.iloc[:, :4].values.tolist()
    )
    assert labels["id"].is_unique and labels["width"].between(2, 5).all()
    assert shapely.distance(*(shapely.get_point(one.geometry.values, 0) for one in (labels, guide))).max() < 8


def test_a_line_that_ends_on_the_middle_of_another_stays_joined():
    tee = [(40, 100), (300, 130), (560, 100)], [(170, 115), (200, 450)]
    labels = lines.align(drawn(tee, ((0, 0, 0), 2)), moved(layer(*tee), -7, 7))
    assert (len(labels), junction_degrees(labels)) == (2, [3])


def test_odd_rows_are_passed_over():
    shapes = [None, shapely.LineString(), shapely.Point(5, 5), shapely.force_3d(shapely.MultiLineString(FORK), 9)]
    guide = pd.concat([layer(*FORK, FORK[0]).set_geometry(shapes), layer([(0, 400), (300, 400)], review=["rejected"])])
    assert metrics.line_scores(lines.align(drawn(FORK, ((0, 0, 0), 2)), guide), layer(*FORK)).apls > 0.95


def test_a_slice_gives_labels_in_the_whole_sheets_place():
    part = drawn(FORK, ((0, 0, 0), 2)).isel(x=slice(250, 600), y=slice(30, 400))
    labels = lines.align(part, moved(layer(*FORK), 6, 8))
    assert metrics.correctness(labels, layer(*FORK), 2) > 0.95
    assert labels.within(shapely.box(250, 30, 600, 400).buffer(1e-6)).all()


def test_nothing_in_the_collar_is_on_the_map(taught):
    left, top, right, bottom = taught.face.bounds
    legend = [(left + 0.5 * (right - left), bottom + top / 2), (left + 0.8 * (right - left), bottom + top / 2)]
    assert not lines.align(taught.sheet, layer(legend))["on_map"].any()


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("size", [(500, 600), (70, 45)])
def test_a_blank_sheet_has_none_of_the_guide(preset, size):
    labels = lines.align(blank_sheet(*size), layer(*FORK), preset=preset)
    assert len(labels) and not labels["on_map"].any()


def test_the_paper_mask_holds_the_guided_line_and_not_its_neighbor():
    road, other = [(30, 200), (300, 260), (570, 200)], [(30, 320), (570, 320)]
    wanted = drawn([road], ((0, 0, 0), 4))[0] == 0
    mask = lines.align_mask(drawn([road, other], ((60, 20, 20), 4)), moved(layer(road), 3, 9))
    assert mask.dims == ("y", "x") and mask.chunks
    assert metrics.pixel_scores(mask, wanted).f1 > 0.95


@pytest.mark.parametrize(
    ("guide", "options", "cause"),
    [
        (layer(), {}, "no lines"),
        (layer(*FORK).set_geometry(layer(*FORK).buffer(3)), {}, "no lines: it holds Polygon"),
        (moved(layer(*FORK), 5000, 0), {}, "misses blank"),
        (layer(*FORK, crs=32610), {}, "has a CRS .* but blank has none"),
        ("roads.shp", {}, "read_features"),
        (layer(*FORK), {"preset": "best"}, "preset"),
        (layer(*FORK), {"search": -3}, "search"),
    ],
)
def test_bad_input(guide, options, cause):
    with pytest.raises(MapkitError, match=cause):
        lines.align(blank_sheet(), guide, **options)


paths = st.lists(st.tuples(st.integers(-30, 120), st.integers(-30, 100)), min_size=2, max_size=4)


@given(st.lists(paths, min_size=1, max_size=3), st.sampled_from(["fast", "paper"]))
def test_any_guide_that_crosses_the_sheet_gives_valid_labels_on_it(paths, preset):
    guide, bounds = layer(*paths, number=range(len(paths))), shapely.box(0, 0, 90, 70)
    assume(guide.intersection(bounds.buffer(-0.5)).length.sum() > 1)
    labels = lines.align(sheet_from_array(noise(70, 90), "noise"), guide, preset=preset)
    assert labels.is_valid.all() and labels.covered_by(bounds).all() and labels["id"].is_unique
    assert labels["confidence"].between(0, 1).all() and (labels["width"] >= 0).all()
    assert set(labels["number"]) <= set(guide["number"])
