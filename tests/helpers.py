"""Small sheets and layers for tests."""

import geopandas as gpd
import numpy as np
import rasterio
import shapely

from mapkit.sheets.opening import sheet_from_array


def layer(*lines, crs=None, **columns):
    """A GeoDataFrame of LineStrings, each given as a list of points."""
    return gpd.GeoDataFrame(columns, geometry=[shapely.LineString(line) for line in lines], crs=crs)


def noise(height=40, width=60, seed=0):
    return np.random.default_rng(seed).integers(1, 255, (height, width, 3), np.uint8)


def picture(sheet):
    return np.ascontiguousarray(sheet.values.transpose(1, 2, 0))


def blank_sheet(height=300, width=400, **options):
    return sheet_from_array(np.full((height, width, 3), 245, np.uint8), "blank", **options)


def write_tiff(path, image, **profile):
    bands = np.atleast_3d(image).transpose(2, 0, 1)
    with rasterio.open(path, "w", "GTiff", *bands.shape[::-1], dtype=image.dtype, **profile) as file:
        file.write(bands)
    return path
