"""An image file, read window by window as 8-bit RGB."""

import functools
import hashlib
import tempfile
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
from PIL import JpegImagePlugin, PngImagePlugin
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.windows import Window

from mapkit.errors import SheetError

CHUNK = 1024
MAX_PIXELS = 10_000_000_000
_SCREEN_DPI = 96
_GDAL_OPTIONS = {
    "GDAL_CACHEMAX": 64 * 2**20,  # the default, 5% of RAM, would fill up with a big sheet
    "GDAL_PNG_WHOLE_IMAGE_OPTIM": "NO",  # that path reads a cut-off PNG with no error
}
_copying = threading.Lock()

# A scan with no georeference is ordinary input. A scoped filter would not be thread-safe.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio")


class Scan:
    """An array-like view, (3, rows, columns) uint8, of an image file. It pickles as little more than a path."""

    ndim = 3
    dtype = np.dtype("uint8")

    def __init__(self, path: Path) -> None:
        if not path.is_file():
            raise SheetError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Name an image file.")
        self.path = path.absolute()
        self._stamp = _stamp(path)
        with _opened(path, "is not an image that can be read") as file:
            _check_size_and_type(file, path)
            self.shape = (3, file.height, file.width)
            points, points_crs = file.gcps
            self.transform = rasterio.transform.from_gcps(points) if points else file.transform
            self.crs = points_crs if points else file.crs
            if self.transform.is_identity:
                _check_no_world_file_was_ignored(file, path)
            self.dpi = _read_dpi(file, path)
            tiled = file.driver == "GTiff" and max(file.block_shapes[0]) <= CHUNK
            self._needs_copy = not tiled and max(file.shape) > CHUNK
        self[:, -1:, -1:]  # a cut-off file fails here, not in the middle of a long job

    def __getitem__(self, key: tuple[slice, slice, slice]) -> np.ndarray:
        bands, rows, columns = key
        (top, bottom, _), (left, right, _) = rows.indices(self.shape[1]), columns.indices(self.shape[2])
        if not self.path.is_file() or _stamp(self.path) != self._stamp:
            raise SheetError(f"{self.path} has changed or gone since it was opened. Call open_sheet again.")
        source = self.path
        if self._needs_copy:
            with _copying:
                folder = _tiled_copy(self.path, self._stamp)
            source = Path(folder.name, "tiled.tif")
        with _opened(source, "is cut off or damaged") as file:
            pixels = _read_rgb(file, Window(left, top, right - left, bottom - top))
        return pixels[bands, :: rows.step, :: columns.step]

    def __dask_tokenize__(self) -> tuple[str, tuple[int, int]]:
        return str(self.path), self._stamp

    def fingerprint(self) -> str:
        """Hash evenly spread pieces of the file, which tells scans of the same name apart."""
        size = self._stamp[0]
        digest = hashlib.sha256(str(size).encode())
        with self.path.open("rb") as file:
            for start in range(0, size, max(size // 64, 2**16)):
                file.seek(start)
                digest.update(file.read(2**16))
        return digest.hexdigest()


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@contextmanager
def _opened(path: Path, problem: str) -> Iterator[rasterio.DatasetReader]:
    try:
        with rasterio.Env(**_GDAL_OPTIONS), rasterio.open(path) as file:
            yield file
    except (RasterioError, CPLE_BaseError) as error:
        cause = error.__cause__ or error
        raise SheetError(f"{path} {problem} ({cause}). Use a whole TIFF, JPEG or PNG file.") from error


@functools.lru_cache(maxsize=8)
def _tiled_copy(path: Path, stamp: tuple[int, int]) -> tempfile.TemporaryDirectory[str]:
    """Decode a file that can only be read top to bottom once, into a folder that deletes itself."""
    folder = tempfile.TemporaryDirectory(prefix="mapkit-")
    with _opened(path, "is cut off or damaged, or the temporary folder is full") as file:
        rasterio.shutil.copy(file, Path(folder.name, "tiled.tif"), driver="GTiff", tiled=True, interleave="band")
    return folder


def _check_size_and_type(file: rasterio.DatasetReader, path: Path) -> None:
    if file.width * file.height > MAX_PIXELS:
        raise SheetError(
            f"{path} has {file.width} x {file.height} pixels, past the limit of {MAX_PIXELS:,}. Cut it into parts."
        )
    if not file.count or file.dtypes[0] not in ("uint8", "uint16"):
        holds = f"{file.dtypes[0]} values" if file.count else "no bands"
        raise SheetError(f"{path} holds {holds}, not a picture. Save the scan with 8 or 16 bits a band.")


def _check_no_world_file_was_ignored(file: rasterio.DatasetReader, path: Path) -> None:
    """GDAL passes over a world file that it cannot parse, which would leave the sheet in pixels unnoticed."""
    used = {Path(name).name.lower() for name in file.files}
    for suffix in (".wld", f"{path.suffix}w", f"{path.suffix[:2]}{path.suffix[-1:]}w") if path.suffix else ():
        world = path.with_suffix(suffix)
        if world.exists() and world.name.lower() not in used:
            raise SheetError(f"{world} is not a world file, which has six numbers, one a line. Fix or remove it.")


def _read_dpi(file: rasterio.DatasetReader, path: Path) -> float | None:
    if file.driver in ("JPEG", "PNG"):
        # GDAL does not report these formats' density. The plugin classes read the header alone.
        header = JpegImagePlugin.JpegImageFile if file.driver == "JPEG" else PngImagePlugin.PngImageFile
        try:
            with header(path) as image:
                dpi = float(image.info.get("dpi", (0,))[0])
        except (OSError, SyntaxError) as error:
            raise SheetError(f"{path} is cut off or damaged ({error}). Use a whole file.") from error
    else:
        tags = file.tags()
        per_inch = {"2": 1.0, "3": 2.54}.get(tags.get("TIFFTAG_RESOLUTIONUNIT", "2")[0], 0.0)
        dpi = float(tags.get("TIFFTAG_XRESOLUTION", 0)) * per_inch
    return float(round(dpi)) if dpi >= _SCREEN_DPI + 1 else None


def _read_rgb(file: rasterio.DatasetReader, window: Window) -> np.ndarray:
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
    pixels = raw if len(colors) == 3 else raw.repeat(3, axis=0)
    if MaskFlags.all_valid in file.mask_flag_enums[0]:
        return pixels
    # A pixel is nodata only if every band is: pure red has zeros too.
    return _over_white(pixels, file.read_masks(colors, window=window).max(axis=0))


def _over_white(pixels: np.ndarray, opacity: np.ndarray) -> np.ndarray:
    return (255 - ((255 - pixels).astype(np.uint16) * opacity + 127) // 255).astype(np.uint8)
