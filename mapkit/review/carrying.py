"""Carry decisions over to a new extraction, so that no feature is judged twice."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr
from shapely.ops import substring

from mapkit.features.coordinates import project_to_pixels
from mapkit.features.results import renewed
from mapkit.features.selection import check_features, class_names, ends_of, is_accepted, is_rejected, polygon_parts
from mapkit.review.edits import attach_ends
from mapkit.sheets.frame import Frame

SAME_INK = 5.0  # pixels; two tracings this near are of the same printed thing
_SHORTEST = 4 * SAME_INK  # a shorter overlap is a crossing, and a shorter remainder is a ragged end
_SAME_OBJECT = 0.5  # intersection over union
_MOSTLY = 0.8


def carry_over(sheet: xr.DataArray, found: gpd.GeoDataFrame, reviewed: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Merge a new extraction of a sheet with an earlier review of it.

    Returns the accepted and rejected rows of `reviewed` as they are, and then whatever in `found`
    they do not cover, joined to them and with no `review` yet.
    """
    frame = Frame.of(sheet)
    names = check_features(found, "new extraction"), check_features(reviewed, "review")
    decided = reviewed[is_accepted(reviewed) | is_rejected(reviewed)]
    new, old = (
        gpd.GeoDataFrame(
            layer.drop(columns=layer.geometry.name), geometry=project_to_pixels(layer.geometry, frame, name)
        )
        for layer, name in zip((found, decided), names, strict=True)
    )
    merged = pd.concat([old, unjudged(new, old, frame)], ignore_index=True)
    merged.attrs = dict(found.attrs)
    return merged.set_geometry(frame.to_world(merged.geometry.to_numpy()), crs=frame.crs)


def unjudged(found: gpd.GeoDataFrame, decided: gpd.GeoDataFrame, frame: Frame) -> gpd.GeoDataFrame:
    """Cut out of `found` what `decided` rows of the same class cover. Both are in pixels."""
    shapes, judged, accepted = found.geometry.to_numpy(), decided.geometry.to_numpy(), is_accepted(decided)
    new, old = shapely.STRtree(judged).query(shapes, "dwithin", 2 * SAME_INK)
    alike = class_names(found, "")[new] == class_names(decided, "")[old]
    alike &= shapely.get_dimensions(shapes[new]) == shapely.get_dimensions(judged[old])
    rows, pieces = [], []
    for row, near in pd.Series(old[alike]).groupby(new[alike]):
        remains = _remainder(shapes[row], judged[near], accepted[near])
        rows += [row] * len(remains)
        pieces += remains

    placed = found.iloc[rows].set_geometry(frame.to_world(np.array(pieces, object)), crs=frame.crs)
    cut = renewed(placed, ~shapely.equals_exact(np.array(pieces, object), shapes[rows]))
    cut = cut.set_geometry(np.array(pieces, object)).set_crs(None, allow_override=True)
    return pd.concat([found[~np.isin(np.arange(len(found)), new[alike])], cut], ignore_index=True)


def apart_from(line: shapely.LineString, others: np.ndarray) -> list[shapely.LineString]:
    """Give the stretches of a line that do not run along any of the others."""
    stations = np.linspace(0, line.length, int(line.length) + 2)
    points = line.interpolate(stations)
    covered = np.zeros(len(stations), bool)
    for other in others:
        along = other.project(points)
        # Beside the other line, but not past its ends: what leads on from there is new.
        beside = shapely.dwithin(other, points, np.where((along > 0) & (along < other.length), SAME_INK, 1))
        for first, last in _runs(beside):
            if abs(along[last] - along[first]) >= min(_SHORTEST, 0.7 * other.length, 0.7 * line.length):
                covered[first : last + 1] = True
    if not covered.any():
        return [line]
    spans = ((stations[first], stations[last]) for first, last in _runs(~covered))
    bridges = np.r_[False, covered[:-1]], np.r_[covered[1:], False]
    between = (bridges[0][first] and bridges[1][last] for first, last in _runs(~covered))
    return [
        substring(line, start, stop)
        for (start, stop), closes_a_gap in zip(spans, between, strict=True)
        if stop - start >= (2 if closes_a_gap else _SHORTEST / 2)
    ]


def _runs(marks: np.ndarray) -> np.ndarray:
    """Give the (N, 2) first and last positions of each run of marks."""
    return np.flatnonzero(np.diff(np.r_[False, marks, False])).reshape(-1, 2) - (0, 1)


def _remainder(shape: shapely.Geometry, judged: np.ndarray, accepted: np.ndarray) -> list[shapely.Geometry]:
    if shapely.get_dimensions(shape) == 0:
        return [] if shapely.dwithin(shape, judged, SAME_INK).any() else [shape]
    if shapely.get_dimensions(shape) == 2:
        return _rest_of_polygon(shapely.make_valid(shape), shapely.make_valid(judged))
    lines, kept = shapely.get_parts(judged), shapely.get_parts(judged[accepted])
    stretches = [stretch for part in shapely.get_parts(shape) for stretch in apart_from(part, lines)]
    # The old lines stay as they were judged, so the new ones must move to meet them.
    junctions = shapely.multipoints(ends_of(kept).ravel())
    joined = (shapely.snap(attach_ends(one, kept, 1.5 * SAME_INK)[0], junctions, SAME_INK) for one in stretches)
    return [line for line in joined if line.length]


def _rest_of_polygon(polygon: shapely.Geometry, judged: np.ndarray) -> list[shapely.Geometry]:
    shared = shapely.area(shapely.intersection(polygon, judged))
    union = polygon.area + shapely.area(judged) - shared
    is_box = polygon.area > 0.999 * polygon.envelope.area
    if is_box:
        return [] if (shared / union).max() >= _SAME_OBJECT else [polygon]
    if shared.sum() < (1 - _MOSTLY) * polygon.area and not (shared > _MOSTLY * shapely.area(judged)).any():
        return [polygon]
    rest = polygon_parts([polygon.difference(shapely.union_all(judged))])[0]
    # Two outlines of one area differ by slivers. Keep what has some body, without the slivers that trail from it.
    bodies = shapely.buffer(shapely.buffer(rest, -SAME_INK), 2 * SAME_INK)
    return list(polygon_parts(shapely.intersection(rest, bodies))[0])
