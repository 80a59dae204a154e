"""Follow lines through other editions, stretch by stretch."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import shapely
from scipy.spatial import KDTree

from mapkit.change.editions import Edition
from mapkit.features.selection import line_parts
from mapkit.grouping import set_apart

ABSENT, PRESENT, UNKNOWN = 0, 1, 2
_STEPS = 3  # to a tolerance
_TURN = 0.8  # the cosine of the most by which two drawings of a line differ in direction
_LAPSE = 2  # tolerances; a shorter break in a match is the draftsman's doing


@dataclass(frozen=True)
class Steps:
    """An edition's lines in short straight steps: their (N, 2, 2) `ends`, and each one's `line` and `row`."""

    ends: np.ndarray
    line: np.ndarray
    row: np.ndarray
    edition: Edition
    tolerance: float

    @classmethod
    def of(cls, edition: Edition, tolerance: float) -> "Steps":
        """Cut an edition's lines."""
        lines, row = line_parts(edition.shapes)
        points, line = shapely.get_coordinates(shapely.segmentize(lines, tolerance / _STEPS), return_index=True)
        step = np.flatnonzero((line[1:] == line[:-1]) & np.diff(points, axis=0).any(axis=1))
        return cls(np.stack([points[step], points[step + 1]], axis=1), line[step], row[line[step]], edition, tolerance)

    @cached_property
    def lengths(self) -> np.ndarray:
        """The length of each step."""
        return np.hypot(*(self.ends[:, 1] - self.ends[:, 0]).T)

    def seen_in(self, other: "Steps") -> tuple[np.ndarray, np.ndarray]:
        """Tell of each step whether another edition has it, lacks it, or does not cover it; and its row there."""
        names = pd.Index(np.unique(np.r_[self.edition.classes, other.edition.classes]))
        distances, nearest = KDTree(other._places(names)).query(
            self._places(names), distance_upper_bound=1.1 * self.tolerance
        )
        state = np.where(np.isfinite(distances), PRESENT, ABSENT)
        for lapse in (ABSENT, PRESENT):
            run = self.runs(state)
            short = np.bincount(run, self.lengths)[run] < _LAPSE * self.tolerance
            # A short line is matched as a whole. Only beside a longer run of its own line is a run a lapse.
            longest = pd.Series(np.bincount(run, self.lengths)[run]).groupby(self.line).transform("max").to_numpy()
            state[short & (state == lapse) & (np.bincount(run, self.lengths)[run] < longest)] = PRESENT - lapse
        ground = other.edition.ground
        shapely.prepare(ground)
        state[(state == ABSENT) & ~shapely.intersects_xy(ground, *self.ends.mean(axis=1).T)] = UNKNOWN
        return state, np.r_[other.row, -1][nearest]

    def runs(self, *values: np.ndarray) -> np.ndarray:
        """Number the runs of steps along which the line and all the values stay the same."""
        return np.cumsum(np.diff(np.column_stack([self.line, *values]), axis=0, prepend=-1).any(axis=1)) - 1

    def joined(self, run: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Make a LineString of each run. Also returns each one's first step."""
        first = np.flatnonzero(np.diff(run, prepend=-1))
        if not len(first):
            return np.empty(0, object), first
        points = np.insert(self.ends[:, 1], first, self.ends[first, 0], axis=0)
        owner = np.insert(run, first, run[first])
        return shapely.simplify(
            shapely.linestrings(points, indices=owner), self.tolerance * 1e-6, preserve_topology=False
        ), first

    def _places(self, names: pd.Index) -> np.ndarray:
        """Place each step by its middle, its direction and its class, so that a line that only crosses is far away."""
        # The direction is that of a stretch a tolerance long, which a wiggle does not turn.
        traveled, middles = np.cumsum(self.lengths) + self.line * 10 * self.tolerance, self.ends.mean(axis=1)
        behind = np.searchsorted(traveled, traveled - self.tolerance)
        ahead = np.searchsorted(traveled, traveled + self.tolerance, "right") - 1
        doubled = np.exp(2j * np.angle((self.ends[ahead, 1] - self.ends[behind, 0]) @ (1, 1j))) * self.tolerance * _TURN
        classes = names.get_indexer(self.edition.classes[self.row])
        return set_apart(np.column_stack([middles, doubled.real, doubled.imag]), classes)
