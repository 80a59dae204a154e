"""Bring features into a sheet's pixels, or two layers into the same meters."""

from typing import Any

import geopandas as gpd
import numpy as np
import shapely
from pyproj.exceptions import ProjError

from mapkit.errors import CoordinateError, FeatureError
from mapkit.sheets.frame import Frame


def project_to_pixels(geometry: gpd.GeoSeries, frame: Frame, name: str) -> np.ndarray:
    """Return the geometries in the sheet's pixels. `name` is what messages call them."""
    if geometry.crs is not None:
        if frame.crs is None:
            raise CoordinateError(
                f"{name} has a CRS ({geometry.crs.name}) but {frame.name} has none. Give a georeferenced sheet its "
                "CRS with open_sheet(path, crs=); for features in pixels, use .set_crs(None, allow_override=True)."
            )
        try:
            geometry = geometry.to_crs(frame.crs)
        except ProjError as error:
            raise CoordinateError(f"{name} cannot be projected onto {frame.name} ({error}). Check its CRS.") from error
    shapes = np.array(geometry.values, object)
    points, owner = shapely.get_coordinates(shapes, return_index=True)
    shapes[owner[~np.isfinite(points).all(axis=1)]] = None  # beyond the projection's reach
    return frame.to_pixels(shapes)


def to_pixels(geometry: gpd.GeoSeries, frame: Frame, name: str) -> np.ndarray:
    """`project_to_pixels` for a job's input, which is refused if all of it misses the sheet."""
    shapes = project_to_pixels(geometry, frame, name)
    if len(shapes) and not shapely.intersects(shapes, frame.box).any():
        raise CoordinateError(
            f"{name} misses {frame.name} altogether: it spans {_span(geometry.total_bounds)} and the sheet "
            f"{_span(frame.to_world(frame.box).bounds)}. Check that they cover the same ground, and give "
            "crs= to read_features or open_sheet where a file states none."
        )
    return shapes


def area_in_pixels(area: Any, frame: Frame, role: str) -> shapely.Geometry:
    """Unite polygons (a geometry, GeoSeries or GeoDataFrame) into one area of the sheet, in pixels."""
    if isinstance(area, shapely.Geometry):
        area = gpd.GeoSeries([area])
    if not isinstance(area, gpd.GeoSeries | gpd.GeoDataFrame):
        raise FeatureError(f"{role} must be a polygon or a GeoDataFrame of them, not {type(area).__name__}.")
    shapes = shapely.make_valid(to_pixels(area.geometry, frame, role), method="structure", keep_collapsed=False)
    united = shapely.union_all(shapes[shapely.area(shapes) > 0]).intersection(frame.outline)
    if not united.area:
        raise FeatureError(f"{role} covers no part of {frame.name}. Give polygons that overlap the sheet.")
    return united


def to_common_meters(first: gpd.GeoDataFrame, second: gpd.GeoDataFrame) -> tuple[gpd.GeoSeries, gpd.GeoSeries]:
    """Project two layers into the same local meters. Layers with no CRS keep their own units."""
    if first.empty or second.empty:
        return first.geometry, second.geometry
    if (first.crs is None) != (second.crs is None):
        raise CoordinateError("One layer has a CRS and the other has none. Give crs= to read_features.")
    if second.crs is None:
        sheets = {name for layer in (first, second) if "sheet" in layer for name in layer["sheet"].dropna()}
        if len(sheets) > 1 and "sheet" in first and "sheet" in second:
            raise CoordinateError(
                f"Pixel results of different sheets ({', '.join(sorted(map(str, sheets)))}) cannot be compared. "
                "Georeference the sheets first."
            )
        return first.geometry, second.geometry
    if second.crs.geodetic_crs is None:
        unit = second.crs.axis_info[0].unit_conversion_factor
        one, other = (layer.to_crs(second.crs).scale(unit, unit, origin=(0, 0)) for layer in (first, second))
        return one, other
    local = second.estimate_utm_crs()
    return first.geometry.to_crs(local), second.geometry.to_crs(local)


def _span(bounds: Any) -> str:
    left, bottom, right, top = bounds
    return f"x {left:.7g} to {right:.7g}, y {bottom:.7g} to {top:.7g}"
