import subprocess
import sys
from pathlib import Path

import pyogrio
import pytest
from PIL import Image
from typer.testing import CliRunner

from mapkit import MapkitError, metrics, read_features
from mapkit.cli import app
from tests.helpers import picture


def mapkit_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture
def folder(model, unseen, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model.save("model.safetensors")
    for name, half in {"west": slice(640), "east": slice(640, None)}.items():
        sheet = unseen.sheet.isel(x=half)
        (
            sheet if name == "west" else sheet.drop_vars(["row", "column"]).rio.reproject(32611, nodata=255)
        ).rio.to_raster(f"{name}.tif")
        Image.fromarray(picture(sheet)).save(f"{name}.jpg", quality=95)
    return tmp_path


def test_georeferenced_sheets_share_a_layer_in_the_first_ones_crs(folder, unseen):
    mapkit_command("extract", "model.safetensors", "west.tif", "east.tif", "west.tif", "-o", "out.gpkg")
    found = read_features("out.gpkg")
    assert (found.crs, found["sheet"].nunique(), found["id"].is_unique) == (unseen.truth.crs, 2, True)
    assert metrics.completeness(found, unseen.only("stream").truth, 14) > 0.8


def test_sheets_in_pixels_get_a_layer_each(folder):
    mapkit_command("extract", "model.safetensors", "west.jpg", "east.jpg", "-o", "out.gpkg")
    assert sorted(name.split("@")[0] for name, _ in pyogrio.list_layers("out.gpkg")) == ["east.jpg", "west.jpg"]
    with pytest.raises(MapkitError, match="one layer"):
        mapkit_command("extract", "model.safetensors", "west.jpg", "east.jpg", "-o", "out.shp")


def test_bad_input_is_one_line_and_writes_nothing(folder):
    command = [
        Path(sys.executable).with_name("mapkit"),
        "extract",
        "model.safetensors",
        "west.tif",
        "gone.tif",
        "-o",
        "out.gpkg",
    ]
    run = subprocess.run(command, capture_output=True, text=True)
    assert (run.returncode, run.stderr.splitlines()) == (1, ["mapkit: gone.tif does not exist. Name an image file."])
    assert not Path("out.gpkg").exists()


def test_the_demo_writes_under_the_current_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert "APLS" in mapkit_command("demo", "--minutes", "0.1").output
    assert read_features("mapkit-demo/railroads.gpkg").crs.to_epsg() == 32610
    assert Image.open("mapkit-demo/before-after.png").width > 1000


def test_importing_and_help_load_nothing_heavy():
    script = "import sys, mapkit, mapkit.cli; print(*{'torch', 'numpy', 'rasterio', 'geopandas'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == ""
