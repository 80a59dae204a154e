"""Join lines across the seams between sheets. Everything is in meters."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from mapkit.features.network import group_linked
from mapkit.features.selection import clipped, ends_of, line_parts
from mapkit.grouping import set_apart


def join_lines(
    shapes: np.ndarray, sheet: np.ndarray, classes: np.ndarray, grounds: np.ndarray, tolerance: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the joined lines, the row that most of each came from, and whether each stops at a sheet's edge."""
    own = _shares(grounds, tolerance)
    cut = shapes.copy()
    for number, rows in enumerate(
        np.split(np.argsort(sheet, kind="stable"), np.cumsum(np.bincount(sheet, minlength=len(own)))[:-1])
    ):
        # Only what another sheet owns is cut off: a line that was drawn past the edge stays whole.
        others = own[np.setdiff1d(shapely.STRtree(own).query(grounds[number]), number)]
        cut[rows] = clipped(
            shapes[rows],
            shapely.box(*shapely.total_bounds([grounds[number], *shapes[rows]])).buffer(1) - shapely.union_all(others),
        )
    lines, row = line_parts(cut)
    ends = ends_of(lines).ravel()
    tips, of_end = shapely.get_coordinates(ends), row.repeat(2)
    rims = shapely.boundary(own)
    shapely.prepare(rims)
    _, node, meeting = np.unique(
        np.column_stack([tips, sheet[of_end], classes[of_end]]), axis=0, return_inverse=True, return_counts=True
    )
    open_ended = np.flatnonzero(
        (meeting[node.ravel()] == 1) & shapely.dwithin(rims[sheet[of_end]], ends, tolerance / 2)
    )

    pairs = open_ended[_paired(tips[open_ended], sheet[of_end[open_ended]], classes[of_end[open_ended]], tolerance)]
    lengths, at_edge = shapely.length(lines), np.zeros(len(lines), bool)
    at_edge[np.setdiff1d(open_ended, pairs) // 2] = True
    group = group_linked(len(lines), pairs // 2)
    by_length = np.lexsort((-lengths, group))
    leaders = by_length[np.diff(group[by_length], prepend=-1) != 0]
    members: dict[int, list] = {}
    for pair in pairs:
        members.setdefault(group[pair[0] // 2], []).append(pair)
    joined = lines[leaders]
    for number, links in members.items():
        pieces = [*lines[np.unique(np.array(links) // 2)], *shapely.linestrings(tips[np.array(links)])]
        joined[number] = _running_like(shapely.line_merge(shapely.multilinestrings(pieces)), lines[leaders[number]])
    # A line along a seam wanders over it and back, and leaves scraps.
    scrap = (shapely.length(joined) < tolerance) & (
        shapely.length(joined) < shapely.length(shapes[row[leaders]]) - 1e-6
    )
    stops = np.bincount(group, at_edge) > 0
    keep = ~(scrap & (np.bincount(group[np.setdiff1d(open_ended, pairs) // 2], minlength=len(joined)) > 1))
    return joined[keep], row[leaders][keep], stops[keep]


def _shares(grounds: np.ndarray, margin: float) -> np.ndarray:
    """Share overlapping ground out. The earlier sheet gets it, but for its rim, where it is the less reliable."""
    cores, tree, shares = shapely.buffer(grounds, -margin, join_style="mitre"), shapely.STRtree(grounds), []
    for number, ground in enumerate(grounds):
        near = tree.query(ground)
        earlier, later = near[near < number], near[near > number]
        rim = ground - cores[number] - shapely.union_all([*grounds[earlier], *cores[later]])
        shares.append((cores[number] - shapely.union_all(cores[earlier])).union(rim).buffer(0))
    return np.array(shares, object)


def _paired(tips: np.ndarray, sheet: np.ndarray, classes: np.ndarray, tolerance: float) -> np.ndarray:
    """Pair ends of one class on different sheets, the nearest first."""
    near = KDTree(set_apart(tips, classes)).query_pairs(tolerance, output_type="ndarray")
    near = near[sheet[near[:, 0]] != sheet[near[:, 1]]]
    free, pairs = np.ones(len(tips), bool), []
    for pair in near[np.argsort(np.hypot(*(tips[near[:, 0]] - tips[near[:, 1]]).T))]:
        if free[pair].all():
            free[pair] = False
            pairs.append(pair)
    return np.array(pairs, int).reshape(-1, 2)


def _running_like(line: shapely.Geometry, part: shapely.LineString) -> shapely.Geometry:
    start, stop = line.project(part.interpolate([0.4, 0.6], normalized=True))
    return line if start < stop else line.reverse()
