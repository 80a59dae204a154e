"""Take a place, however it is given, to longitude and latitude."""

from typing import Any

import geopandas as gpd
import shapely
import xarray as xr

from mapkit.errors import CoordinateError
from mapkit.sheets.face import find_face
from mapkit.sheets.frame import Frame


def in_degrees(place: Any) -> shapely.Geometry:
    """Take a sheet, features, a geometry in degrees, (lon, lat) or (west, south, east, north)."""
    if isinstance(place, xr.DataArray):
        place = gpd.GeoSeries([find_face(place)], crs=Frame.of(place).crs)
    if isinstance(place, gpd.GeoSeries | gpd.GeoDataFrame):
        if place.crs is None or place.crs.geodetic_crs is None:
            raise CoordinateError("That has no place on Earth. Georeference the sheet, or give crs= when opening it.")
        place = shapely.union_all(place.to_crs("EPSG:4326").make_valid().to_numpy())
    elif isinstance(place, tuple | list) and len(place) in (2, 4):
        place = shapely.Point(place) if len(place) == 2 else shapely.box(*place)
    if not isinstance(place, shapely.Geometry) or not shapely.box(-180, -90, 180, 90).covers(place):
        raise CoordinateError(
            f"{str(place)[:80]} is no place on Earth. Give a sheet, features, (lon, lat) or (west, south, east, north)."
        )
    return place
