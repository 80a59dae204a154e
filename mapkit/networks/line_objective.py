"""What the objectives of all line networks share: how they are judged on held-out windows."""

import abc

import numpy as np

from mapkit.networks.line_batch import LineBatch
from mapkit.networks.objective import THRESHOLDS, Objective

MATCH = 5.0  # pixels within which a found point is on a true line
_COVER = 8.0  # and within which it covers a true point; found points may be twice this apart


class LineObjective(Objective):
    """Counts points along the lines."""

    recall_weight = 0.65  # a false line is quicker to delete than a missed one is to trace

    @abc.abstractmethod
    def detect(self, batch: LineBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return (N, 2) points along the lines that the network finds, with their layers and strengths."""

    def count(self, batch: LineBatch) -> np.ndarray:
        """At each threshold: right points, points found, true points covered, true points."""
        points, layer, strength = self.detect(batch)
        found = (strength * batch.is_known(points, layer))[:, None] >= THRESHOLDS
        right = found & (batch.lines.match(points, layer, MATCH) >= 0)[:, None]
        true = batch.is_known(batch.lines.points, batch.lines.layer)
        best = np.zeros(len(true))
        for own in np.unique(layer):
            here, wanted = layer == own, true & (batch.lines.layer == own)
            close = np.linalg.norm(batch.lines.points[wanted, None] - points[here], axis=2) < _COVER
            best[wanted] = (close * strength[here]).max(axis=1)
        covered = best[:, None] >= THRESHOLDS
        return np.stack([right.sum(0), found.sum(0), covered.sum(0), np.full(len(THRESHOLDS), true.sum())])
