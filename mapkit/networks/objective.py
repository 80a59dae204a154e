"""What all objectives share. Called with a batch and the progress of training, an objective returns the loss."""

import abc
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

UNKNOWN, INCOMPLETE, COMPLETE = 0, 1, 2  # what the lack of a label means at a spot: nothing, little, or background
THRESHOLDS = np.linspace(0.2, 0.9, 15)


class Objective(nn.Module, abc.ABC):
    """A network's loss, and how it is judged on held-out batches. `recall_weight` is recall's share of that score."""

    recall_weight = 0.5

    @abc.abstractmethod
    def count(self, batch: Any) -> np.ndarray:
        """At each of `THRESHOLDS`: how much is right, how much is found, how much truth is covered, and all truth."""

    def evaluate(self, batches: Sequence[Any]) -> tuple[float, float]:
        """Score the network on held-out windows. Returns the score and the best threshold.

        The score is a geometric mean of precision and recall. Missing labels scale it by a
        constant, so unlike F1 it peaks at the same threshold however many are missing.
        """
        right, found, covered, true = np.sum([self.count(batch) for batch in batches], axis=0)
        precision, recall = right / np.maximum(found, 1), covered / np.maximum(true, 1)
        scores = precision ** (1 - self.recall_weight) * recall**self.recall_weight
        return float(scores.max()), self.threshold(scores, recall)

    def threshold(self, scores: np.ndarray, recall: np.ndarray) -> float:
        """Choose among `THRESHOLDS`. The curve is flat and noisy near its top, so take the middle of that plateau."""
        return float(THRESHOLDS[scores >= 0.98 * scores.max()].mean())

    def tensor(self, array: np.ndarray) -> Tensor:
        """Put an array on the network's device."""
        return torch.from_numpy(array).to(next(self.parameters()).device)
