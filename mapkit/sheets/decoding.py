"""Open an image file with GDAL, and read its pixels as 8-bit RGB."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from mapkit.errors import SheetError

GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 64 * 2**20,  # the default, 5% of RAM, would fill up with a big sheet
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that path reads a cut-off PNG with no error
}

# A scan with no georeference is ordinary input. A scoped filter would not be thread-safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")


@contextmanager
def opened(path: Path, problem: str) -> Iterator[rasterio.DatasetReader]:
    """Open a file, and turn whatever GDAL says of it into an error that names the `problem`."""
    try:
        with rasterio.Env(**GDAL_OPTIONS), rasterio.open(path) as file:
            yield file
    except (RasterioError, CPLE_BaseError) as error:
        cause = error.__cause__ or error
        raise SheetError(f"{path} {problem} ({cause}). Use a whole TIFF, JPEG, PNG or PDF file.") from error


def read_rgb(file: rasterio.DatasetReader, window: Window) -> np.ndarray:
    """Read a window as RGB over white paper."""
    colors = [1, 2, 3] if file.count >= 3 else [1]
    raw = file.read(colors, window=window)
    if file.colorinterp[0] == ColorInterp.palette:
        palette = np.zeros((np.iinfo(raw.dtype).max + 1, 4), np.uint8)
        for index, color in file.colormap(1).items():
            palette[index] = color
        return _over_white(palette.T[:3], palette.T[3]).take(raw[0], axis=1)

    if (bits := int(file.tags(1, "IMAGE_STRUCTURE").get("NBITS", 8 * raw.itemsize))) != 8:
        raw = np.rint(raw * np.float32(255 / (2**bits - 1))).astype(np.uint8)
    if file.tags(ns="IMAGE_STRUCTURE").get("MINISWHITE") == "YES":
        raw = 255 - raw
    if file.colorinterp[0] == ColorInterp.cyan:  # GDAL converts only 8-bit CMYK
        black = np.rint(file.read(4, window=window) * np.float32(255 / (2**bits - 1))).astype(np.uint8)
        return 255 - _over_white(raw, 255 - black)
    pixels = raw if len(colors) == 3 else raw.repeat(3, axis=0)
    if MaskFlags.all_valid in file.mask_flag_enums[0]:
        return pixels
    # A pixel is nodata only if every band is: pure red has zeros too.
    return _over_white(pixels, file.read_masks(colors, window=window).max(axis=0))


def _over_white(pixels: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return (255 - ((255 - pixels).astype(np.uint16) * opacity + 127) // 255).astype(np.uint8)
