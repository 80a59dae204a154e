"""Put the doubtful features first."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.features.selection import ends_of, is_off_map, is_rejected

_CALIBRATION = 0.3  # networks are overconfident: (1 - confidence) to this power is nearer the chance of an error
_TOUCHING, _NEAR_MISS, _AT_EDGE = 0.5, 15, 4  # pixels


def doubts(features: gpd.GeoDataFrame, area: shapely.Geometry) -> pd.DataFrame:
    """Sort features in pixels by the error that judging each is expected to remove. Gives `doubt` and a `reason`.

    A line counts by its length and a polygon by its breadth, since either takes one key to judge.
    Lines that stop at the edge of `area` are not loose there.
    """
    shapes, off_map = features.geometry.to_numpy(), is_off_map(features)
    confidence = pd.to_numeric(features["confidence"], errors="coerce").to_numpy(float, na_value=0.5).clip(0, 1)
    chance = (np.where(off_map, confidence, 1 - confidence) + 1e-6) ** _CALIBRATION
    size = np.where(shapely.area(shapes) > 0, np.sqrt(shapely.area(shapes)), np.maximum(shapely.length(shapes), 1))
    loose, gaps = np.zeros((len(shapes), 2), bool), np.full((len(shapes), 2), np.inf)
    in_use = (shapely.get_type_id(shapes) == shapely.GeometryType.LINESTRING) & ~off_map & ~is_rejected(features)
    classes = pd.factorize(features["label"])[0]
    for own in (np.flatnonzero(in_use & (classes == number)) for number in np.unique(classes)):
        loose[own], gaps[own] = _loose_ends(shapes[own], area)
    gap = gaps.min(axis=1, initial=np.inf)
    # A gap breaks routes however sure the model is of the lines on both sides.
    doubt = chance * size * (1 + loose.sum(axis=1)) + np.where(np.isfinite(gap), 2 * _NEAR_MISS, 0)
    reason = np.select(
        [np.isfinite(gap), off_map, loose.any(axis=1)],
        ["an end nearly meets another line", "taken to be absent from the sheet", "it has a loose end"],
        "",
    )
    table = pd.DataFrame({"doubt": doubt, "reason": reason}, features.index)
    return table.sort_values("doubt", ascending=False, kind="stable")


def _loose_ends(lines: np.ndarray, area: shapely.Geometry) -> tuple[np.ndarray, np.ndarray]:
    """Tell which of the (N, 2) ends touch no other line, and for those that nearly do, the gap."""
    ends, owner = ends_of(lines).ravel(), np.arange(2 * len(lines)) // 2
    tips = shapely.get_coordinates(ends)
    _, node, meeting = np.unique(tips @ (1, 1j), return_inverse=True, return_counts=True)
    loose = (meeting[node] == 1) & shapely.contains_xy(area.buffer(-_AT_EDGE), *tips.T)
    tip, line = shapely.STRtree(lines).query(ends[loose], "dwithin", _NEAR_MISS)
    tip = np.flatnonzero(loose)[tip]
    tip, line = tip[owner[tip] != line], line[owner[tip] != line]
    distance = shapely.distance(ends[tip], lines[line])
    loose[tip[distance <= _TOUCHING]] = False
    # The line that a short spur springs from is near its tip, and is no near miss.
    missed = loose[tip] & (shapely.distance(ends[tip ^ 1], lines[line]) > _TOUCHING)
    gaps = np.full(len(ends), np.inf)
    np.minimum.at(gaps, tip[missed], distance[missed])
    return loose.reshape(-1, 2), gaps.reshape(-1, 2)
