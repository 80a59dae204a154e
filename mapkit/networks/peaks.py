"""Nodes at the local maxima of a center-line heat map, and their nearest neighbors."""

from dataclasses import dataclass

import numba
import numpy as np
from scipy.spatial import KDTree

from mapkit.grouping import set_apart

HEAT_STRIDE = 2


@dataclass(frozen=True)
class Peaks:
    """Candidate nodes, padded to Q a window: (B, Q, 2) `points` in pixels, (B, Q) `classes` and `real`."""

    points: np.ndarray
    classes: np.ndarray
    real: np.ndarray

    def flattened(self, class_count: int) -> tuple[np.ndarray, np.ndarray]:
        """All (B Q, 2) points, each with its layer: ``window * class_count + class``."""
        layer = self.classes + class_count * np.arange(len(self.classes))[:, None]
        return self.points.reshape(-1, 2), layer.ravel()

    def neighbors(self, count: int, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """List each node, then its `count` nearest of the same class, numbered across the batch.

        Returns (B, Q, count + 1) numbers, and which of them stand for a node within `reach`.
        """
        group = self.classes + (self.classes.max() + 1) * np.arange(len(self.real))[:, None]
        own = np.arange(self.real.size).reshape(self.real.shape)
        group = np.where(self.real, group, -1 - own)
        placed = set_apart(self.points.reshape(-1, 2), group.ravel())
        distances, index = KDTree(placed).query(placed, count + 1, distance_upper_bound=reach)
        found = np.isfinite(distances).reshape(*own.shape, -1)
        return np.where(found, index.reshape(found.shape), own[..., None]), found


def find_peaks(heat: np.ndarray, floor: float, spacing: float, most: int | None = None) -> Peaks:
    """Pick nodes along the ridges of (B, C, H, W) heat, the hottest first, at least `spacing` pixels apart."""
    windows = []
    for maps in heat:
        found = [_ridge_points(np.ascontiguousarray(one), floor, spacing / HEAT_STRIDE) for one in maps]
        classes = np.repeat(np.arange(len(found)), [len(points) for points in found])
        points = np.vstack(found)
        hottest = np.argsort(-points[:, 2], kind="stable")[:most]
        windows.append((points[hottest, :2] * HEAT_STRIDE, classes[hottest]))
    shape = len(heat), max(1, *(len(classes) for _, classes in windows))
    peaks = Peaks(np.zeros((*shape, 2), np.float32), np.zeros(shape, np.int64), np.zeros(shape, bool))
    for window, (points, classes) in enumerate(windows):
        filled = window, slice(len(classes))
        peaks.points[filled], peaks.classes[filled], peaks.real[filled] = points, classes, True
    return peaks


@numba.njit(cache=True, nogil=True)
def _ridge_points(heat: np.ndarray, floor: float, radius: float) -> np.ndarray:
    """Return (N, 3) x, y and heat."""
    height, width = heat.shape

    def at(row: int, column: int) -> float:
        return heat[min(max(row, 0), height - 1), min(max(column, 0), width - 1)]

    warm = np.flatnonzero(heat > floor)
    taken = np.zeros(heat.shape, np.bool_)
    points, count, span = np.empty((len(warm), 3), np.float32), 0, int(radius)
    for cell in warm[np.argsort(-heat.ravel()[warm], kind="mergesort")]:
        row, column = divmod(cell, width)
        if taken[row, column]:
            continue
        here, crests = heat[row, column], 0
        for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
            crests += here >= max(at(row + down, column + right), at(row - down, column - right))
        if crests < 2:  # a flank, not the ridge
            continue
        total = x = y = 0.0
        for down in range(-1, 2):
            for right in range(-1, 2):
                mass = at(row + down, column + right) ** 2
                total, x, y = total + mass, x + mass * right, y + mass * down
        points[count] = column + 0.5 + x / total, row + 0.5 + y / total, np.float64(here)
        count += 1
        for other_row in range(max(row - span, 0), min(row + span + 1, height)):
            for other_column in range(max(column - span, 0), min(column + span + 1, width)):
                if (other_row - row) ** 2 + (other_column - column) ** 2 <= radius**2:
                    taken[other_row, other_column] = True
    return points[:count]
