"""APLS, the average path length similarity of Van Etten, Lindenbaum and Bacastow (2018)."""

from dataclasses import dataclass
from typing import Literal

import geopandas as gpd
import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import dijkstra

from mapkit.errors import ArgumentError
from mapkit.features.network import Network
from mapkit.metrics.inputs import check_positive, comparable_lines

# In a large network, paths start from a fixed random sample of the control points.
_STARTS, _MOST_PATHS = (50, 2000), 10_000_000
_STARTS_AT_ONCE = 100


def apls(
    found: gpd.GeoDataFrame,
    truth: gpd.GeoDataFrame,
    snap: float = 5,
    spacing: float = 50,
    mean: Literal["harmonic", "arithmetic"] = "harmonic",
) -> float:
    """Score from 0 to 1 how alike the shortest paths through two networks are.

    Control points stand at the junctions and ends of one network and at most `spacing` apart
    between them, and each is matched to the other network within `snap`. The two directions are
    combined by their harmonic mean, as in SpaceNet, or their arithmetic one, as in Duan (2023).
    Two empty networks score 1.
    """
    check_positive(snap=snap, spacing=spacing)
    if mean not in ("harmonic", "arithmetic"):
        raise ArgumentError(f"mean must be 'harmonic' or 'arithmetic', not {mean!r}.")
    return path_similarity(*comparable_lines(found, truth), snap, spacing, mean)


def path_similarity(
    found_lines: np.ndarray, true_lines: np.ndarray, snap: float, spacing: float, mean: str = "harmonic"
) -> float:
    """`apls` for LineStrings in the same units."""
    if not len(found_lines) or not len(true_lines):
        return float(len(found_lines) == len(true_lines))
    first, second = _Routes.of(found_lines), _Routes.of(true_lines)
    onto_found, onto_truth = _one_way(second, first, snap, spacing), _one_way(first, second, snap, spacing)
    if mean == "arithmetic":
        return (onto_found + onto_truth) / 2
    return 2 * onto_found * onto_truth / (onto_found + onto_truth or 1)


@dataclass(frozen=True)
class _Routes:
    """Junction-to-junction lines, with the numbers of their two ends."""

    lines: np.ndarray
    ends: np.ndarray

    @classmethod
    def of(cls, lines: np.ndarray) -> "_Routes":
        network = Network.from_lines(lines).without_repeats()
        chains = network.chains()
        return cls(chains.lines(network.points), np.unique(chains.ends, return_inverse=True)[1].reshape(-1, 2))

    def control_points(self, spacing: float) -> tuple[np.ndarray, np.ndarray]:
        """Return each control point's line and its distance along that line."""
        lengths = shapely.length(self.lines)
        inner = np.where(lengths < 0.75 * spacing, 0, np.maximum(np.ceil(lengths / spacing) - 1, 1)).astype(int)
        line = np.repeat(np.arange(len(lengths)), inner)
        number = np.arange(len(line)) - (np.cumsum(inner) - inner)[line] + 1
        end_line, side = np.divmod(np.unique(self.ends, return_index=True)[1], 2)
        return np.r_[end_line, line], np.r_[side * lengths[end_line], number * (lengths / (inner + 1))[line]]

    def graph_with(self, line: np.ndarray, along: np.ndarray) -> sparse.csr_array:
        """Build a graph whose first nodes are the given stops and whose last are the junctions."""
        count, every = len(line), np.arange(len(self.lines))
        node = np.r_[self.ends[:, 0] + count, np.arange(count), self.ends[:, 1] + count]
        line = np.r_[every, line, every]
        along = np.r_[np.zeros(len(every)), along, shapely.length(self.lines)]
        order = np.lexsort((along, line))
        same = line[order][1:] == line[order][:-1]
        pairs = np.sort(np.column_stack([node[order][:-1], node[order][1:]])[same], axis=1)
        lengths = np.maximum(np.diff(along[order])[same], 1e-12)
        # A sparse matrix would add up parallel edges; a path takes the shortest.
        by_length = np.argsort(lengths)
        pairs, shortest = np.unique(pairs[by_length], axis=0, return_index=True)
        return sparse.csr_array((lengths[by_length][shortest], tuple(pairs.T)), shape=(node.max() + 1,) * 2)


def _one_way(own: _Routes, other: _Routes, snap: float, spacing: float) -> float:
    line, along = own.control_points(spacing)
    points = shapely.line_interpolate_point(own.lines[line], along)
    (_, nearest), gaps = shapely.STRtree(other.lines).query_nearest(points, return_distance=True, all_matches=False)
    matched = gaps <= snap
    graphs = (
        own.graph_with(line, along),
        other.graph_with(nearest, shapely.line_locate_point(other.lines[nearest], points)),
    )

    count = len(points)
    starts = np.random.default_rng(0).permutation(count)[: np.clip(_MOST_PATHS // count, *_STARTS)]
    similarity, paths = 0.0, 0
    for batch in np.array_split(starts, -(-len(starts) // _STARTS_AT_ONCE)):
        wanted, got = (dijkstra(graph, directed=False, indices=batch)[:, :count] for graph in graphs)
        exists = np.isfinite(wanted) & (wanted > 1e-3)
        scored = exists & matched & matched[batch, None]
        similarity += np.maximum(1 - np.abs(wanted[scored] - got[scored]) / wanted[scored], 0).sum()
        paths += exists.sum()
    return float(similarity / paths) if paths else 0.0
