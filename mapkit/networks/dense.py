"""The fast presets' dense head: the light trunk, and a map of logits for each class."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.losses import assumed_labeled_share, incomplete_cross_entropy, weighted_mean
from mapkit.networks.objective import COMPLETE, INCOMPLETE, THRESHOLDS, UNKNOWN, Objective
from mapkit.networks.trunk import Trunk

CELL = 2  # pixels to a side of one cell of the maps


@dataclass(frozen=True)
class DenseSettings:
    """The trunk's channels at strides 2, 4, 8 and 16, and its depths at the last three."""

    widths: tuple[int, ...] = (24, 32, 32, 32)
    depths: tuple[int, ...] = (3, 1, 0)


@dataclass(frozen=True)
class MaskBatch:
    """(B, H, W, 3) uint8 `images`; (B, classes, H, W) boolean `masks`; and `trust` for each of their cells."""

    images: np.ndarray
    masks: np.ndarray
    trust: np.ndarray

    def collaged(self, rng: np.random.Generator) -> "MaskBatch":
        """Paste random patches of each window into the next, so that an area is known by its print, not its place.

        One patch is blank white instead: margins and transparent pixels belong to no class.
        """
        count, _, height, width = self.trust.shape
        coarse = torch.from_numpy(rng.normal(-0.3, 1, (count, 1, height // 8 + 1, width // 8 + 1)))
        cells = (F.interpolate(coarse, (height, width), mode="bicubic") > 0).numpy()
        cells[0] |= rng.random() < 0.3
        pixels = cells.repeat(CELL, 2).repeat(CELL, 3)
        images, masks, trust = (np.roll(values, 1, 0) for values in (self.images, self.masks, self.trust))
        images[0], masks[0], trust[0] = 255 - rng.random() * rng.uniform(0, (8, 8, 16)), False, COMPLETE
        return MaskBatch(
            np.where(pixels.transpose(0, 2, 3, 1), images, self.images),
            np.where(pixels, masks, self.masks),
            np.where(cells, trust, self.trust),
        )


class DenseNetwork(nn.Module):
    """Takes (B, H, W, 3) uint8, sides divisible by 16, to (B, maps, H / 2, W / 2) logits."""

    def __init__(self, settings: DenseSettings, maps: int) -> None:
        super().__init__()
        self.trunk = Trunk(settings.widths, settings.depths)
        self.to_maps = nn.Conv2d(settings.widths[1], 4 * maps, 3, padding=1)
        nn.init.constant_(self.get_parameter("to_maps.bias"), -3)  # features are rare

    def load_pretrained(self) -> None:
        """There is nothing to fetch: this network is small enough to learn from scratch."""

    def forward(self, images: Tensor) -> Tensor:
        return F.pixel_shuffle(self.to_maps(self.trunk(images)[0]).contiguous(), 2).float()


class MaskObjective(Objective):
    """Cross-entropy that allows for missing labels. A `warm` network is already trained."""

    def __init__(self, network: nn.Module, warm: bool) -> None:
        super().__init__()
        self.network, self.step = network, math.inf if warm else 0

    def forward(self, batch: MaskBatch, progress: float) -> Tensor:
        logits, target, trust = self.predict(batch)
        self.step += 1
        share = torch.where(trust == INCOMPLETE, assumed_labeled_share(self.step), 1.0)
        return weighted_mean(incomplete_cross_entropy(logits, target, share), trust != UNKNOWN)

    def predict(self, batch: MaskBatch) -> tuple[Tensor, Tensor, Tensor]:
        """Give the network's logits, with the targets and the trust on the same grid."""
        logits, trust = self.network(self.tensor(batch.images)), self.tensor(batch.trust)
        size = logits.shape[2:]
        return logits, F.adaptive_avg_pool2d(self.tensor(batch.masks).float(), size), F.interpolate(trust, size)

    def count(self, batch: MaskBatch) -> np.ndarray:
        logits, target, trust = self.predict(batch)
        chance, true = (values[trust != UNKNOWN].cpu().numpy() for values in (logits.sigmoid(), target))
        found = chance >= THRESHOLDS[:, None]
        return np.stack([found @ true, found.sum(1), found @ true, np.full(len(found), true.sum())])


class AreaObjective(MaskObjective):
    """Dice peaks where calibrated chances are cut at half its own value.

    That varies less than the best threshold on a few held-out outlines, each a pixel or two off.
    """

    def threshold(self, scores: np.ndarray, recall: np.ndarray) -> float:
        return 0.45
