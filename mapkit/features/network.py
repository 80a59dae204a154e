"""Lines as a graph of points and straight edges."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
import shapely
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree


@dataclass(frozen=True)
class Chains:
    """Runs of edges between junctions. Chain k visits ``nodes[starts[k]:starts[k + 1]]``.

    ``edges[i]`` leads from ``nodes[i]`` to the next node of its chain, and is -1 at a chain's end.
    """

    nodes: np.ndarray
    edges: np.ndarray
    starts: np.ndarray

    def __len__(self) -> int:
        return len(self.starts) - 1

    @cached_property
    def index(self) -> np.ndarray:
        """The chain of each entry of `nodes`."""
        return np.repeat(np.arange(len(self)), np.diff(self.starts))

    @property
    def ends(self) -> np.ndarray:
        """The (chains, 2) first and last nodes."""
        return np.column_stack([self.nodes[self.starts[:-1]], self.nodes[self.starts[1:] - 1]])

    @property
    def first_edges(self) -> np.ndarray:
        """The edge that each chain starts with."""
        return self.edges[self.starts[:-1]]

    @cached_property
    def of_edge(self) -> np.ndarray:
        """The chain of each edge."""
        real = self.edges >= 0
        chain = np.empty(real.sum(), int)
        chain[self.edges[real]] = self.index[real]
        return chain

    def total(self, per_edge: np.ndarray) -> np.ndarray:
        """Sum a value of the edges over each chain."""
        return np.bincount(self.of_edge, per_edge, minlength=len(self))

    def lines(self, points: np.ndarray) -> np.ndarray:
        """Draw the chains through the given node positions, as LineStrings."""
        return shapely.linestrings(points[self.nodes], indices=self.index) if len(self) else np.empty(0, object)


@dataclass(frozen=True)
class Network:
    """(N, 2) `points`, (E, 2) `edges` between them, and for each edge the `source` line that it belongs to."""

    points: np.ndarray
    edges: np.ndarray
    source: np.ndarray

    @classmethod
    def from_lines(cls, lines: np.ndarray, tolerance: float = 1e-6) -> "Network":
        """Join LineStrings where they share a vertex, or where one ends within `tolerance` of another.

        Lines that merely cross, as at a bridge, stay apart.
        """
        if not len(lines):
            return cls(np.empty((0, 2)), np.empty((0, 2), int), np.empty(0, int))
        points, line = _with_touching_ends(lines, tolerance)
        is_end = np.r_[True, line[1:] != line[:-1]] | np.r_[line[1:] != line[:-1], True]
        pairs = KDTree(points).query_pairs(tolerance, output_type="ndarray")
        identical = (points[pairs[:, 0]] == points[pairs[:, 1]]).all(axis=1)
        node = group_linked(len(points), pairs[identical | is_end[pairs].any(axis=1)])
        keep = (line[1:] == line[:-1]) & (node[1:] != node[:-1])
        _, first = np.unique(node, return_index=True)
        return cls(points[first], np.column_stack([node[:-1], node[1:]])[keep], line[1:][keep])

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length of each edge."""
        return np.hypot(*(self.points[self.edges[:, 1]] - self.points[self.edges[:, 0]]).T)

    @cached_property
    def degrees(self) -> np.ndarray:
        """The number of edges at each point."""
        return np.bincount(self.edges.ravel(), minlength=len(self.points))

    def at_points(self, per_edge: np.ndarray) -> np.ndarray:
        """Sum a value of the edges at each of the points that they meet."""
        return np.bincount(self.edges.ravel(), per_edge.repeat(2), len(self.points))

    def subset(self, keep: np.ndarray) -> "Network":
        """Keep some edges, and every point."""
        return Network(self.points, self.edges[keep], self.source[keep])

    def without_repeats(self) -> "Network":
        """Keep one of each set of edges between the same two points."""
        _, first = np.unique(np.sort(self.edges, axis=1), axis=0, return_index=True)
        return self.subset(np.sort(first))

    def chains(self, by: np.ndarray | None = None) -> Chains:
        """Split at junctions and ends, and also wherever the edges' value in `by` changes.

        A chain runs the way that its first-listed edge does.
        """
        kinds = np.zeros(len(self.edges), int) if by is None else by
        half_edges = np.argsort(self.edges.ravel(), kind="stable")
        offsets = np.r_[0, np.cumsum(self.degrees)]
        return Chains(*_walk(self.edges.ravel().astype(np.int64), half_edges, offsets, kinds.astype(np.int64)))

    def resampled(self, spacing: float) -> "Network":
        """Put points evenly, at most `spacing` apart, between the junctions and ends of the source lines."""
        chains = self.chains(by=self.source)
        if not len(chains):
            return Network(self.points[:0], self.edges, self.source)
        kept, ends = np.unique(chains.ends, return_inverse=True)
        ends = ends.reshape(-1, 2)
        lengths = chains.total(self.lengths)
        steps = np.maximum(np.ceil(lengths / spacing).astype(int), np.where(ends[:, 0] == ends[:, 1], 3, 1))
        chain = np.repeat(np.arange(len(chains)), steps)
        step = np.arange(len(chain)) - (np.cumsum(steps) - steps)[chain]

        traveled = np.r_[0, np.cumsum(np.where(chains.edges >= 0, self.lengths[chains.edges], 1.0))[:-1]]
        wanted = (traveled[chains.starts[chain]] + step * (lengths / steps)[chain])[step > 0]
        inner = np.column_stack([np.interp(wanted, traveled, axis) for axis in self.points[chains.nodes].T])
        tails = np.where(step > 0, len(kept) + np.cumsum(step > 0) - 1, ends[chain, 0])
        heads = np.where(step == steps[chain] - 1, ends[chain, 1], np.roll(tails, -1))
        points = np.vstack([self.points[kept], inner])
        return Network(points, np.column_stack([tails, heads]), self.source[chains.first_edges][chain])


