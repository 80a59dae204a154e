import pickle

import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from PIL import Image
from rasterio.control import GroundControlPoint

from mapkit import MapkitError, open_sheet
from mapkit.sheets.frame import Frame
from tests.helpers import noise, picture, write_tiff

UTM = Affine(2, 0, 500_000, 0, -2, 4_000_000)


@pytest.mark.parametrize("size", [(40, 60), (1100, 1300)], ids=["one chunk", "tiled copy"])
@pytest.mark.parametrize(
    ("mode", "suffix"), [(mode, suffix) for mode in ("RGB", "RGBA", "L", "LA", "P", "1") for suffix in (".png", ".TIF")]
)
def test_every_mode_reads_as_pillow_shows_it_on_white(tmp_path, size, mode, suffix):
    image = Image.fromarray(noise(*size)).convert(mode)
    if mode.endswith("A"):
        image.putalpha(Image.fromarray(noise(*size, seed=1)[..., 0] // 85 * 127))
    image.save(path := tmp_path / f"carte été{suffix}", compress_level=1)
    shown = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))

    sheet = open_sheet(path)

    assert (sheet.dims, sheet.dtype, sheet.rio.crs) == (("band", "y", "x"), np.uint8, None)
    assert sheet.chunks is not None
    assert np.abs(picture(sheet).astype(int) - np.array(shown)[..., :3]).max() <= 1


def test_a_transparent_palette_entry_is_white(tmp_path):
    image = Image.fromarray(np.array([[0, 1]], np.uint8), "P")
    image.putpalette([200, 0, 0, 0, 0, 200])
    image.save(tmp_path / "a.png", transparency=1)
    assert picture(open_sheet(tmp_path / "a.png")).tolist() == [[[200, 0, 0], [255, 255, 255]]]


def test_nodata_is_white_but_pure_red_stays(tmp_path):
    path = write_tiff(tmp_path / "a.tif", np.array([[[0, 0, 0], [255, 0, 0]]], np.uint8), nodata=0)
    assert picture(open_sheet(path)).tolist() == [[[255, 255, 255], [255, 0, 0]]]


def test_sixteen_bits_are_scaled(tmp_path):
    path = write_tiff(tmp_path / "a.tif", noise().astype(np.uint16) * 257)
    assert np.array_equal(picture(open_sheet(path)), noise())


def test_a_world_file_places_a_scan(tmp_path):
    Image.fromarray(noise()).save(tmp_path / "a.png")
    (tmp_path / "a.pgw").write_text("2\n0\n0\n-2\n500001\n3999999\n")
    sheet = open_sheet(tmp_path / "a.png", crs=32610)
    assert (sheet.rio.transform(), sheet.rio.crs.to_epsg()) == (UTM, 32610)


def test_control_points_place_a_scan(tmp_path):
    points = [GroundControlPoint(row, column, *UTM @ (column, row)) for row, column in [(0, 0), (40, 0), (0, 60)]]
    frame = Frame.of(open_sheet(write_tiff(tmp_path / "a.tif", noise(), gcps=points, crs="EPSG:32610")))
    assert frame.transform.almost_equals(UTM)


@pytest.mark.parametrize("transform", [UTM, UTM @ Affine.rotation(20), Affine.identity()])
def test_a_slice_keeps_its_place(tmp_path, transform):
    sheet = open_sheet(write_tiff(tmp_path / "a.tif", noise(), transform=transform))
    part = sheet.isel(y=slice(5, 30), x=slice(10, None)).isel(x=slice(3, 4))
    assert Frame.of(part).to_world(shapely.Point(1, 2)).coords[0] == pytest.approx(transform @ (14, 7))
    assert np.array_equal(picture(part), noise()[5:30, 13:14])


