import geopandas as gpd
import numpy as np
import pandas as pd
import pyproj
import pytest
import shapely
from affine import Affine
from hypothesis import given
from hypothesis import strategies as st

import mapkit
from mapkit.errors import CoordinateError
from mapkit.georeferencing import residuals
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import sheet_from_array
from tests.helpers import blank_sheet, noise, picture

CORNERS = np.array([(20, 30), (380, 10), (350, 280), (40, 260)], float)
TRUE = Affine.translation(400_000, 4_600_000) @ Affine.rotation(25) @ Affine.scale(0.5, -0.5)


def points_of(transform=TRUE, pixels=CORNERS, crs=32616):
    lon, lat = pyproj.Transformer.from_crs(crs, 4326, always_xy=True).transform(*(transform @ tuple(pixels.T)))
    return pd.DataFrame({"x": pixels[:, 0], "y": pixels[:, 1], "lon": lon, "lat": lat})


@given(st.floats(-180, 180), st.floats(0.05, 20), st.sampled_from([2, 3, 4]), st.sampled_from([32616, 32733, 32660]))
def test_the_transform_is_recovered(degrees, scale, count, crs):
    true = Affine.translation(450_000, 4_600_000) @ Affine.rotation(degrees) @ Affine.scale(scale, -scale)
    sheet = mapkit.georeference(blank_sheet(), points_of(true, CORNERS[:count], crs))
    assert sheet.rio.crs.to_epsg() == crs
    assert Frame.of(sheet).transform @ (400, 300) == pytest.approx(true @ (400, 300), abs=1e-3)
    assert sheet.rio.transform().almost_equals(Frame.of(sheet).transform)


def test_a_qgis_points_file(tmp_path):
    east, north = TRUE @ tuple(CORNERS.T)
    rows = [f"{e},{n},{x},{-y},1,0,0,0" for e, n, (x, y) in zip(east, north, CORNERS, strict=True)]
    header = [f"#CRS: {pyproj.CRS(32616).to_wkt()}", "mapX,mapY,sourceX,sourceY,enable,dX,dY,residual"]
    (path := tmp_path / "scan.tif.points").write_text("\n".join([*header, *rows, "0,0,5,-5,0,0,0,0"]))
    assert Frame.of(mapkit.georeference(blank_sheet(), path)).transform.almost_equals(TRUE, 1e-4)

    path.write_text("\n".join(["mapX,mapY,pixelX,pixelY,enable,dX,dY,residual", *rows]))
    with pytest.raises(CoordinateError, match="give crs="):
        mapkit.georeference(blank_sheet(), path)
    assert Frame.of(mapkit.georeference(blank_sheet(), path, crs=32616)).transform.almost_equals(TRUE, 1e-4)


def test_residuals_single_out_a_blunder(caplog):
    pixels = np.vstack([CORNERS, [(200, 150), (100, 100), (300, 200)]])
    points = points_of(pixels=pixels)
    points.loc[4, "x"] += 20
    table = residuals(points)
    assert table["residual_px"].idxmax() == 5  # rows count from 1
    assert table["residual_m"].max() == pytest.approx(10 * 6 / 7, rel=0.05)
    mapkit.georeference(blank_sheet(), points)
    assert "Check row 5" in caplog.text


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda points: points[:1], "Too few"),
        (lambda points: points[:0], "Too few"),
        (lambda points: points.iloc[[0, 0, 0]], "Too few"),
        (lambda points: points_of(pixels=np.array([(0, 0), (100, 50), (300, 151.0)])), "collinear"),
        (lambda points: points.rename(columns={"lon": "lat", "lat": "lon"}), "swapped"),
        (lambda points: points.assign(lon=points["lat"], lat=points["lon"] - 10), "swapped"),
        (lambda points: points.assign(y=300 - points["y"]), "mirror"),
        (lambda points: points.assign(x=2 * points["x"]), "lies off"),
        (lambda points: points.assign(y=points["y"] / 2), "stretch"),
        (lambda points: points.assign(lon=5, lat=5), "one place"),
    ],
)
def test_bad_points_are_refused(change, cause):
    with pytest.raises(CoordinateError, match=cause):
        mapkit.georeference(blank_sheet(), change(points_of()))


def test_a_panel_uses_its_own_points_and_hides_the_rest():
    image = noise(300, 400)
    triangle = shapely.Polygon([(200, 100), (390, 100), (200, 290)])
    inset = Affine.translation(410_000, 4_590_000) @ Affine.scale(2, -2)
    own = points_of(inset, np.array([(210, 110), (370, 110), (210, 270)], float))
    panel = mapkit.georeference(sheet_from_array(image, "scan"), pd.concat([points_of()[:2], own]), within=triangle)

    assert panel.shape == (3, 190, 190)
    assert panel.rio.transform() @ (0, 0) == pytest.approx(inset @ (200, 100), abs=1e-3)
    assert (picture(panel)[:50, :50] == image[100:150, 200:250]).all()
    assert (picture(panel)[120:, 120:] == 255).all()
    assert mapkit.find_face(panel).area == pytest.approx(4 * triangle.area)
    assert mapkit.find_face(panel.isel(x=slice(95, None))).area == pytest.approx(triangle.area)


def test_nothing_is_extracted_outside_a_panel(model, unseen):
    frame = Frame.of(unseen.sheet)
    triangle = frame.to_world(shapely.Polygon([(150, 150), (1100, 150), (150, 1100)]))
    points = points_of(frame.transform, np.array([(200, 200), (900, 200), (200, 900)], float), 32610)
    panel = mapkit.georeference(unseen.sheet, points, within=gpd.GeoSeries([triangle], crs=frame.crs))
    found = model.extract(panel, within=unseen.face)
    assert len(found)
    assert found.within(triangle.buffer(0.01)).all()
