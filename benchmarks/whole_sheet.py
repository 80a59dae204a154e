"""Speed, memory and block-edge agreement on big sheets pieced together from the Dufour tiles."""

import itertools
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import numpy as np
import psutil
import rasterio
import rasterio.shutil
import segmentation_models_pytorch as smp
import shapely
import torch
import typer
from rasterio.windows import Window

import mapkit
from benchmarks.dufour import load_tiles


def write_mosaic(pictures: list[np.ndarray], side: int, path: Path) -> Path:
    """Repeat square pieces of some (3, rows, columns) pictures."""
    step = min(min(picture.shape[1:]) for picture in pictures)
    tiles = itertools.cycle(picture[:, :step, :step] for picture in pictures)
    with rasterio.open(path, "w", "GTiff", side, side, 3, dtype="uint8", tiled=True) as file:
        for top, left in itertools.product(range(0, side, step), repeat=2):
            part = next(tiles)[:, : side - top, : side - left]
            file.write(part, window=Window(left, top, part.shape[2], part.shape[1]))
    return path


@torch.inference_mode()
def yardstick(pixels: float) -> float:
    """Seconds for a ResNet-18 U-Net's bare forward pass, in blocks that do not overlap, at the faster of two sizes.

    It is timed on sixteen megapixels, and scaled.
    """
    network, times = smp.Unet("resnet18", encoder_weights=None).eval().to(memory_format=torch.channels_last), []
    for side in (512, 1024):
        block = torch.rand(1, 3, side, side).contiguous(memory_format=torch.channels_last)
        network(block)
        times.append(sum(seconds(partial(network, block)) for _ in range((4096 // side) ** 2)))
    return min(times) * pixels / 4096**2


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def run_command(model: Path, sheet: Path, output: Path) -> tuple[float, float]:
    """Run ``mapkit extract`` in a fresh process. Returns its seconds and peak GiB."""
    command = [Path(sys.executable).with_name("mapkit"), "extract", model, sheet, "-o", output]
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(command, stdout=subprocess.DEVNULL)
    while process.poll() is None:
        peak = max(peak, process.memory_info().rss)
        time.sleep(0.01)
    if process.returncode:
        raise SystemExit(process.returncode)
    return time.perf_counter() - start, peak / 2**30


def compare_slices(model: mapkit.lines.LineModel, path: Path) -> None:
    """A slice moves the block edges. The same pixels saved as a scan of their own move the network's grid too."""
    sheet = mapkit.open_sheet(path)
    part = sheet.isel(x=slice(333, None), y=slice(517, None))
    part.rio.to_raster(cropped := path.with_name("cropped.tif"), tiled=True)
    whole = model.extract(sheet).clip(shapely.box(333, 517, *sheet.shape[:0:-1]))
    for name, other in (("a slice", part), ("a cropped copy", mapkit.open_sheet(cropped))):
        found = model.extract(other).drop(columns="sheet")  # the copy keeps the sheet's coordinates
        share = min(mapkit.metrics.correctness(found, whole, 3), mapkit.metrics.completeness(found, whole, 3))
        print(f"{name} against the whole sheet: {share:.1%} of the length agrees within 3 px")


def main(data: Path, model: Path, side: int = 7000) -> None:
    loaded, tiles = mapkit.load_model(model), [tile.sheet.values for tile in load_tiles(data)]
    with tempfile.TemporaryDirectory() as folder:
        tiff = write_mosaic(tiles, side, Path(folder, "sheet.tif"))
        rasterio.shutil.copy(tiff, jpeg := tiff.with_suffix(".jpg"), driver="JPEG", quality=92)
        loaded.extract(mapkit.open_sheet(tiff).isel(x=slice(500), y=slice(500)))  # loads the compiled code

        bare = yardstick(side**2)
        print(f"yardstick, {side**2 / 1e6:.0f} megapixels: {bare:.1f} s")
        for path in (tiff, jpeg):
            taken = seconds(lambda path=path: loaded.extract(mapkit.open_sheet(path)))
            print(f"{path.suffix} to GeoDataFrame: {taken:.2f} s, {bare / taken:.1f} times as fast")

        compare_slices(loaded, tiff)
        for length in (side, round(side * 10**0.5)):
            taken, peak = run_command(
                model, write_mosaic(tiles, length, Path(folder, f"{length}.tif")), Path(folder, "out.gpkg")
            )
            print(f"mapkit extract, {length**2 / 1e6:.0f} megapixels: {taken:.1f} s, peak {peak:.2f} GiB")


if __name__ == "__main__":
    typer.run(main)
