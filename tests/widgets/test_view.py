import geopandas as gpd
import numpy as np
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

import mapkit
from mapkit.errors import CoordinateError
from mapkit.sheets.opening import sheet_from_array
from mapkit.widgets import BasemapView
from mapkit.widgets.backdrop import Backdrop, Canvas
from mapkit.widgets.layers import Layer, Style
from tests.helpers import blank_sheet


@pytest.fixture(scope="module")
def ramp():
    """Red tells a pixel's column and green its row. It is too large for its overview to be whole."""
    columns, rows = np.meshgrid(np.arange(9001) // 36, np.arange(1003) // 4)
    return Backdrop(sheet_from_array(np.dstack([columns, rows, rows]).astype(np.uint8), "ramp"))


@given(st.floats(-300, 8500), st.floats(-300, 800), st.floats(-4, 3))
def test_any_view_shows_the_right_pixels(ramp, left, top, zoom):
    canvas = ramp.read((left, top, left + 400 + 200 / 2**zoom, top + 400), 2**zoom)
    row, column = np.array(canvas.image.shape[:2]) // 2
    x, y = (np.array([column, row]) + 0.5) / canvas.scale + canvas.bounds[:2]
    assert canvas.image[row, column, :2] == pytest.approx((x / 36 - 0.5, y / 4 - 0.5), abs=1.3)


def test_a_view_off_the_sheet_is_empty(ramp):
    assert ramp.read((-90, -90, -10, -10), 1) is None


@pytest.mark.parametrize(
    "shape",
    [
        shapely.Point(15, 25),
        shapely.LineString([(15, -1e6), (15, 1e6)]),
        shapely.MultiPolygon([shapely.box(0, 0, 40, 40) - shapely.box(15, 22, 18, 28), shapely.box(50, 50, 60, 60)]),
        shapely.GeometryCollection([shapely.Point(0, 0), shapely.MultiLineString([[(15, 25), (15.1, 25)]])]),
    ],
)
def test_every_kind_of_shape_is_painted_in_place(shape):
    canvas = Canvas(np.zeros((100, 100, 3), np.uint8), (10, 20, 20, 30))
    Layer("", np.array([None, shapely.Point(), shape]), [Style("", "#ff0000")]).paint(canvas)
    assert (tuple(canvas.image[50, 50]), canvas.image[50, 65, 0], canvas.image[50, 35, 0]) == ((255, 0, 0), 0, 0)


def test_a_widget_carries_a_picture_and_shows_markup_as_text():
    features = gpd.GeoDataFrame(
        {"label": ["<b>"], "<i>": ["<script>"], "n": [3]}, geometry=[shapely.box(10, 10, 90, 90)]
    )
    viewer = mapkit.show(blank_sheet(), features)
    viewer.view.on_pointer("click", shapely.Point(50, 50))
    assert "&lt;i&gt;</th><td>&lt;script&gt;" in viewer.details.value
    assert "image/jpeg" in viewer._repr_mimebundle_()


def test_features_in_other_coordinates_are_refused(unseen):
    with pytest.raises(CoordinateError):
        mapkit.show(blank_sheet(), unseen.truth)
    with pytest.raises(CoordinateError, match="no place on Earth"):
        BasemapView(blank_sheet())


def test_a_turned_sheet_lands_in_place_on_the_basemap():
    image = np.full((600, 800, 3), 200, np.uint8)
    image[95:105, 645:655] = 0
    transform = Affine.translation(300_000, 5_000_000) @ Affine.rotation(40) @ Affine.scale(3, -3)
    view = BasemapView(sheet_from_array(image, "turned", transform, "EPSG:32633"))
    rows, columns = np.nonzero(view.picture()[..., 0] < 100)
    spot, middle = (
        gpd.GeoSeries([point], crs=crs).to_crs(3857)[0]
        for point, crs in ((shapely.Point(transform @ (650, 100)), 32633), (shapely.Point(view.map.center[::-1]), 4326))
    )
    meters = 156_543.034 / 2**view.map.zoom
    expected = 410 + (spot.x - middle.x) / meters, 280 - (spot.y - middle.y) / meters
    assert (columns.mean() + 0.5, rows.mean() + 0.5) == pytest.approx(expected, abs=0.6)
