"""Cut a synthetic sheet into files, for trying batches and mosaics."""

import itertools
from pathlib import Path

import rasterio
import xarray as xr

from mapkit.files import PathLike, replacing
from mapkit.sheets.frame import Frame


def write_tiles(sheet: xr.DataArray, folder: PathLike, overlap: int = 150) -> Path:
    """Write a sheet's four quarters as GeoTIFFs that overlap by some pixels. Returns the folder."""
    halves = [(slice((side + overlap) // 2), slice((side - overlap) // 2, None)) for side in sheet.shape[1:]]
    for number, (rows, columns) in enumerate(itertools.product(*halves), 1):
        frame = Frame.of(part := sheet.isel(y=rows, x=columns))
        profile = {"crs": frame.crs, "transform": frame.transform, "dtype": "uint8", "tiled": True}
        with (
            replacing(Path(folder, f"{sheet.name}-{number}.tif")) as draft,
            rasterio.open(draft, "w", "GTiff", frame.width, frame.height, 3, **profile) as file,
        ):
            file.write(part.values)
    return Path(folder)
