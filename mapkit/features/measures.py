"""Lengths and areas on the ground."""

import geopandas as gpd
import numpy as np
import shapely
from pyproj.crs import ProjectedCRS
from pyproj.crs.coordinate_operation import LambertAzimuthalEqualAreaConversion


def geodesic_lengths(lines: gpd.GeoSeries) -> np.ndarray:
    """Measure lines that have a CRS, in meters."""
    geod = lines.crs.get_geod()
    if geod is None:  # a local CRS has no ellipsoid
        return lines.length.to_numpy() * _unit(lines)
    geographic = lines.to_crs(lines.crs.geodetic_crs)
    parts, owner = shapely.get_parts(geographic.values, return_index=True)
    points, part = shapely.get_coordinates(parts, return_index=True)
    lon, lat = np.degrees(points * _unit(geographic)).T  # some datums use grads
    steps = geod.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2]
    return np.bincount(owner[part[1:]], steps * (part[1:] == part[:-1]), minlength=len(lines)).astype(float)


def geodesic_areas(polygons: gpd.GeoSeries) -> np.ndarray:
    """Measure polygons that have a CRS, in square meters."""
    if polygons.crs.get_geod() is None or polygons.empty:
        return polygons.area.to_numpy() * _unit(polygons) ** 2
    spot = polygons.iloc[:1].representative_point().to_crs(polygons.crs.geodetic_crs)
    lon, lat = np.degrees(shapely.get_coordinates(spot.values)[0] * _unit(spot))
    equal_area = ProjectedCRS(LambertAzimuthalEqualAreaConversion(lat, lon), geodetic_crs=polygons.crs.geodetic_crs)
    return polygons.to_crs(equal_area).area.to_numpy()


def _unit(shapes: gpd.GeoSeries) -> float:
    return shapes.crs.axis_info[0].unit_conversion_factor


MEASURES = {"length_m": geodesic_lengths, "area_m2": geodesic_areas}