@pytest.mark.parametrize("step", [2, -1])
def test_a_stepped_slice_is_refused(tmp_path, step):
    with pytest.raises(MapkitError, match="step"):
        Frame.of(open_sheet(write_tiff(tmp_path / "a.tif", noise())).isel(x=slice(None, None, step)))


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
@pytest.mark.parametrize(
    ("tag", "given", "dpi"), [(400, None, 400), (72, None, None), (96, None, None), (72, 250, 250)]
)
def test_dpi(tmp_path, suffix, tag, given, dpi):
    Image.fromarray(noise()).save(path := tmp_path / f"a{suffix}", dpi=(tag, tag))
    assert Frame.of(open_sheet(path, dpi=given)).dpi == dpi


def test_scans_of_one_name_are_told_apart(tmp_path):
    first = open_sheet(write_tiff(tmp_path / "a.tif", noise(seed=1)))
    (tmp_path / "other").mkdir()
    second = open_sheet(write_tiff(tmp_path / "other/a.tif", noise(seed=2)))
    assert Frame.of(first).scan != Frame.of(second).scan


def test_a_sheet_pickles_without_its_pixels(tmp_path):
    Image.fromarray(noise(1100, 1100)).save(tmp_path / "a.png", compress_level=1)
    pickled = pickle.dumps(open_sheet(tmp_path / "a.png"))
    assert len(pickled) < 100_000
    assert np.array_equal(picture(pickle.loads(pickled)), noise(1100, 1100))


@pytest.mark.parametrize("size", [(300, 300), (1100, 1100)])
@pytest.mark.parametrize("suffix", [".png", ".jpg", ".tif"])
@pytest.mark.parametrize("share", [0.001, 0.6, 0.99])
def test_a_cut_off_file_is_refused_at_once(tmp_path, size, suffix, share):
    Image.fromarray(noise(*size)).save(path := tmp_path / f"cut{suffix}", compress_level=1)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(MapkitError, match=f"cut{suffix} is (cut off|not an image)"):
        open_sheet(path)


def test_other_bad_files(tmp_path):
    (tmp_path / "notes.tif").write_text("not a picture")
    write_tiff(tmp_path / "heights.tif", noise().astype(np.float32))
    rasterio.open(tmp_path / "huge.tif", "w", "GTiff", 200_000, 200_000, 1, dtype="uint8", sparse_ok=True).close()
    causes = {"gone.tif": "does not exist", "notes.tif": "not an image", "heights.tif": "float32", "huge.tif": "limit"}
    for name, cause in causes.items():
        with pytest.raises(MapkitError, match=f"{name}.*{cause}"):
            open_sheet(tmp_path / name)


def test_a_file_that_changed_is_not_read_as_the_old_one(tmp_path):
    sheet = open_sheet(write_tiff(tmp_path / "a.tif", noise()))
    write_tiff(tmp_path / "a.tif", noise(50, 70))
    with pytest.raises(MapkitError, match="has changed"):
        sheet.compute()


@pytest.mark.parametrize(
    ("profile", "crs", "cause"),
    [
        ({}, 32610, "no georeference"),
        ({"transform": UTM, "crs": "EPSG:32610"}, 32611, "states"),
        ({"transform": UTM}, "nowhere", "not a known CRS"),
    ],
)
def test_a_crs_that_cannot_apply(tmp_path, profile, crs, cause):
    with pytest.raises(MapkitError, match=cause):
        open_sheet(write_tiff(tmp_path / "a.tif", noise(), **profile), crs=crs)


@pytest.mark.parametrize("name", ["a.pgw", "a.wld"])
def test_a_broken_world_file_is_not_ignored(tmp_path, name):
    Image.fromarray(noise()).save(tmp_path / "a.png")
    (tmp_path / name).write_text("2\n0\n0\n")
    with pytest.raises(MapkitError, match=f"{name} is not a world file"):
        open_sheet(tmp_path / "a.png")
    (tmp_path / name).write_text("1\n0\n0\n1\n0.5\n0.5\n")
    assert open_sheet(tmp_path / "a.png").rio.transform().is_identity
