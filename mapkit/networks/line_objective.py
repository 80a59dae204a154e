"""What the objectives of all line networks share: how they are judged on held-out windows."""

import abc
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from mapkit.networks.line_batch import LineBatch

MATCH = 5.0  # pixels within which a found point is on a true line
_COVER = 8.0  # and within which it covers a true point; found points may be twice this apart
_THRESHOLDS = np.linspace(0.2, 0.9, 15)
_RECALL_WEIGHT = 0.65  # a false line is quicker to delete than a missed one is to trace


class LineObjective(nn.Module, abc.ABC):
    """Called with a batch and the progress of training, it returns the loss."""

    @abc.abstractmethod
    def detect(self, batch: LineBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return (N, 2) points along the lines that the network finds, with their layers and strengths."""

    def evaluate(self, batches: Sequence[LineBatch]) -> tuple[float, float]:
        """Score the network on held-out windows. Returns the score and the best threshold.

        The score is a geometric mean of precision and recall. Missing labels scale it by a
        constant, so unlike F1 it peaks at the same threshold however many are missing.
        """
        right, found, covered, true = np.sum([self._count(batch) for batch in batches], axis=0)
        precision, recall = right / np.maximum(found, 1), covered / np.maximum(true, 1)
        scores = precision ** (1 - _RECALL_WEIGHT) * recall**_RECALL_WEIGHT
        # The curve is flat and noisy near its top, so take the middle of that plateau.
        return float(scores.max()), float(_THRESHOLDS[scores >= 0.98 * scores.max()].mean())

    def tensor(self, array: np.ndarray) -> Tensor:
        """Put an array on the network's device."""
        return torch.from_numpy(array).to(next(self.parameters()).device)

    def _count(self, batch: LineBatch) -> np.ndarray:
        """At each threshold: right points, points found, true points covered, true points."""
        points, layer, strength = self.detect(batch)
        found = (strength * batch.is_known(points, layer))[:, None] >= _THRESHOLDS
        right = found & (batch.lines.match(points, layer, MATCH) >= 0)[:, None]
        true = batch.is_known(batch.lines.points, batch.lines.layer)
        best = np.zeros(len(true))
        for own in np.unique(layer):
            here, wanted = layer == own, true & (batch.lines.layer == own)
            close = np.linalg.norm(batch.lines.points[wanted, None] - points[here], axis=2) < _COVER
            best[wanted] = (close * strength[here]).max(axis=1)
        covered = best[:, None] >= _THRESHOLDS
        return np.stack([right.sum(0), found.sum(0), covered.sum(0), np.full(len(_THRESHOLDS), true.sum())])
