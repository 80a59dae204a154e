"""Outline the ground that symbols fill."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import Delaunay, KDTree

from mapkit.errors import ArgumentError
from mapkit.features.coordinates import in_common_meters
from mapkit.features.coverage import coverage_of
from mapkit.features.results import results_in_place
from mapkit.features.selection import check_features, class_names, clipped, is_usable, polygon_parts
from mapkit.symbols.boxes import sizes_of
from mapkit.symbols.seeds import DEFAULT_CLASS

_GAP = 2.8  # spacings; one missing symbol leaves a gap of two
_MARGIN = 0.4  # spacings, from the outermost symbols' centers to the outline
_NEIGHBOR = 3  # the distance to the third nearest is about the spacing, at the rim as well as inside
_WIDEST_SPACING = 4  # times the symbol's length; symbols that stand farther apart fill nothing


def outline(boxes: gpd.GeoDataFrame, gap: float | None = None, min_symbols: int = 1) -> gpd.GeoDataFrame:
    """Turn symbols into the Polygons that they fill, class by class and sheet by sheet.

    An outline lies 0.4 spacings outside the outermost symbols, but not beyond the ground
    that was searched. A bare patch wider than `gap` becomes a hole or a bay; by default that is
    almost three spacings. `gap` is in meters, or in coordinate units where there is no CRS.
    Polygons with fewer `symbols` than `min_symbols` are left out.
    """
    check_features(boxes, "layer of boxes")
    if gap is not None and not 0 < gap < np.inf:
        raise ArgumentError(f"gap must be a positive distance, not {gap}.")
    usable = boxes[is_usable(boxes)].reset_index(drop=True)
    (local,) = in_common_meters([usable])
    keys = pd.DataFrame(
        {"label": class_names(usable, DEFAULT_CLASS)} | {key: usable.get(key) for key in ("sheet", "model")}
    )
    confidence = usable["confidence"].to_numpy(float, na_value=1) if "confidence" in usable else np.ones(len(usable))
    searched, rows = coverage_of(local), []
    for (label, sheet), own in keys.groupby(["label", "sheet"], dropna=False):
        shapes = local.geometry.to_numpy()[own.index]
        polygons = _fill(shapes, gap)
        if searched is not None and sheet in searched.index:
            polygons = polygon_parts(clipped(polygons, shapely.make_valid(searched[sheet])))[0]
        polygon, symbol = shapely.STRtree(shapely.centroid(shapes)).query(polygons, "intersects")
        for number, members in pd.Series(own.index[symbol]).groupby(polygon):
            if len(members) >= min_symbols:
                model = own["model"][members].dropna().max()
                rows.append((label, confidence[members].mean(), sheet, model, len(members), polygons[number]))
    table = pd.DataFrame(rows, columns=["label", "confidence", "sheet", "model", "symbols", "geometry"])
    geometry = gpd.GeoSeries(table["geometry"].to_numpy(object), crs=local.crs)
    geometry = geometry.to_crs(boxes.crs) if boxes.crs else geometry
    results = results_in_place(geometry, table["label"], table["confidence"], table["sheet"], table["model"], "area_m2")
    results.insert(len(results.columns) - 1, "symbols", table["symbols"].astype(int))
    results.attrs = dict(boxes.attrs)
    return results


def _fill(shapes: np.ndarray, gap: float | None) -> np.ndarray:
    """The alpha shape of the symbols' centers, grown by a part of their spacing."""
    centers = np.unique(shapely.get_coordinates(shapely.centroid(shapes)), axis=0)
    length = np.median(sizes_of(shapes).max(axis=1)) or np.inf  # points have no size
    distances = KDTree(centers).query(centers, _NEIGHBOR + 1)[0][:, -1]
    close = distances[distances < _WIDEST_SPACING * length]
    spacing = np.median(close) if len(close) else 1.5 * length
    if not np.isfinite(spacing):
        raise ArgumentError("So few points give no spacing. Give boxes, or at least four points.")
    gap = gap or _GAP * spacing
    pieces = [shapely.multipoints(centers)]
    if len(centers) > 3:
        corners = centers[Delaunay(centers - centers.mean(axis=0), qhull_options="QJ").simplices]
        triangles, sides = shapely.polygons(corners), np.linalg.norm(corners - np.roll(corners, 1, axis=1), axis=2)
        fits = sides.prod(axis=1) <= 2 * gap * shapely.area(triangles)  # the circumcircle's diameter is at most the gap
        pieces.append(shapely.coverage_union_all(triangles[fits]))
        pieces[0] = shapely.multipoints(centers[~np.isin(centers @ (1, 1j), corners[fits] @ (1, 1j))])
    reach = max(gap / 2.5, 0.5 * spacing)
    grown = shapely.union_all(shapely.buffer(shapely.make_valid(shapely.get_parts(pieces)), reach, quad_segs=6))
    return polygon_parts([grown.buffer(_MARGIN * spacing - reach, quad_segs=6).simplify(spacing / 50)])[0]