def group_linked(count: int, pairs: np.ndarray) -> np.ndarray:
    """Number the groups that (E, 2) `pairs` link `count` items into."""
    links = sparse.coo_array((np.ones(len(pairs), bool), tuple(pairs.T)), shape=(count, count))
    return connected_components(links, directed=False)[1].astype(np.int64)


def _with_touching_ends(lines: np.ndarray, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """List the vertices and their lines, with a new one wherever a line's end touches the middle of a segment."""
    points, line = shapely.get_coordinates(lines, return_index=True)
    inside = np.flatnonzero(line[1:] == line[:-1])
    segments = shapely.linestrings(np.stack([points[inside], points[inside + 1]], axis=1))
    breaks = np.flatnonzero(line[1:] != line[:-1])
    ends = np.unique(points[np.r_[0, breaks, breaks + 1, -1]], axis=0)
    end, segment = shapely.STRtree(segments).query(shapely.points(ends), "dwithin", tolerance)
    gaps = [np.hypot(*(ends[end] - points[inside[segment] + side]).T) for side in (0, 1)]
    middle = np.minimum(*gaps) > tolerance
    order = np.lexsort((gaps[0][middle], segment[middle]))
    before = inside[segment[middle][order]] + 1
    return np.insert(points, before, ends[end[middle][order]], axis=0), np.insert(line, before, line[before])


@numba.njit(cache=True, nogil=True)
def _walk(
    node_at: np.ndarray, half_edges: np.ndarray, offsets: np.ndarray, kinds: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Half-edge 2e is the start of edge e and 2e + 1 its end; `half_edges` lists them node by node."""
    onward = np.full(len(node_at), -1)  # the other half-edge at a node that a chain passes through
    for node in range(len(offsets) - 1):
        if offsets[node + 1] - offsets[node] == 2:
            one, other = half_edges[offsets[node]], half_edges[offsets[node] + 1]
            if kinds[one // 2] == kinds[other // 2]:
                onward[one], onward[other] = other, one

    nodes, edges = np.empty(len(node_at), np.int64), np.empty(len(node_at), np.int64)
    starts, used, filled = [0], np.zeros(len(kinds), np.bool_), 0
    for seed in range(len(kinds)):
        if used[seed]:
            continue
        half = 2 * seed
        while onward[half] >= 0:  # back up to the chain's start, or once around a ring
            half = onward[half] ^ 1
            if half == 2 * seed:
                break
        last = half
        while half >= 0 and not used[half // 2]:
            used[half // 2] = True
            nodes[filled], edges[filled] = node_at[half], half // 2
            filled, last, half = filled + 1, half ^ 1, onward[half ^ 1]
        nodes[filled], edges[filled] = node_at[last], -1
        filled += 1
        starts.append(filled)
    return nodes[:filled], edges[:filled], np.array(starts)
