import signal
import sqlite3
import subprocess
import sys
from contextlib import closing

import geopandas as gpd
import pandas as pd
import pytest
import shapely
from affine import Affine
from geopandas.testing import assert_geodataframe_equal
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString, Point, box

import mapkit
from mapkit.errors import ConflictError, CoordinateError, FeatureError, WriteError
from mapkit.review.reviewing import ACCEPTED, REJECTED, Review
from mapkit.sheets.frame import Frame
from tests.helpers import blank_sheet, layer

SHEET = blank_sheet()
FRAME = Frame.of(SHEET)


def results(*lines, model="first", **columns):
    columns = {"label": "road", "confidence": 0.9, "sheet": FRAME.scan, "model": model} | columns
    return layer(*lines, id=[f"{model}{number}" for number in range(len(lines))], **columns)


def three():
    return results([(20, 50), (200, 50)], [(20, 100), (200, 100)], [(20, 150), (200, 150)], confidence=[0.9, 0.2, 0.6])


def saved(review):
    return mapkit.read_features(review.worksheet.file.path)


@pytest.fixture
def review(tmp_path):
    return Review(FRAME, three(), tmp_path / "review.gpkg")


def test_the_queue_leads_with_low_confidence_and_near_misses(tmp_path):
    sure = [[(0, 20), (400, 20)], [(0, 60), (196, 60)], [(204, 60), (400, 60)]]
    features = results(*sure, [(0, 100), (400, 100)], confidence=[0.999, 0.999, 0.999, 0.3])
    review = Review(FRAME, features, tmp_path / "review.gpkg")
    assert list(review.queue())[::3] == [4, 1]
    assert list(review.doubts["reason"][[1, 2]]) == ["", "an end nearly meets another line"]


def test_a_new_review_resumes_the_queue_and_the_history(review):
    review.skip(2)
    review.decide([3], REJECTED)
    for features in (three(), None):
        again = Review(FRAME, features, review.worksheet.file.path)
        assert list(again.queue()) == [1, 2]
    again.worksheet.undo()
    assert saved(review)["review"].isna().all()


ACTIONS = [
    lambda review, fid: review.decide([fid], REJECTED),
    lambda review, fid: review.reverse(fid),
    lambda review, fid: review.split(fid, review.rows.geometry[fid].centroid),
    lambda review, fid: review.reshape(fid, LineString([(30, 250), (90, 260)]), 3),
    lambda review, fid: review.draw(LineString([(60, 51), (60, 99)]), "road", 3),
    lambda review, fid: review.set_attributes(fid, {"label": "rail", 'odd "name"; --': "it's"}),
]


@given(st.lists(st.tuples(st.sampled_from(ACTIONS), st.integers(0, 20)), min_size=1, max_size=4))
def test_any_actions_can_be_undone_and_redone(tmp_path_factory, steps):
    review = Review(FRAME, three(), tmp_path_factory.mktemp("undo") / "review.gpkg")
    before = saved(review)
    for action, number in steps:
        action(review, review.rows.index[number % len(review.rows)])
    after = saved(review)
    while review.worksheet.undo():
        pass
    assert_geodataframe_equal(saved(review)[before.columns], before)
    while review.worksheet.redo():
        pass
    assert_geodataframe_equal(saved(review), after)
    assert list(review.rows.geometry) == list(after.geometry)


def test_two_reviews_of_one_file_keep_each_others_work(review):
    other = Review(FRAME, three(), review.worksheet.file.path)
    review.decide([1], ACCEPTED)
    other.decide([2], REJECTED)
    with pytest.raises(ConflictError):
        review.decide([2, 3], ACCEPTED)
    review.draw(LineString([(0, 0), (9, 9)]), "road", 1)
    other.draw(LineString([(0, 9), (9, 19)]), "road", 1)
    other.worksheet.undo()
    assert list(saved(review)["review"].fillna("")) == [ACCEPTED, REJECTED, "", ACCEPTED]


def test_undo_does_not_delete_what_another_has_since_changed(review):
    fid = review.draw(LineString([(0, 0), (9, 9)]), "road", 1)
    Review(FRAME, None, review.worksheet.file.path).set_attributes(fid, {"note": "mine"})
    with pytest.raises(ConflictError):
        review.worksheet.undo()
    assert saved(review)["note"].iloc[-1] == "mine"


def test_rows_that_gdal_adds_and_indexes_are_kept(review):
    path = review.worksheet.file.path
    saved(review).to_file(path, layer="features")  # rewritten with a spatial index, as QGIS may
    layer([(5, 5), (9, 9)], label=["path"]).to_file(path, layer="features", mode="a")
    again = Review(FRAME, None, path)
    again.reshape(4, LineString([(300, 200), (350, 250)]), 1)
    assert list(gpd.read_file(path, layer="features", bbox=(290, 190, 360, 260))["label"]) == ["path"]


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
def test_a_process_killed_in_the_middle_of_an_action_leaves_the_file_whole(review):
    before, path = saved(review), review.worksheet.file.path
    script = f"""
import os, sqlite3
file = sqlite3.connect({str(path)!r})
file.execute("PRAGMA cache_size = 1")
file.execute("UPDATE features SET review = hex(randomblob(200000))")
os.kill(os.getpid(), 9)
"""
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == -signal.SIGKILL
    assert path.with_name(f"{path.name}-journal").exists()
    assert_geodataframe_equal(review.worksheet.saved("features"), before)


