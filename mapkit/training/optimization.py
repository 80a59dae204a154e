"""The optimizers and the schedule of the learning rate."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import nn

from mapkit.training.muon import ConvMuon

_WARM_UP = 0.02  # of the budget
_CHECKS = (0.4, 0.6, 0.8, 0.9)
_EPOCHS = 100
_PLATEAU_FACTOR = 0.1


@dataclass(frozen=True)
class Optimization:
    """AdamW; or with `muon`, Muon for the inner convolutions; or `adamax`.

    The rate warms up briefly and then falls linearly to 0. With a `patience` it stays level
    instead, and drops tenfold whenever that many epochs bring no better held-out score. An epoch
    is a hundredth of the budget.
    """

    learning_rate: float
    weight_decay: float
    clip: float = 1.0
    muon: bool = False
    adamax: bool = False
    patience: int = 0

    def checks(self) -> list[float]:
        """The shares of the budget at which to validate, besides the end."""
        return (np.arange(1, _EPOCHS) / _EPOCHS).tolist() if self.patience else list(_CHECKS)

    def rate(self, progress: float, scores: list[float]) -> float:
        """The learning rate at `progress` from 0 to 1, after these held-out scores."""
        if not self.patience:
            return self.learning_rate * min(0.1 + progress / _WARM_UP, 1 - progress)
        rate, record, waited = self.learning_rate, -np.inf, 0
        for score in scores:
            record, waited = (score, 0) if score > record else (record, waited + 1)
            if waited > self.patience:
                rate, waited = rate * _PLATEAU_FACTOR, 0
        return rate

    def optimizers(self, parameters: list[nn.Parameter]) -> list[torch.optim.Optimizer]:
        """Share the parameters out. Biases and norms do not decay."""
        if self.adamax:
            return [torch.optim.Adamax(parameters, weight_decay=self.weight_decay)]
        # Narrow convolutions, such as the first, learn better with AdamW.
        kernels = [p for p in parameters if self.muon and p.ndim == 4 and min(p.shape[:2]) >= 16]
        rest = [p for p in parameters if not any(p is kernel for kernel in kernels)]
        groups = [
            {"params": [p for p in rest if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        return [adam, ConvMuon(kernels, self.weight_decay)] if kernels else [adam]
