"""Make sheets from files and arrays."""

import hashlib
import warnings
from numbers import Real
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine
from rioxarray.rioxarray import affine_to_coords

from mapkit.errors import ArgumentError, CoordinateError, SheetError
from mapkit.files import PathLike
from mapkit.sheets.blocks import read_overview
from mapkit.sheets.frame import choose_crs
from mapkit.sheets.headers import CHUNK
from mapkit.sheets.records import read_record
from mapkit.sheets.scan import Scan

_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".pdf", ".gif", ".bmp", ".webp")


def open_sheet(
    path: PathLike, crs: Any = None, dpi: float | None = None, page: int | None = None, georeferenced: bool = True
) -> xr.DataArray:
    """Open a scan as a lazy (band, y, x) uint8 RGB array.

    Parameters
    ----------
    path
        A TIFF, JPEG, PNG, JPEG 2000 or PDF file. A world file beside it is used.
    crs
        The CRS of the file's georeference, where the file states none.
    dpi
        The scan resolution, where the file's tag is missing or wrong. A PDF is rendered at it.
    page
        Which page of a PDF that has several, counting from 1.
    georeferenced
        False passes over any georeference, to work in pixels.
    """
    if dpi is not None and not (isinstance(dpi, Real) and 0 < float(dpi) < np.inf):
        raise ArgumentError(f"dpi must be a positive number, not {dpi!r}.")
    scan = Scan(Path(path).expanduser(), page, dpi)
    scan[:, -1:, -1:]  # a cut-off file fails here, not in the middle of a long job
    transform = scan.transform if georeferenced else Affine.identity()
    if transform.is_identity and crs is not None:
        raise CoordinateError(
            f"{path} has no georeference, so crs= cannot place it. "
            "Put its world file beside it, or leave crs= out to work in pixels."
        )
    sheet_crs = None if transform.is_identity else choose_crs(scan.header.crs, crs, path)
    pixels = da.from_array(scan, chunks=(3, CHUNK, CHUNK), fancy=False, meta=np.empty((0, 0, 0), np.uint8))
    sheet = _assemble(pixels, transform, sheet_crs, dpi or scan.header.dpi, scan.identity)
    return sheet.assign_attrs(read_record(scan.path, scan.identity))


def read_small(path: Path, longest: int) -> tuple[str, np.ndarray, int]:
    """Read a picture as `read_overview` would, but at once if it is small. Its scan's name comes first."""
    scan = Scan(path)
    if max(scan.shape) <= longest:
        return scan.identity, scan.read_whole(), 1
    return scan.identity, *read_overview(open_sheet(path), longest)


def list_scans(folder: PathLike) -> list[Path]:
    """List the pictures in a folder and below it, by name. Hidden files are left out."""
    root = Path(folder).expanduser()
    found = sorted(
        path
        for path in root.rglob("*")
        if path.suffix.lower() in _SUFFIXES and not any(part.startswith(".") for part in path.relative_to(root).parts)
    )
    if not found:
        raise SheetError(f"{folder} holds no picture. Name a folder of {', '.join(_SUFFIXES)} files.")
    return found


def sheet_from_array(
    image: np.ndarray, name: str, transform: Affine | None = None, crs: Any = None, dpi: float | None = None
) -> xr.DataArray:
    """Wrap a (rows, columns, 3) uint8 picture as a sheet."""
    pixels = da.from_array(image.transpose(2, 0, 1), chunks=(3, CHUNK, CHUNK))
    fingerprint = hashlib.sha256(image.tobytes()).hexdigest()
    return _assemble(pixels, transform or Affine.identity(), crs, dpi, f"{name}@{fingerprint[:8]}")


def blank_sheet(bounds: np.ndarray, crs: Any, longest: int = 4000) -> xr.DataArray:
    """Make white paper that holds some bounds, for features that have no sheet to lie on."""
    low, high = np.reshape(bounds, (2, 2))
    pixel = 1.1 * (high - low).max() / longest or 1e-3
    width, height = np.ceil((high - low) / pixel + 0.1 * longest).astype(int).tolist()
    steps = Affine.scale(pixel, -pixel if crs else pixel)  # with no CRS, y runs down
    transform = Affine.translation(*(low + high) / 2) @ steps @ Affine.translation(-width / 2, -height / 2)
    return _assemble(
        da.full((3, height, width), 255, dtype=np.uint8, chunks=(3, CHUNK, CHUNK)), transform, crs, None, "paper@0"
    )


def placed(sheet: xr.DataArray, scan_transform: Affine, crs: Any) -> xr.DataArray:
    """Give a sheet another place. The transform is that of its whole scan."""
    _, height, width = sheet.shape
    transform = scan_transform @ Affine.translation(int(sheet["column"][0]), int(sheet["row"][0]))
    sheet = sheet.drop_vars(["x", "y", "spatial_ref"], errors="ignore")
    sheet = sheet.assign_attrs(scan_transform=tuple(scan_transform)[:6])
    if transform.b == transform.d == 0:  # a turned grid has no one-dimensional x and y
        sheet = sheet.assign_coords(affine_to_coords(transform, width, height))
    sheet.rio.write_transform(transform, inplace=True)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* lost in conversion to CF")  # the WKT, which is what is read, is whole
        return sheet.rio.write_crs(crs, inplace=True) if crs else sheet


def _assemble(pixels: da.Array, transform: Affine, crs: Any, dpi: float | None, scan: str) -> xr.DataArray:
    _, height, width = pixels.shape
    coords: dict[Any, Any] = {"band": [1, 2, 3], "row": ("y", np.arange(height)), "column": ("x", np.arange(width))}
    attrs = {"scan": scan, "scan_size": (width, height)} | ({"dpi": dpi} if dpi else {})
    return placed(xr.DataArray(pixels, coords, ("band", "y", "x"), scan.rpartition("@")[0], attrs), transform, crs)
