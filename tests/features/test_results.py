import numpy as np
import pyproj
import pytest
import shapely
from affine import Affine

from mapkit.features.results import make_results
from mapkit.features.selection import class_names, is_off_map
from mapkit.sheets.frame import Frame
from tests.helpers import layer

LINE = np.array([shapely.LineString([(0, 0), (300, 400)])] * 2)
LOCAL_FEET = 'LOCAL_CS["site",UNIT["foot",0.3048],AXIS["x",EAST],AXIS["y",NORTH]]'


def results(crs=None, transform=None, scan="a.tif@1", lines=LINE):
    frame = Frame(500, 500, transform or Affine.identity(), crs and pyproj.CRS(crs), None, scan)
    return make_results(lines, ["road"] * len(lines), np.ones(len(lines)), frame, "model", "length_m")


@pytest.mark.parametrize(
    ("crs", "transform", "meters"),
    [
        (32610, Affine(2, 0, 500_000, 0, -2, 4e6), 1000 / 0.9996),
        (3857, Affine(2, 0, 0, 0, -2, 8_399_738), 501),  # at 60 degrees north Mercator doubles lengths
        (LOCAL_FEET, Affine.scale(2), 304.8),
    ],
)
def test_lengths_are_on_the_ground(crs, transform, meters):
    assert results(crs, transform)["length_m"].tolist() == pytest.approx([meters] * 2, rel=1e-3)


def test_ids_are_unique_across_sheets_and_repeat_on_a_rerun():
    assert len({*results()["id"], *results(scan="a.tif@2")["id"]}) == 4
    assert results()["id"].tolist() == results()["id"].tolist()


@pytest.mark.parametrize("crs", [None, 32610])
def test_an_empty_result_has_the_same_columns(crs):
    assert results(crs, lines=LINE[:0]).dtypes.equals(results(crs).dtypes)


def test_flags_and_classes_as_file_formats_return_them():
    rows = layer(*[[(0, 0), (1, 1)]] * 4, on_map=[0.0, "False", None, 1], label=[1, 2, None, 1])
    assert is_off_map(rows).tolist() == [True, True, False, False]
    assert class_names(rows, "line").tolist() == ["1", "2", "line", "1"]
