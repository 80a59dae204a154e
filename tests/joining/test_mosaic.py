import geopandas as gpd
import networkx as nx
import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from shapely import LineString, Point, box

import mapkit
from mapkit.errors import CoordinateError, FeatureError
from mapkit.features.coverage import with_coverage
from tests.helpers import layer

ORIGIN = 500_000, 4_600_000


def seen_on(name, shapes, left, right, slip=(0, 0), **columns):
    """What a sheet from `left` to `right` shows of some shapes."""
    ground = box(left, 0, right, 1000)
    parts = gpd.GeoSeries(shapes).translate(*slip).intersection(ground).explode(ignore_index=True)
    parts = parts[~parts.is_empty].translate(*ORIGIN).reset_index(drop=True)
    rows = gpd.GeoDataFrame(
        {"id": [f"{name}{n}" for n in parts.index], "sheet": name} | columns, geometry=parts, crs=32616
    )
    return with_coverage(rows, {name: shapely.affinity.translate(ground, *ORIGIN)}, 1)


seams = st.integers(-200, 12)  # from a wide overlap to a strip that neither sheet has


@given(seams, st.integers(-6, 6))
def test_a_line_comes_out_once_and_whole(gap, slip):
    lines = [LineString([(100, 300), (1000, 400), (1900, 300)]), LineString([(500, 700), (2500, 700)])]
    joined = mapkit.mosaic(
        [seen_on("a", lines, 0, 1000), seen_on("b", lines, 1000 + gap, 2000, (0, slip)).to_crs(4326)]
    )
    joined = joined.iloc[np.argsort(joined.centroid.y)]
    assert list(joined.length) == pytest.approx([lines[0].length, 1500], abs=8)
    assert list(joined["at_edge"]) == [False, True]
    assert joined.geometry.iloc[0].coords[0][0] < joined.geometry.iloc[0].coords[-1][0]


@given(seams, st.integers(-2, 2))
def test_areas_merge_and_each_building_is_there_once(gap, slip):
    lake = Point(950, 700).buffer(280) - Point(800, 700).buffer(40)
    shapes = [
        lake,
        box(880, 100, 910, 120),
        box(980, 200, 1030, 220),
        box(980, 226, 1030, 246),
        box(1500, 50, 1520, 70),
    ]
    joined = mapkit.mosaic([seen_on("a", shapes, 0, 1000), seen_on("b", shapes, 1000 + gap, 2000, (0, slip))])
    truth = gpd.GeoDataFrame(geometry=gpd.GeoSeries(shapes).translate(*ORIGIN), crs=32616)
    assert mapkit.metrics.object_scores(joined, truth, iou=0.8).f1 == 1
    assert not joined["at_edge"].any()
    assert joined["id"].is_unique


def test_a_line_that_the_next_sheet_lacks_is_flagged():
    joined = mapkit.mosaic(
        [seen_on("a", [LineString([(100, 300), (1500, 300)])], 0, 1000), seen_on("b", [], 1000, 2000)]
    )
    assert list(joined["at_edge"]) == [True]


def test_editions_are_never_welded():
    line = [LineString([(100, 300), (1900, 300)])]
    sheets = [seen_on("a", line, 0, 1000, year=1900), seen_on("b", line, 1000, 2000, year=1950)]
    assert list(mapkit.mosaic(sheets)["year"]) == [1900, 1950]
    assert len(mapkit.mosaic(sheets, by=None)) == 1
    assert len(mapkit.mosaic([sheets[0], sheets[0]])) == 1
    with pytest.raises(FeatureError, match="editions of the same ground"):
        mapkit.mosaic([seen_on("a", line, 0, 1000), seen_on("b", line, 10, 1000)])
    with pytest.raises(CoordinateError, match="in pixels"):
        mapkit.mosaic([layer([(0, 0), (1, 1)])])


def test_a_missing_sheet_is_unmapped():
    line = [LineString([(100, 300), (2900, 300)])]
    old = mapkit.mosaic([seen_on(str(left), line, left, left + 1000) for left in (0, 1000, 2000)])
    new = mapkit.mosaic([seen_on("west", line, 0, 1000), seen_on("east", [], 2000, 3000)])
    assert mapkit.change.summary(mapkit.compare(old, new)).iloc[0].tolist() == pytest.approx(
        [900, 900, 0, 1000], abs=45
    )


def test_overlapping_slices_join_into_the_whole_sheets_lines(model, unseen):
    halves = [model.extract(unseen.sheet.isel(x=part), within=unseen.face) for part in (slice(700), slice(560, None))]
    scores = mapkit.metrics.line_scores(
        mapkit.mosaic(halves), model.extract(unseen.sheet, within=unseen.face), buffer=6
    )
    assert min(scores.correctness, scores.completeness) > 0.97
    assert scores.apls > 0.9


def test_a_network_is_routable_in_networkx():
    roads = layer([(0, 0), (100, 0)], [(40, 0), (40, 30)], [(70, -20), (70, 20)], name=["main", "spur", "bridge"])
    graph = mapkit.to_networkx(roads)
    at = {(node["x"], node["y"]): number for number, node in graph.nodes(data=True)}
    assert nx.shortest_path_length(graph, at[100, 0], at[40, 30], weight="length") == 90
    assert not nx.has_path(graph, at[0, 0], at[70, 20])
    assert sorted(name for *_, name in graph.edges(data="name")) == ["bridge", "main", "main", "spur"]


def test_junctions_hold_in_a_crs_whose_round_trip_is_inexact():
    lines = [
        LineString([(100, 300), (900, 300)]),
        LineString([(900, 300), (900, 800)]),
        LineString([(900, 300), (1900, 350)]),
    ]
    swiss = [
        seen_on(name, lines, *span).to_crs("+proj=laea +lat_0=41 +lon_0=-87 +ellps=bessel +towgs84=600,70,400,1,1,2,7")
        for name, span in (("a", (0, 1100)), ("b", (1000, 2000)))
    ]
    joined = mapkit.mosaic(swiss)
    assert len(joined) == 3
    assert len(np.unique(shapely.get_coordinates(joined.boundary), axis=0)) == 4
