"""Bring editions into the same meters, each with the ground that it covers."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.coordinates import check_one_sheet, in_common_meters
from mapkit.features.coverage import coverage_of
from mapkit.features.results import renewed
from mapkit.features.selection import check_features, class_names, is_usable, polygon_parts
from mapkit.sheets.face import find_face
from mapkit.sheets.frame import Frame

KEPT, ADDED, REMOVED, UNMAPPED = "kept", "added", "removed", "unmapped"


@dataclass(frozen=True)
class Edition:
    """Usable `rows` as they were given; their `shapes` and `ground` in common meters; and the `classes` to match by."""

    rows: gpd.GeoDataFrame
    shapes: np.ndarray
    classes: np.ndarray
    ground: shapely.Geometry


def prepare(layers: Sequence[gpd.GeoDataFrame], areas: Sequence[Any]) -> tuple[list[Edition], Any, bool]:
    """Return the editions, the CRS of their meters, and whether they are lines."""
    for layer in layers:
        check_features(layer, "edition")
        check_one_sheet(layers[0], layer)
    rows = [layer[is_usable(layer)] for layer in layers]
    grounds = [_ground(layer, area) for layer, area in zip(layers, areas, strict=True)]
    local = in_common_meters([*grounds, *(layer[[layer.geometry.name]] for layer in rows)])
    shapes = [shapely.force_2d(layer.geometry.to_numpy()) for layer in local[len(rows) :]]
    dimensions = set(shapely.get_dimensions(np.concatenate(shapes)))
    if dimensions - {1} and dimensions - {2}:
        raise FeatureError("Editions must all be lines, or all be polygons. Compare one kind at a time.")
    # A modern layer has no labels, or others. Classes count only where every edition that has features shares some.
    named = [set(class_names(layer, "")) for layer in rows if len(layer)]
    by_class = bool(named and set.intersection(*named))
    editions = [
        Edition(
            layer,
            shapely.make_valid(own, method="structure") if 2 in dimensions else own,
            class_names(layer if by_class else layer[[]], ""),
            shapely.union_all(polygon_parts(ground.geometry)[0])
            if len(ground)
            else shapely.convex_hull(shapely.GeometryCollection(list(own))),
        )
        for layer, own, ground in zip(rows, shapes, local, strict=False)
    ]
    return editions, next((layer.crs for layer in local if len(layer)), layers[0].crs), 2 not in dimensions


def check_tolerance(tolerance: float | None, are_lines: bool) -> float:
    """Give the farthest that one feature may lie in two editions."""
    if tolerance is not None and not 0 < tolerance < np.inf:
        raise ArgumentError(f"tolerance must be a positive distance, not {tolerance}.")
    return tolerance or (30 if are_lines else 5)


def reshaped(table: gpd.GeoDataFrame, rows: np.ndarray, shapes: np.ndarray, crs: Any, target: Any) -> gpd.GeoDataFrame:
    """Give some rows, which may repeat, new shapes in `crs`. The result is in the CRS `target`."""
    geometry = gpd.GeoSeries(shapes, crs=crs)
    attributes = pd.DataFrame(table.drop(columns=table.geometry.name)).iloc[rows].reset_index(drop=True)
    result = gpd.GeoDataFrame(
        attributes, geometry=geometry.to_crs(target) if target and crs else geometry.set_crs(target)
    )
    return renewed(result, pd.Series(rows).duplicated(keep=False).to_numpy())


def _ground(layer: gpd.GeoDataFrame, area: Any) -> gpd.GeoDataFrame:
    """The ground that was given, or else noted by extraction. With neither, it is empty."""
    if isinstance(area, xr.DataArray):
        area = gpd.GeoSeries([find_face(area)], crs=Frame.of(area).crs)
    if isinstance(area, shapely.Geometry):
        area = gpd.GeoSeries([area], crs=layer.crs)
    if area is not None and not isinstance(area, gpd.GeoSeries | gpd.GeoDataFrame):
        raise FeatureError(f"An edition's area must be polygons or its sheet, not {type(area).__name__}.")
    ground = coverage_of(layer) if area is None else area.geometry
    return gpd.GeoDataFrame(
        geometry=gpd.GeoSeries([], crs=layer.crs) if ground is None else ground.reset_index(drop=True)
    )
