import geopandas as gpd
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import box

import mapkit
from mapkit.errors import CoordinateError, FeatureError
from mapkit.features.coverage import with_coverage
from mapkit.widgets import TimeSlider
from tests.helpers import layer

GROUND = box(-100, -100, 3000, 3000)


def covering(features, ground=GROUND):
    return with_coverage(features, {"sheet": ground}, 1)


def lengths(changes):
    return changes.length.groupby(changes["change"]).sum().to_dict()


def houses(*corners, size=8):
    return gpd.GeoDataFrame(geometry=[box(x, y, x + size, y + size) for x, y in corners])


@given(st.floats(-3.4, 3.4), st.floats(-3.4, 3.4))
def test_a_drafting_shift_changes_no_house_and_no_shed(x, y):
    old = gpd.pd.concat(
        [houses(*((20 * n, 0) for n in range(8))), houses((5, 30), (45, 30), size=2)], ignore_index=True
    )
    new = gpd.pd.concat([old.drop([3, 9]), houses((70, 40))], ignore_index=True)
    changes = mapkit.compare(covering(old), covering(new.set_geometry(new.translate(x, y))))
    assert changes[changes["change"] != "kept"][["change", "old_id", "new_id"]].fillna("").values.tolist() == [
        ["removed", "3", ""], ["removed", "9", ""], ["added", "", "8"],
    ]  # fmt: skip


def test_ground_that_one_edition_lacks_is_unmapped_even_after_saving(tmp_path):
    for suffix in ("gpkg", "parquet"):
        mapkit.write_features(covering(houses((0, 0), (300, 0)), box(-10, -10, 400, 50)), tmp_path / f"old.{suffix}")
        mapkit.write_features(covering(houses((-80, 0)), box(-100, -10, 100, 50)), tmp_path / f"new.{suffix}")
        changes = mapkit.compare(*(mapkit.read_features(tmp_path / f"{name}.{suffix}") for name in ("old", "new")))
        assert changes[["edition", "change"]].values.tolist() == [
            ["old", "removed"],
            ["old", "unmapped"],
            ["new", "unmapped"],
        ]


def test_editions_of_a_synthetic_town_by_material_and_use():
    old, new = (mapkit.samples.sanborn(3, 1200, 0.2, edition=edition).buildings for edition in (0, 1))
    changes = mapkit.compare(old, new.to_crs(4326))
    same = old["id"].map(new.set_index("id").area).sub(old.area).abs() < 1e-6
    verdicts = changes[changes["edition"] == "old"]["change"].to_numpy()
    assert (verdicts[same] == "kept").all()
    assert 0 < (verdicts == "removed").sum() <= (~same).sum()
    summary = mapkit.change.summary(changes)
    assert (summary.index.names, summary.to_numpy().sum()) == (["material", "use"], len(changes))


def test_lines_are_cut_where_their_fate_changes():
    old = layer([(0, 0), (2000, 0)], [(0, 1000), (1000, 1000)])
    new = layer([(1200, 24), (0, 22)], [(1600, -90), (1600, 500)])
    changes = mapkit.compare(covering(old), covering(new, box(-100, -100, 3000, 900)))
    assert lengths(changes) == pytest.approx({"kept": 1200, "removed": 800, "added": 590, "unmapped": 1000}, abs=30)


def test_classes_are_compared_apart_only_if_both_have_them():
    road, rail = (
        layer([(0, 0), (500, 0)], [(0, 900), (500, 900)], label=[name, "stream"]) for name in ("road", "rail")
    )
    assert lengths(mapkit.compare(covering(road), covering(rail))) == {"kept": 500, "removed": 500, "added": 500}
    assert lengths(mapkit.compare(road, rail[["geometry"]])) == {"kept": 1000}


def test_an_empty_edition_removes_only_what_it_covers():
    old = layer([(0, 0), (500, 0)])
    assert lengths(mapkit.compare(old, covering(layer()))) == {"removed": 500}
    assert lengths(mapkit.compare(old, layer())) == {"unmapped": 500}


def test_unlike_editions_are_refused():
    with pytest.raises(FeatureError, match="all be lines"):
        mapkit.compare(houses((0, 0)), layer([(0, 0), (9, 9)]))
    with pytest.raises(CoordinateError, match="different sheets"):
        mapkit.compare(houses((0, 0)).assign(sheet="a"), houses((0, 0)).assign(sheet="b"))


def test_a_timeline_dates_each_stretch_once():
    def edition(start, stop, y):
        return covering(layer([(start, y), (stop, y)]))

    history = mapkit.timeline(
        {1900: edition(0, 1000, 0), 1920: edition(0, 2000, 20), 1940: None, 1960: edition(1000, 2000, -4)}
    )
    history = history.iloc[np.argsort(history.centroid.x)]
    assert history[["last_absent", "first_seen", "last_seen", "first_gone"]].fillna(0).values.tolist() == [
        [0, 1900, 1920, 1960],
        [1900, 1920, 1960, 0],
    ]
    assert list(history.length) == pytest.approx([1000, 1000], abs=35)
    assert set(history["in_1940"]) == {"unmapped"}

    slider = TimeSlider(history)
    shown = {}
    for slider.year.value in (1920, 1940, 1960):
        shown[slider.year.value] = [slider.layers[0].styles[group].name for group in slider.layers[0].groups]
    assert shown == {1920: ["present", "new"], 1940: ["unmapped", "unmapped"], 1960: ["gone", "present"]}


def test_a_timeline_of_polygons():
    history = mapkit.timeline(
        {1900: covering(houses((0, 0))), 1910: covering(houses((1, 1), (50, 0))), 1920: covering(houses((50, 1)))}
    )
    assert history[["first_seen", "last_seen"]].values.tolist() == [[1900, 1910], [1910, 1920]]
