"""Scored edges between candidate nodes, and how those of many windows or blocks become one graph."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from mapkit.grouping import set_apart


@dataclass(frozen=True)
class Candidates:
    """(N, 2) `points` with their `classes`, and (E, 2) `edges` with their `strength` from 0 to 1."""

    points: np.ndarray
    classes: np.ndarray
    edges: np.ndarray
    strength: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence["Candidates"]) -> "Candidates":
        """Put graphs side by side in one, joining nothing."""
        starts = np.cumsum([0, *(len(part.points) for part in parts)])
        return cls(
            np.vstack([part.points for part in parts]),
            np.concatenate([part.classes for part in parts]),
            np.vstack([part.edges + start for part, start in zip(parts, starts, strict=False)]),
            np.concatenate([part.strength for part in parts]),
        )

    @cached_property
    def placed(self) -> np.ndarray:
        """The points, with a third coordinate that sets the classes far apart."""
        return set_apart(self.points, self.classes)

    def snapped(self, keep: np.ndarray, reach: float) -> "Candidates":
        """Keep some nodes, and move each edge to the kept nodes nearest its ends, if they are within `reach`.

        Edges that fall together get their mean strength.
        """
        distances, nearest = KDTree(self.placed[keep]).query(self.placed, distance_upper_bound=reach)
        edges = np.sort(nearest[self.edges], axis=1)
        whole = np.isfinite(distances[self.edges]).all(axis=1) & (edges[:, 0] != edges[:, 1])
        count = max(len(nearest), 1)
        codes, index, copies = np.unique(edges[whole] @ [count, 1], return_inverse=True, return_counts=True)
        strength = np.bincount(index, self.strength[whole], minlength=len(codes)) / copies
        return Candidates(self.points[keep], self.classes[keep], np.column_stack(np.divmod(codes, count)), strength)


def merge_windows(windows: Sequence[Candidates], merit: np.ndarray, radius: float) -> Candidates:
    """Merge the graphs of overlapping windows in near-linear time: the best node within `radius` stands for all."""
    every = Candidates.stack(windows)
    linked = np.unique(every.edges)
    neighbors = KDTree(every.placed[linked]).query_ball_point(every.placed[linked], radius)
    keep, taken = np.zeros(len(every.points), bool), np.zeros(len(linked), bool)
    for node in np.argsort(-merit[linked], kind="stable"):
        if not taken[node]:
            keep[linked[node]] = taken[neighbors[node]] = True
    return _with_stops(every.snapped(keep, 1.01 * radius))


def _with_stops(graph: Candidates) -> Candidates:
    """Where one window's edge runs over another window's node, offer the two halves as edges too."""
    if not len(graph.edges):
        return graph
    ends = graph.placed[graph.edges]
    _, stop = KDTree(graph.placed).query(ends.mean(axis=1))
    legs = np.linalg.norm(ends - graph.placed[stop, None], axis=2)
    over = (legs.min(axis=1) > 0) & (legs.sum(axis=1) < 1.05 * np.linalg.norm(ends[:, 0] - ends[:, 1], axis=1))
    edges = np.vstack([graph.edges, np.column_stack([graph.edges[over].ravel(), stop[over].repeat(2)])])
    return Candidates(graph.points, graph.classes, edges, np.r_[graph.strength, graph.strength[over].repeat(2)])
