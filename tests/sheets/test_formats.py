"""Every ordinary way of saving one picture gives that picture."""

import zipfile

import geopandas as gpd
import numpy as np
import pyproj
import pytest
import rasterio
import shapely
import tifffile
from PIL import Image, ImageOps

import mapkit
from mapkit.errors import FeatureError, SheetError
from mapkit.features.datums import datum_error
from mapkit.sheets.frame import Frame
from tests.helpers import blank_sheet, layer, noise, picture, write_tiff

IMAGE = noise(6, 9).repeat(16, 0).repeat(16, 1)  # flat squares, which JPEG keeps


def read(path, **options):
    return picture(mapkit.open_sheet(path, **options)).astype(int)


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_orientation(tmp_path, suffix, orientation):
    (exif := Image.Exif())[274] = orientation
    Image.fromarray(IMAGE).save(
        path := tmp_path / f"scan.{suffix}", exif=exif, **{"quality": 100, "subsampling": 0} if suffix == "jpg" else {}
    )
    stored = Image.fromarray(IMAGE)
    stored.getexif()[274] = orientation
    upright = np.asarray(ImageOps.exif_transpose(stored))
    assert np.abs(read(path) - upright).max() <= 3
    assert (
        np.abs(
            picture(mapkit.open_sheet(path).isel(x=slice(7, 50), y=slice(20, 90))).astype(int) - upright[20:90, 7:50]
        ).max()
        <= 3
    )


def test_a_turned_photo_keeps_its_world_files_ground(tmp_path):
    image = np.full((40, 60, 3), 255, np.uint8)
    image[5, 50] = 0
    (exif := Image.Exif())[274] = 6
    Image.fromarray(image).save(tmp_path / "scan.png", exif=exif)
    (tmp_path / "scan.pgw").write_text("2\n0\n0\n-2\n1001\n4999\n")
    sheet = mapkit.open_sheet(tmp_path / "scan.png")
    ((row, column),) = np.argwhere(picture(sheet)[..., 0] == 0)
    assert Frame.of(sheet).transform @ (column + 0.5, row + 0.5) == (1101, 4989)


@pytest.mark.parametrize(
    "name", ["cmyk.tif", "cmyk.jpg", "Carte d'état É.TIF", "scan.JP2", "scan.bmp", "scan.webp", "scan.PDF"]
)
def test_other_formats_and_names(tmp_path, name):
    image = Image.fromarray(IMAGE).convert("CMYK" if "cmyk" in name else "RGB")
    image.save(
        tmp_path / name,
        **{"quality": 100, "subsampling": 0, "lossless": True, "resolution": 200} if "tif" not in name.lower() else {},
    )
    assert np.abs(read(tmp_path / name) - IMAGE).max() <= 4


def test_sixteen_bit_cmyk_and_white_as_zero(tmp_path):
    inks = np.dstack([255 - IMAGE, np.full(IMAGE.shape[:2], 51)]).astype(np.uint16) * 257
    tifffile.imwrite(tmp_path / "cmyk.tif", inks, photometric="separated")
    assert np.abs(read(tmp_path / "cmyk.tif") - 0.8 * IMAGE).max() <= 1
    for kind, factor in ((np.uint8, 1), (np.uint16, 257)):
        tifffile.imwrite(
            tmp_path / f"{factor}.tif", (255 - IMAGE[..., 0]).astype(kind) * factor, photometric="miniswhite"
        )
        assert (read(tmp_path / f"{factor}.tif") == IMAGE[..., :1]).all()


def test_a_pdf_page_is_chosen_and_keeps_its_resolution(tmp_path):
    Image.new("RGB", (50, 50)).save(
        path := tmp_path / "atlas.pdf", save_all=True, append_images=[Image.fromarray(IMAGE)], resolution=300
    )
    with pytest.raises(SheetError, match="2 pages"):
        mapkit.open_sheet(path)
    first, second = (mapkit.open_sheet(path, page=page) for page in (1, 2))
    assert (second.shape, second.attrs["dpi"]) == ((3, 96, 144), 300)
    assert first.attrs["scan"] != second.attrs["scan"]
    with pytest.raises(SheetError, match="limit"):
        mapkit.open_sheet(path, page=1, dpi=1e6)


def test_an_unnamed_nad27_polyconic_sheet_takes_modern_vectors(tmp_path):
    crs = rasterio.CRS.from_proj4("+proj=poly +lat_0=40 +lon_0=-105 +datum=NAD27 +units=m")
    sheet = mapkit.open_sheet(
        write_tiff(tmp_path / "quad.tif", IMAGE, crs=crs, transform=rasterio.Affine(2, 0, 0, 0, -2, 0))
    )
    origin = gpd.GeoSeries([shapely.Point(-105, 40)], crs=4326).to_crs(Frame.of(sheet).crs)[0]
    assert 40 < origin.x < 55  # NAD27 lies about 48 m off in Colorado
    assert 0.5 <= datum_error(pyproj.CRS(4326), Frame.of(sheet)) <= 6
    assert datum_error(pyproj.CRS(4267), Frame.of(sheet)) == 0


def test_an_unknown_datum_widens_the_search(unseen):
    loose = blank_sheet(transform=unseen.sheet.rio.transform(), crs="+proj=utm +zone=10 +ellps=clrk66")
    guide = layer([unseen.sheet.rio.transform() @ point for point in ((50, 50), (300, 200))], crs=32610)
    assert mapkit.lines.align(loose, guide, search=8).attrs["search"] == 8 + 100 / 2


def test_a_zipped_folder_of_shapefiles(tmp_path):
    for name in ("roads", "rails"):
        mapkit.write_features(layer([(0, 0, 5), (1, 1, 5)], crs=4326, name=[name]), tmp_path / f"{name}.shp")
    with zipfile.ZipFile(path := tmp_path / "Mes données.ZIP", "w") as archive:
        for file in tmp_path.glob("r*.*"):
            archive.write(file, f"export/{file.name}")
            archive.writestr(f"__MACOSX/export/._{file.name}", "junk")
    with pytest.raises(FeatureError, match="Choose one"):
        mapkit.read_features(path)
    assert list(mapkit.read_features(path, layer="rails")["name"]) == ["rails"]


def test_geoparquet_keeps_odd_geometry_and_no_path(tmp_path):
    shapes = [
        None,
        shapely.Polygon(),
        shapely.Polygon([(0, 0), (2, 2), (2, 0), (0, 2)]),
        shapely.MultiPoint([(0, 0, 1)]),
    ]
    features = gpd.GeoDataFrame(geometry=shapes)
    features.attrs["file"] = "/private/place"
    mapkit.write_features(features, path := tmp_path / "odd.parquet")
    assert (list(mapkit.read_features(path).to_wkt()["geometry"][1:]), b"private" in path.read_bytes()) == (
        list(features.to_wkt()["geometry"][1:]),
        False,
    )
