"""Write rasters on a sheet's grid, block by block."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import rasterio
import rasterio.shutil
import shapely
from affine import Affine
from rasterio._err import CPLE_BaseError
from rasterio.features import geometry_mask
from rasterio.windows import Window

from mapkit.errors import WriteError
from mapkit.files import PathLike, replacing
from mapkit.sheets.decoding import GDAL_OPTIONS
from mapkit.sheets.frame import Frame

_NODATA = 255


def write_cog(
    path: PathLike,
    frame: Frame,
    bands: Sequence[str],
    blocks: Iterable[tuple[tuple[int, ...], np.ndarray]],
    area: shapely.Geometry,
    scale: float,
) -> None:
    """Write (bounds, uint8 bands) blocks as a cloud-optimized GeoTIFF, atomically. Outside `area` it has no data."""
    if Path(path).suffix.lower() not in (".tif", ".tiff"):
        raise WriteError(f"{path} would be a GeoTIFF. End the name with .tif.")
    profile = {"tiled": True, "compress": "deflate", "zlevel": 1, "bigtiff": "if_safer", "photometric": "minisblack"}
    size = frame.width, frame.height, len(bands)
    try:
        with replacing(path) as draft, rasterio.Env(**GDAL_OPTIONS):
            plain = draft.with_name(f"{draft.name}.plain")  # the COG driver only copies
            with rasterio.open(
                plain, "w", "GTiff", *size, frame.crs, frame.transform, "uint8", _NODATA, **profile
            ) as file:
                file.descriptions, file.scales = bands, [scale] * len(bands)
                for (left, top, right, bottom), values in blocks:
                    values[:, geometry_mask([area], values.shape[1:], Affine.translation(left, top))] = _NODATA
                    file.write(values, window=Window(left, top, right - left, bottom - top))
            rasterio.shutil.copy(plain, draft, driver="COG", compress="deflate", resampling="average")
            plain.unlink()
    except CPLE_BaseError as error:
        raise WriteError(f"Cannot write {path}: {error}. Choose another path.") from error
