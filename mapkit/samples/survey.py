"""Control points for synthetic sheets."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.sheets.frame import Frame

_SPOTS = np.array([(0.15, 0.15), (0.85, 0.2), (0.5, 0.5), (0.2, 0.85), (0.85, 0.8)])


def control_points(sheet: xr.DataArray, seed: int = 0) -> pd.DataFrame:
    """Give five ``x, y, lon, lat`` points of a georeferenced sheet, each clicked about a pixel off."""
    frame = Frame.of(sheet)
    pixels = _SPOTS * (frame.width, frame.height)
    ground = gpd.GeoSeries(frame.to_world(shapely.points(pixels)), crs=frame.crs).to_crs("EPSG:4326")
    x, y = (pixels + frame.corner + np.random.default_rng(seed).normal(0, 1, pixels.shape)).T
    return pd.DataFrame({"x": x, "y": y, "lon": ground.x, "lat": ground.y})
