"""Cut one panel out of a sheet that has insets."""

import math
from functools import partial

import dask.array as da
import numpy as np
import shapely
import xarray as xr
from affine import Affine
from rasterio.features import geometry_mask

from mapkit.sheets.frame import Frame


def cut_panel(sheet: xr.DataArray, outline: shapely.Geometry) -> xr.DataArray:
    """Crop a sheet to an outline in its pixels, and whiten what lies outside. The panel remembers its outline."""
    on_scan = Frame.of(sheet).to_scan(outline)
    panel = crop(sheet, outline.bounds)
    pixels = da.map_blocks(partial(_whiten, on_scan, Frame.of(panel).corner), da.asarray(panel.data), dtype=np.uint8)
    return panel.copy(data=pixels).assign_attrs(panel=on_scan.wkt)


def crop(sheet: xr.DataArray, bounds: tuple[float, ...]) -> xr.DataArray:
    """Slice a sheet to the pixels that (left, top, right, bottom) touches."""
    left, top = (max(math.floor(edge), 0) for edge in bounds[:2])
    right, bottom = (max(math.ceil(edge), 0) for edge in bounds[2:])
    return sheet.isel(x=slice(left, right), y=slice(top, bottom))


def _whiten(outline: shapely.Geometry, corner: tuple[int, int], chunk: np.ndarray, block_info: dict) -> np.ndarray:
    _, (top, _), (left, _) = block_info[0]["array-location"]
    outside = geometry_mask([outline], chunk.shape[1:], Affine.translation(corner[0] + left, corner[1] + top))
    return np.where(outside, np.uint8(255), chunk)
