"""The U-Net of Maxwell and others (2020), and its Dice loss."""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.dense import MaskBatch, MaskObjective
from mapkit.networks.objective import UNKNOWN

_LEAK = 0.3  # Keras's default, as are the batch norm's settings


@dataclass(frozen=True)
class UNetSettings:
    """The `filters` of each level; and how chips are chosen for training, and `trim`med for prediction."""

    filters: tuple[int, ...] = (64, 128, 256, 512, 1024)
    absence_chips: int = 150
    trim: int = 20


class UNet(nn.Module):
    """Takes (B, H, W, 3) uint8 to (B, classes, H, W) logits."""

    def __init__(self, settings: UNetSettings, classes: int) -> None:
        super().__init__()
        filters = settings.filters
        self.down = nn.ModuleList(_block(before, width, 2) for before, width in itertools.pairwise((3, *filters)))
        self.up = nn.ModuleList(_block(below + width, width, 3) for below, width in itertools.pairwise(filters[::-1]))
        self.to_maps = nn.Conv2d(filters[0], classes, 1)

    def load_pretrained(self) -> None:
        """The published network learns from scratch."""

    def forward(self, images: Tensor) -> Tensor:
        skips = [self.down[0](images.permute(0, 3, 1, 2) / 255)]
        for block in self.down[1:]:
            skips.append(block(F.max_pool2d(skips[-1], 2)))
        features = skips.pop()
        for block in self.up:
            features = block(torch.cat([skips.pop(), F.interpolate(features, scale_factor=2)], 1))
        return self.to_maps(features).float()


class DiceObjective(MaskObjective):
    """One minus the Dice coefficient of the whole batch. All that is unlabeled is background."""

    def forward(self, batch: MaskBatch, progress: float) -> Tensor:
        return 1 - _dice(self._sums(batch))

    def evaluate(self, batches: Sequence[MaskBatch]) -> tuple[float, float]:
        """The Dice coefficient of the held-out chips, and the paper's fixed threshold."""
        return _dice(torch.stack([self._sums(batch) for batch in batches]).sum(0)).item(), 0.5

    def _sums(self, batch: MaskBatch) -> Tensor:
        logits, target, trust = self.predict(batch)
        chance, target = logits.sigmoid() * (trust != UNKNOWN), target * (trust != UNKNOWN)
        return torch.stack([chance * target, chance + target]).sum((1, 3, 4))


def _dice(sums: Tensor) -> Tensor:
    return ((2 * sums[0] + 1) / (sums[1] + 1)).mean()


def _block(inputs: int, width: int, depth: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for before in (inputs, *[width] * (depth - 1)):
        layers += [nn.Conv2d(before, width, 3, padding=1), nn.BatchNorm2d(width, eps=1e-3), nn.LeakyReLU(_LEAK, True)]
    return nn.Sequential(*layers)
