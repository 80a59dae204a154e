"""Scored edges between candidate nodes, and how those of many blocks become one graph."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

_APART = 1e7  # pixels; keeps classes from snapping to each other


@dataclass(frozen=True)
class Candidates:
    """(N, 2) `points` with their `classes`, and (E, 2) `edges` with their `strength` from 0 to 1.

    A block also reports nodes in its halo, which are not `owned`, so that its edges can cross over.
    """

    points: np.ndarray
    classes: np.ndarray
    owned: np.ndarray
    edges: np.ndarray
    strength: np.ndarray


def join_blocks(blocks: Sequence[Candidates], snap: float) -> Candidates:
    """Replace each halo node by the nearest node, within `snap`, that some block owns."""
    points, classes, owned, strength = (
        np.concatenate([getattr(block, name) for block in blocks]) for name in ("points", "classes", "owned", "strength")
    )
    starts = np.cumsum([0, *(len(block.points) for block in blocks)])
    edges = np.vstack([block.edges + start for block, start in zip(blocks, starts, strict=False)])
    placed = np.column_stack([points, classes * _APART])
    distances, nearest = KDTree(placed[owned]).query(placed, distance_upper_bound=snap)
    edges, keep = np.sort(nearest[edges], axis=1), np.isfinite(distances[edges]).all(axis=1)
    keep &= edges[:, 0] != edges[:, 1]
    edges, index, counts = np.unique(edges[keep], axis=0, return_inverse=True, return_counts=True)
    mean_strength = np.bincount(index.ravel(), strength[keep], minlength=len(edges)) / counts
    return Candidates(points[owned], classes[owned], owned[owned], edges, mean_strength)
