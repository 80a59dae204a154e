"""Let one KD-tree serve many groups of points."""

import numpy as np

_APART = 1e9  # farther than any search reaches


def set_apart(points: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Give (N, K) points a further coordinate, by which those of different (N,) `groups` are never neighbors."""
    return np.column_stack([points, groups * _APART])
