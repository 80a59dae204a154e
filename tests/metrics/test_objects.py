import geopandas as gpd
import pytest
from shapely import Point, box

from mapkit import metrics

TRUTH = gpd.GeoDataFrame(geometry=[box(0, 0, 10, 10), box(20, 0, 30, 10), box(40, 0, 50, 10)])
FOUND = gpd.GeoDataFrame(
    {"confidence": [0.7, 0.9, 0.6, 0.5]},
    geometry=[box(0, 0, 10, 10), box(1, 0, 11, 10), box(20, 0, 30, 8), box(44, 0, 54, 10)],
)


def test_objects_match_once_and_the_surest_first():
    assert list(metrics.match(FOUND, TRUTH)) == [-1, 0, 1, -1]
    assert list(vars(metrics.object_scores(FOUND, TRUTH)).values()) == pytest.approx(
        [2 / 4, 2 / 3, 4 / 7, 1 / 3 + 2 / 9]
    )
    assert metrics.object_scores(FOUND, TRUTH, eleven_point=True).ap == pytest.approx((4 + 3 * 2 / 3) / 11)
    assert metrics.precision_recall_curve(FOUND, TRUTH)["precision"].tolist() == pytest.approx([1, 1 / 2, 2 / 3, 2 / 4])


def test_classes_and_sheets_must_agree():
    assert list(metrics.match(FOUND.assign(label="a"), TRUTH.assign(label=["b", "a", "a"]))) == [-1, -1, 1, -1]
    assert list(metrics.match(FOUND.assign(sheet=list("abbb")), TRUTH.assign(sheet="a"))) == [0, -1, -1, -1]


def test_a_true_point_matches_a_box_that_holds_it():
    assert list(metrics.match(FOUND, gpd.GeoDataFrame(geometry=[Point(50, 5)]))) == [-1, -1, -1, 0]


def test_nothing_found_and_nothing_to_find():
    assert metrics.object_scores(FOUND[:0], TRUTH) == metrics.ObjectScores(1, 0, 0, 0)
    assert metrics.object_scores(FOUND, TRUTH[:0]).precision == 0


def test_area_scores():
    scores = metrics.area_scores(FOUND.iloc[[0, 1]], TRUTH[:2], within=box(0, 0, 100, 10))
    assert list(vars(scores).values()) == pytest.approx([200 / 310, 100 / 210, 100 / 110, 1 / 2, 790 / 800, 0.89])
