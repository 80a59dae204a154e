"""A batch of windows with their true lines, and the questions that losses ask of it."""

from dataclasses import dataclass
from functools import cached_property

import numba
import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import dijkstra
from scipy.spatial import KDTree

from mapkit.grouping import set_apart
from mapkit.networks.objective import UNKNOWN


@dataclass(frozen=True)
class Graphs:
    """The graphs of a whole batch as one. A `layer` is ``window * classes + class``."""

    points: np.ndarray  # (M, 2) pixels
    layer: np.ndarray  # (M,)
    edges: np.ndarray  # (E, 2)

    def match(self, points: np.ndarray, layer: np.ndarray, within: float) -> np.ndarray:
        """Find the nearest point to each of (N, 2) `points` in its layer, or -1."""
        distances, index = self._tree.query(set_apart(points, layer), distance_upper_bound=within)
        return np.where(np.isfinite(distances), index, -1)

    def path_lengths(self, pairs: np.ndarray, limit: float, hops: bool = False) -> np.ndarray:
        """Measure between (E, 2) points, in pixels or hops: infinite past `limit`, or for a point -1."""
        lengths = np.full(len(pairs), np.inf)
        matched = (pairs >= 0).all(axis=1)
        if matched.any():
            starts, row = np.unique(pairs[matched, 0], return_inverse=True)
            steps = np.linalg.norm(np.diff(self.points[self.edges], axis=1)[:, 0], axis=1) + 1e-6
            graph = sparse.csr_array((steps, tuple(self.edges.T)), shape=(len(self.points),) * 2)
            table = dijkstra(graph, directed=False, indices=starts, limit=limit, unweighted=hops)
            lengths[matched] = table[row, pairs[matched, 1]]
        return lengths

    @cached_property
    def _tree(self) -> KDTree:
        return KDTree(set_apart(self.points, self.layer), balanced_tree=False)


@dataclass(frozen=True)
class LineBatch:
    """B square windows."""

    images: np.ndarray  # (B, H, W, 3) uint8
    trust: np.ndarray  # (B, classes, H / 2, W / 2): what the lack of a label means at each cell
    lines: Graphs  # points a few pixels apart, reaching past the windows
    nodes: Graphs | None = None  # the sparser graph inside the windows that node tokens are matched to

    def distances(self, limit: float) -> np.ndarray:
        """Each cell's distance to the nearest line of each class, up to `limit`, shaped like `trust`."""
        distances, lines = np.full(self.trust.shape, limit, np.float32), self.lines
        layers = distances.reshape(-1, *distances.shape[2:])
        _draw_distances(layers, lines.points[lines.edges], lines.layer[lines.edges[:, 0]], limit)
        return distances

    def cells(self, points: np.ndarray, layer: np.ndarray) -> np.ndarray:
        """Index a flattened array shaped like `trust` at (N, 2) points."""
        side = self.trust.shape[-1]
        column, row = np.clip(points // 2, 0, side - 1).astype(int).T
        return (layer * side + row) * side + column

    def is_known(self, points: np.ndarray, layer: np.ndarray) -> np.ndarray:
        """Tell which points lie in their window, on ground that training may look at."""
        inside = ((points >= 0) & (points <= self.images.shape[1])).all(axis=1)
        return inside & (self.trust.ravel()[self.cells(points, layer)] != UNKNOWN)


@numba.njit(cache=True, nogil=True)
def _draw_distances(layers: np.ndarray, segments: np.ndarray, layer: np.ndarray, limit: float) -> None:
    _, height, width = layers.shape
    for index in range(len(segments)):
        (x0, y0), (x1, y1) = segments[index, 0], segments[index, 1]
        dx, dy = x1 - x0, y1 - y0
        rows = range(max(int(min(y0, y1) - limit) // 2, 0), min(int(max(y0, y1) + limit) // 2 + 1, height))
        columns = range(max(int(min(x0, x1) - limit) // 2, 0), min(int(max(x0, x1) + limit) // 2 + 1, width))
        for row in rows:
            for column in columns:
                x, y = 2 * column + 1 - x0, 2 * row + 1 - y0
                along = min(max((x * dx + y * dy) / (dx * dx + dy * dy + 1e-9), 0), 1)
                distance = np.sqrt((x - along * dx) ** 2 + (y - along * dy) ** 2)
                layers[layer[index], row, column] = min(layers[layer[index], row, column], distance)
