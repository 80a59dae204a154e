"""An image file, read window by window as upright 8-bit RGB."""

import functools
import hashlib
import tempfile
import threading
from pathlib import Path

import numpy as np
import rasterio.shutil
from affine import Affine
from rasterio.windows import Window

from mapkit.errors import SheetError
from mapkit.sheets import headers, pdf
from mapkit.sheets.decoding import opened, read_rgb

_COPY = "tiled.tif"
# For each EXIF orientation: whether to reverse the stored rows, reverse the columns, and then swap the two.
_TURNS = {
    1: (0, 0, 0),
    2: (0, 1, 0),
    3: (1, 1, 0),
    4: (1, 0, 0),
    5: (0, 0, 1),
    6: (1, 0, 1),
    7: (1, 1, 1),
    8: (0, 1, 1),
}
_copying = threading.Lock()


class Scan:
    """An array-like view, (3, rows, columns) uint8, of an image file. It pickles as little more than a path."""

    ndim = 3
    dtype = np.dtype("uint8")

    def __init__(self, path: Path, page: int | None = None, dpi: float | None = None) -> None:
        if not path.is_file():
            raise SheetError(f"{path} {'is a folder' if path.is_dir() else 'does not exist'}. Name an image file.")
        self.path, self._stamp, self._page = path.absolute(), _stamp(path), page
        self._is_pdf = path.suffix.lower() == ".pdf"
        if page is not None and not self._is_pdf:
            raise SheetError(f"{path} is not a PDF. Leave page= out.")
        self.header = stored = pdf.read_header(path, page, dpi) if self._is_pdf else headers.read_header(path)
        up, back, swapped = _TURNS[stored.orientation]
        self.shape = (3, stored.width, stored.height) if swapped else (3, stored.height, stored.width)
        flips = Affine(1 - 2 * back, 0, back * stored.width, 0, 1 - 2 * up, up * stored.height)
        self._to_stored = flips @ Affine.permutation() if swapped else flips
        # A georeference is of the stored pixels, since GIS programs pass over the orientation.
        self.transform = stored.transform if stored.transform.is_identity else stored.transform @ self._to_stored

    def __getitem__(self, key: tuple[slice, slice, slice]) -> np.ndarray:
        bands, rows, columns = key
        (top, bottom, _), (left, right, _) = rows.indices(self.shape[1]), columns.indices(self.shape[2])
        in_order_only = not self.header.tiled and max(self.shape) > headers.CHUNK
        return self._read((left, top), (right, bottom), in_order_only)[bands, :: rows.step, :: columns.step]

    def __dask_tokenize__(self) -> tuple:
        return str(self.path), self._stamp, self._page, self.shape

    def read_whole(self) -> np.ndarray:
        """Decode everything at once, as (rows, columns, 3)."""
        return np.dstack(list(self._read((0, 0), self.shape[:0:-1], from_copy=False)))

    @property
    def identity(self) -> str:
        """The file's name, and a hash of evenly spread pieces of it, which tells scans of the same name apart."""
        size = self._stamp[0]
        digest = hashlib.sha256(str((size, self._page or 1, self.shape) if self._is_pdf else size).encode())
        with self.path.open("rb") as file:
            for start in range(0, size, max(size // 64, 2**16)):
                file.seek(start)
                digest.update(file.read(2**16))
        return f"{self.path.name}@{digest.hexdigest()[:8]}"

    def _read(self, corner: tuple[int, ...], far_corner: tuple[int, ...], from_copy: bool) -> np.ndarray:
        if not self.path.is_file() or _stamp(self.path) != self._stamp:
            raise SheetError(f"{self.path} has changed or gone since it was opened. Call open_sheet again.")
        source = self.path
        if from_copy or self._is_pdf:
            with _copying:
                folder = _tiled_copy(self.path, self._stamp, self._page, self.shape[:0:-1] if self._is_pdf else None)
            source = Path(folder.name, _COPY)
        low, high = np.sort([self._to_stored @ corner, self._to_stored @ far_corner], axis=0).astype(int)
        with opened(source, "is cut off or damaged") as file:
            pixels = read_rgb(file, Window(*low, *high - low))
        up, back, swapped = _TURNS[self.header.orientation]
        pixels = pixels[:, :: 1 - 2 * up, :: 1 - 2 * back]
        return pixels.swapaxes(1, 2) if swapped else pixels


def _stamp(path: Path) -> tuple[int, int]:
    status = path.stat()
    return status.st_size, status.st_mtime_ns


@functools.lru_cache(maxsize=8)
def _tiled_copy(
    path: Path, stamp: tuple[int, int], page: int | None, page_size: tuple[int, int] | None
) -> tempfile.TemporaryDirectory[str]:
    """Decode a file that can only be read top to bottom once, into a folder that deletes itself."""
    folder = tempfile.TemporaryDirectory(prefix="mapkit-")
    if page_size:
        pdf.write_tiff(path, page, page_size, Path(folder.name, _COPY))
        return folder
    with opened(path, "is cut off or damaged, or the temporary folder is full") as file:
        rasterio.shutil.copy(file, Path(folder.name, _COPY), driver="GTiff", tiled=True, interleave="band")
    return folder
