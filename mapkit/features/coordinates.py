"""Bring features into a sheet's pixels, or two layers into the same meters."""

from collections.abc import Sequence
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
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


def in_common_meters(layers: Sequence[gpd.GeoDataFrame]) -> list[gpd.GeoDataFrame]:
    """Project layers into the same local meters. Layers with no CRS keep their own units."""
    filled = [layer for layer in layers if not layer.empty]
    if len({layer.crs is None for layer in filled}) > 1:
        raise CoordinateError("One layer has a CRS and the other has none. Give crs= to read_features.")
    if not filled or filled[-1].crs is None:
        return list(layers)
    if filled[-1].crs.geodetic_crs is not None:
        local = filled[-1].estimate_utm_crs()
        return [layer if layer.empty else layer.to_crs(local) for layer in layers]
    local, unit = filled[-1].crs, filled[-1].crs.axis_info[0].unit_conversion_factor
    return [
        one if one.empty else one.set_geometry(one.to_crs(local).scale(unit, unit, origin=(0, 0))) for one in layers
    ]


def check_one_sheet(first: gpd.GeoDataFrame, second: gpd.GeoDataFrame, overlap_is_enough: bool = False) -> None:
    """Refuse to compare pixel results of different sheets."""
    ours, theirs = (
        set(layer.get("sheet", pd.Series()).dropna()) if layer.crs is None else set() for layer in (first, second)
    )
    if ours and theirs and len(ours | theirs) > 1 and not (overlap_is_enough and ours & theirs):
        names = ", ".join(sorted(map(str, ours | theirs))[:4])
        raise CoordinateError(
            f"Pixel results of different sheets ({names}) cannot be compared. Georeference the sheets first."
        )


def _span(bounds: Any) -> str:
    left, bottom, right, top = bounds
    return f"x {left:.7g} to {right:.7g}, y {bottom:.7g} to {top:.7g}"
