"""How long the widgets keep a user waiting, in a real browser, on a big sheet with many features."""

import statistics
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import rasterio.shutil
import shapely
import typer

import mapkit
from benchmarks.dufour import load_tiles
from benchmarks.whole_sheet import write_mosaic
from tests.browser.lab import Lab, jupyter_lab

PICTURE = "document.querySelectorAll('.mapkit-widget img.leaflet-image-layer')[1]"


def random_lines(count: int, side: int) -> gpd.GeoDataFrame:
    """Lines of twenty vertices, about 150 pixels long."""
    rng = np.random.default_rng(0)
    headings = rng.uniform(0, 7, (count, 1)) + rng.normal(0, 0.2, (count, 20)).cumsum(axis=1)
    walks = rng.uniform(0, side, (count, 1, 2)) + 8 * np.dstack([np.cos(headings), np.sin(headings)]).cumsum(axis=1)
    columns = {"label": rng.choice(["road", "stream"], count), "confidence": rng.random(count)}
    return gpd.GeoDataFrame(columns, geometry=shapely.linestrings(walks))


def until_redrawn(lab: Lab, act: Callable[[], object]) -> float:
    """Seconds from an action until the browser has decoded a fresh picture."""
    lab.page.evaluate(f"() => {{ window.before = {PICTURE}?.src }}")
    start = time.perf_counter()
    act()
    lab.page.wait_for_function(f"{PICTURE}?.naturalWidth && {PICTURE}.complete && {PICTURE}.src !== window.before")
    taken = time.perf_counter() - start
    lab.settle()
    return taken


def drags(lab: Lab) -> list[float]:
    times = []
    for start, stop in ((900, 400), (400, 900)) * 2:
        lab.page.mouse.move(start, 500)
        lab.page.mouse.down()
        lab.page.mouse.move(stop, 450, steps=3)
        times.append(until_redrawn(lab, lab.page.mouse.up))
    return times


def main(data: Path, side: int = 14_142, count: int = 50_000) -> None:
    with tempfile.TemporaryDirectory() as name, jupyter_lab(folder := Path(name)) as lab:
        plain = write_mosaic([tile.sheet.values for tile in load_tiles(data)], side, folder / "plain.tif")
        rasterio.shutil.copy(plain, folder / "jpeg.tif", tiled=True, compress="jpeg", photometric="ycbcr")
        mapkit.write_features(random_lines(count, side), folder / "lines.gpkg")
        lab.execute(
            "import mapkit; from mapkit.widgets import LabelInspector; lines = mapkit.read_features('lines.gpkg')"
        )
        lab.show("mapkit.show(mapkit.samples.topographic(size=256).sheet)")  # loads the browser's scripts

        def first_picture(code: str) -> float:
            lab.run("None")
            return until_redrawn(lab, lambda: lab.run(code))

        for file in ("plain.tif", "jpeg.tif"):
            sheet = f"mapkit.open_sheet({file!r})"
            print(f"{file}, first picture: {first_picture(f'mapkit.show({sheet}, lines)'):.2f} s")
            pans = []
            for _ in range(6):
                lab.press("+")
                pans += drags(lab)
            print(f"  pan, over six zooms: median {statistics.median(pans):.2f} s, worst {max(pans):.2f} s")
            opening = f"LabelInspector({sheet}, lines, {file + '.gpkg'!r})"
            print(
                f"  inspector, first picture: {first_picture(opening):.2f} s; resumed: {first_picture(opening):.2f} s"
            )
            lab.press()
            steps = [until_redrawn(lab, lambda key=key: lab.page.keyboard.press(key)) for key in "ar" * 8]
            print(f"  next feature, saved: median {statistics.median(steps):.2f} s, worst {max(steps):.2f} s")


if __name__ == "__main__":
    typer.run(main)
