"""Several sheets' results as one layer."""

from collections.abc import Iterable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from mapkit.errors import ArgumentError, CoordinateError, FeatureError
from mapkit.features import coverage
from mapkit.features.coordinates import in_common_meters
from mapkit.features.results import renewed
from mapkit.features.selection import check_features, class_names, is_usable
from mapkit.joining.lines import join_lines
from mapkit.joining.polygons import join_polygons
from mapkit.sheets.frame import choose_crs

_PIXELS, _METERS = 20, 30  # the tolerance: in the coarsest sheet's pixels or, where those are not known, in meters
_SAME_GROUND = 0.9


def mosaic(
    results: Iterable[gpd.GeoDataFrame] | gpd.GeoDataFrame,
    tolerance: float | None = None,
    crs: Any = None,
    by: str | None = "year",
) -> gpd.GeoDataFrame:
    """Join the results of neighboring or overlapping sheets: lines run on, areas merge, and nothing is there twice.

    Parameters
    ----------
    results
        A layer for each sheet, or one whose `sheet` column tells them apart.
    tolerance
        How many meters a feature may be out of step across a seam. By default 20 pixels.
    crs
        That of the result; by default the first layer's.
    by
        The column that tells editions apart, if the layers have it. Different editions are never
        joined. With None, neighbors of any year are.

    Returns
    -------
    The features, with `at_edge` True where one stops at a sheet's edge and nothing takes it up.
    """
    layers = [results] if isinstance(results, gpd.GeoDataFrame) else list(results)
    if not layers or (tolerance is not None and not 0 < tolerance < np.inf):
        raise ArgumentError("Give at least one layer of results, and a positive tolerance if any.")
    for layer in layers:
        if (name := check_features(layer, "layer of results")) and layer.crs is None:
            raise CoordinateError(
                f"{name} is in pixels, and cannot be joined to another sheet's. Georeference the sheets."
            )
    target = choose_crs(None, crs, "the mosaic") or layers[0].crs
    rows, sheets = _gathered(layers, target, by)
    if (shapely.get_dimensions(rows.geometry.to_numpy()) == 0).any():
        raise FeatureError("Points cannot be joined. Give lines or polygons.")
    pixel = max(map(coverage.pixel_size, layers))
    joined = _joined(rows, sheets, tolerance or _PIXELS * pixel or _METERS)
    joined = joined[[*joined.columns.drop(["_sheet", "geometry"]), "geometry"]]
    joined.attrs = {}
    grounds = sheets.geometry.make_valid().groupby(sheets["name"]).agg(shapely.union_all)
    return coverage.with_coverage(joined, grounds.to_dict(), pixel)


def _joined(rows: gpd.GeoDataFrame, sheets: gpd.GeoDataFrame, tolerance: float) -> gpd.GeoDataFrame:
    local_sheets, local = in_common_meters([sheets, rows[["geometry"]]])
    shapes, classes = shapely.force_2d(local.geometry.to_numpy()), pd.factorize(class_names(rows, ""))[0]
    sheet, dimensions = rows["_sheet"].to_numpy(int), shapely.get_dimensions(shapes)
    parts = [rows[:0].assign(at_edge=False)]
    for _, members in local_sheets.groupby("edition"):
        grounds = members.geometry.make_valid().to_numpy()
        _check_one_edition(members["name"].to_numpy(), grounds)
        for dimension, join in ((1, join_lines), (2, join_polygons)):
            if len(own := np.flatnonzero(np.isin(sheet, members.index) & (dimensions == dimension))):
                numbers = members.index.get_indexer(sheet[own])
                joined, source, at_edge = join(shapes[own], numbers, classes[own], grounds, tolerance)
                part = rows.iloc[own[source]].assign(at_edge=at_edge).reset_index(drop=True)
                changed = ~shapely.equals_exact(joined, shapes[own[source]])
                part.loc[changed, "geometry"] = _projected_back(
                    joined[changed], local.geometry.iloc[own], rows.geometry.iloc[own]
                )
                parts.append(renewed(part, changed))
    return pd.concat(parts, ignore_index=True)


def _projected_back(shapes: np.ndarray, local: gpd.GeoSeries, given: gpd.GeoSeries) -> np.ndarray:
    """A round trip moves a vertex a little, which would part a junction. So old vertices get their old places."""
    points, (here, there) = shapely.get_coordinates(shapes), (shapely.get_coordinates(one) for one in (local, given))
    back = gpd.GeoSeries(shapes, crs=local.crs).to_crs(given.crs).to_numpy()
    distances, nearest = KDTree(here).query(points)
    return shapely.transform(back, lambda moved: np.where(distances[:, None] == 0, there[nearest], moved))


def _gathered(layers: list[gpd.GeoDataFrame], crs: Any, by: str | None) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """Give all the rows, each with the number of its `_sheet`; and the sheets' names, editions and ground."""
    tables = []
    sheets: dict[tuple, None] = {}
    for number, layer in enumerate(layers):
        usable = layer[is_usable(layer)].to_crs(crs)
        usable = usable if usable.geometry.name == "geometry" else usable.rename_geometry("geometry")
        noted = coverage.coverage_of(usable)
        names = usable["sheet"].fillna("") if "sheet" in usable else pd.Series(f"layer {number + 1}", usable.index)
        groups = dict(list(usable.groupby(names.to_numpy(object))))
        for name in dict.fromkeys([*groups, *([] if noted is None else noted.index)]):
            own = groups.get(name, usable[:0])
            is_noted = noted is not None and name in noted.index
            ground = noted[name] if is_noted else _hull(own)  # type: ignore[index]
            edition = str(own[by].iloc[0]) if by in own and len(own) else ""
            if (name, edition, ground) not in sheets:  # the same results given twice count once
                tables.append(own.assign(_sheet=len(sheets)))
                sheets[name, edition, ground] = None
    rows = pd.concat([*tables, layers[0][:0].to_crs(crs).assign(_sheet=0)][: len(tables) or 1], ignore_index=True)
    return rows, gpd.GeoDataFrame(list(sheets), columns=["name", "edition", "geometry"], crs=crs)


def _hull(rows: gpd.GeoDataFrame) -> shapely.Geometry:
    """Guess the ground of a layer that does not know its own."""
    extent = shapely.box(*rows.total_bounds)
    return shapely.box(*(rows.total_bounds + 1e-6 * extent.length * np.array([-1, -1, 1, 1])))


def _check_one_edition(names: np.ndarray, grounds: np.ndarray) -> None:
    one, other = shapely.STRtree(grounds).query(grounds, "intersects")
    shared, areas = shapely.area(shapely.intersection(grounds[one], grounds[other])), shapely.area(grounds)
    alike = (names[one] != names[other]) & (shared > _SAME_GROUND * np.maximum(areas[one], areas[other]))
    if alike.any():
        raise FeatureError(
            f"{names[one[alike][0]]} and {names[other[alike][0]]} are editions of the same ground. "
            "Give each layer its year, as in found.assign(year=1950), or use mapkit.compare."
        )