def test_a_correction_leaves_what_was_wrong_as_a_rejected_row(review):
    review.set_attributes(1, {"label": "rail"})
    review.reshape(2, LineString([(50, 100), (60, 130), (160, 130), (170, 100)]), 3)
    wrong = saved(review).query("review == 'rejected'")
    assert list(wrong["label"]) == ["road", "road"]
    assert wrong.geometry.iloc[1].bounds == pytest.approx((55, 100, 165, 100), abs=2)
    assert saved(review)["id"].is_unique


def test_decisions_carry_over_to_a_new_extraction(review):
    review.decide([1], ACCEPTED)
    review.decide([2], REJECTED)
    longer, again, crossing = [(22, 52), (300, 52)], [(21, 101), (198, 99)], [(100, 20), (100, 130)]
    second = results(longer, again, crossing, model="second")
    merged = mapkit.carry_over(SHEET, second, saved(review))
    resumed = saved(Review(FRAME, second, review.worksheet.file.path))

    for features in (merged, resumed):
        assert list(features["review"].fillna("")) == [ACCEPTED, REJECTED, "", ""]
        assert features.geometry[2].coords[:] == [(200, 50), (300, 52)]
        assert features.geometry[3].coords[:] == crossing


def test_another_class_is_neither_covered_nor_replaced(review):
    review.decide([1], REJECTED)
    rails = Review(FRAME, results([(20, 50), (200, 50)], model="rails", label="rail"), review.worksheet.file.path)
    assert list(rails.rows["label"][rails.queue()].sort_values()) == ["rail", "road", "road"]


def test_polygons_and_boxes_carry_over():
    pond, tuft = Point(100, 100).buffer(40), box(300, 20, 320, 40)
    reviewed = gpd.GeoDataFrame({"review": [ACCEPTED, REJECTED]}, geometry=[pond, tuft])
    grown = Point(101, 101).buffer(41).union(Point(160, 100).buffer(30))
    found = gpd.GeoDataFrame(geometry=[grown, box(302, 21, 322, 41), box(316, 20, 336, 40)])
    lobe, neighbor = mapkit.carry_over(SHEET, found, reviewed).geometry[2:]
    assert lobe.area == pytest.approx(Point(160, 100).buffer(30).difference(pond).area, rel=0.1)
    assert neighbor.equals(box(316, 20, 336, 40))


def test_any_layer_keeps_its_columns_types_and_ground(tmp_path):
    sheet = blank_sheet(transform=Affine(2, 0, 500_000, 0, -2, 4_000_000), crs="EPSG:32610")
    lines = [
        shapely.MultiLineString(
            [[(500_010, 3_999_900), (500_410, 3_999_900)], [(500_010, 3_999_800), (500_020, 3_999_800)]]
        )
    ]
    columns = {"FID": [7], "ID": ["x"], "paved": [True], "built": pd.to_datetime(["1901-02-03"]), "on_map": [False]}
    features = gpd.GeoDataFrame(columns, geometry=lines, crs=32610).to_crs(4326)
    review = Review(Frame.of(sheet), features, tmp_path / "review.gpkg")
    review.decide([1], ACCEPTED)
    rows = saved(review)
    assert rows.loc[0, ["source_FID", "source_ID", "paved", "built"]].tolist() == [7, "x", True, "1901-02-03 00:00:00"]
    assert list(rows["on_map"]) == [True, False]
    assert list(rows.length) == pytest.approx([400, 10])


def test_a_length_follows_its_shape(tmp_path, unseen):
    labels = mapkit.lines.align(unseen.sheet, unseen.only("stream").guide)
    review = Review(Frame.of(unseen.sheet), labels, tmp_path / "review.gpkg")
    review.split(1, review.rows.geometry[1].interpolate(0.3, normalized=True))
    assert saved(review)["length_m"].to_numpy() == pytest.approx(saved(review).length.to_numpy(), rel=1e-3)


def test_other_files_are_refused_and_left_alone(tmp_path, review, unseen):
    mapkit.write_features(three(), plain := tmp_path / "results.gpkg")
    (text := tmp_path / "notes.gpkg").write_text("not a database " * 20)
    for path, error in ((plain, FeatureError), (text, WriteError)):
        before = path.read_bytes()
        with pytest.raises(error):
            Review(FRAME, three(), path)
        assert path.read_bytes() == before
    with pytest.raises(CoordinateError, match="has none"):
        Review(Frame.of(unseen.sheet), None, review.worksheet.file.path)
    with closing(sqlite3.connect(review.worksheet.file.path)) as file, file:
        file.execute("UPDATE mapkit_state SET value = '2' WHERE key = 'format'")
    with pytest.raises(FeatureError, match="later mapkit"):
        Review(FRAME, None, review.worksheet.file.path)
