"""Make sheets from files and arrays."""

import hashlib
import warnings
from pathlib import Path
from typing import Any

import dask.array as da
import numpy as np
import xarray as xr
from affine import Affine
from rioxarray.rioxarray import affine_to_coords

from mapkit.errors import ArgumentError, CoordinateError, SheetError
from mapkit.files import PathLike
from mapkit.sheets.frame import choose_crs
from mapkit.sheets.scan import CHUNK, Scan

_SUFFIXES = (".tif", ".tiff", ".jpg", ".jpeg", ".png", ".jp2", ".gif", ".bmp", ".webp")


def open_sheet(path: PathLike, crs: Any = None, dpi: float | None = None) -> xr.DataArray:
    """Open a scan as a lazy (band, y, x) uint8 RGB array.

    Parameters
    ----------
    path
        A TIFF, JPEG or PNG file: RGB, RGBA, gray or paletted. A world file beside it is used.
    crs
        The CRS of the file's georeference, where the file states none.
    dpi
        The scan resolution, where the file's tag is missing or wrong.
    """
    if dpi is not None and not 0 < dpi < np.inf:
        raise ArgumentError(f"dpi must be a positive number, not {dpi}.")
    scan = Scan(Path(path).expanduser())
    if scan.transform.is_identity:
        if crs is not None:
            raise CoordinateError(
                f"{path} has no georeference, so crs= cannot place it. "
                "Put its world file beside it, or leave crs= out to work in pixels."
            )
        sheet_crs = None
    else:
        sheet_crs = choose_crs(scan.crs, crs, path)
    pixels = da.from_array(scan, chunks=(3, CHUNK, CHUNK), fancy=False, meta=np.empty((0, 0, 0), np.uint8))
    return _assemble(pixels, scan.transform, sheet_crs, dpi or scan.dpi, scan.path.name, scan.fingerprint())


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
    return _assemble(pixels, transform or Affine.identity(), crs, dpi, name, fingerprint)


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


def _assemble(
    pixels: da.Array, transform: Affine, crs: Any, dpi: float | None, name: str, fingerprint: str
) -> xr.DataArray:
    _, height, width = pixels.shape
    coords: dict[Any, Any] = {"band": [1, 2, 3], "row": ("y", np.arange(height)), "column": ("x", np.arange(width))}
    attrs = {"scan": f"{name}@{fingerprint[:8]}"} | ({"dpi": dpi} if dpi else {})
    return placed(xr.DataArray(pixels, coords, ("band", "y", "x"), name, attrs), transform, crs)
