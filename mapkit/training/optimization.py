"""The optimizers and the schedule of the learning rate."""

from dataclasses import dataclass

import torch
from torch import nn

from mapkit.training.muon import ConvMuon

_WARM_UP = 0.02  # of the budget


@dataclass(frozen=True)
class Optimization:
    """AdamW, or with `muon` Muon for the inner convolutions. The rate warms up briefly, then falls linearly to 0."""

    learning_rate: float
    weight_decay: float
    clip: float = 1.0
    muon: bool = False

    def rate(self, progress: float) -> float:
        """The learning rate at `progress` from 0 to 1."""
        return self.learning_rate * min(0.1 + progress / _WARM_UP, 1 - progress)

    def optimizers(self, parameters: list[nn.Parameter]) -> list[torch.optim.Optimizer]:
        """Share the parameters out. Biases and norms do not decay."""
        # The first and last convolutions, which are narrow, learn better with AdamW.
        kernels = [p for p in parameters if self.muon and p.ndim == 4 and min(p.shape[:2]) >= 16]
        rest = [p for p in parameters if not any(p is kernel for kernel in kernels)]
        groups = [
            {"params": [p for p in rest if p.ndim > 1], "weight_decay": self.weight_decay},
            {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0.0},
        ]
        adam = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
        return [adam, ConvMuon(kernels, self.weight_decay)] if kernels else [adam]
