"""One network that reads a fire-insurance sheet: its buildings, their walls, and the marks inside them."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.losses import weighted_mean
from mapkit.networks.objective import THRESHOLDS, Objective
from mapkit.networks.trunk import ConvUnit, Trunk

PLANS = ("inside", "wall", "solid", "stable")  # a solid wall has no door and is no mere partition
STORIES = ("1", "1.5", "2", "2.5", "3", "4", "5", "6")
USES = ("dwelling", "flat", "store", "auto", "other")
MARKS = (*STORIES, *USES)
MARK_CELL = 4  # pixels
UNTOLD = -1  # a target that is not known
_PLAN_WEIGHTS = (1.5, 2.0, 1.0, 1.0)
_MARK_WEIGHT = 6.0  # of a marked cell against a bare one


@dataclass(frozen=True)
class PlanReaderSettings:
    """The trunk. A `pretrained` network starts from the weights that mapkit ships."""

    widths: tuple[int, ...] = (32, 64, 80, 64)
    depths: tuple[int, ...] = (3, 2, 2)
    pretrained: bool = True


class Reading(NamedTuple):
    """(B, plans, H, W) logits; (B, 1 + marks, H / 4, W / 4) logits, no mark first; and the lettering's log scale."""

    plans: Tensor
    marks: Tensor
    scale: Tensor


class PlanBatch(NamedTuple):
    """(B, H, W, 3) uint8 images, and the int8 targets of a `Reading`'s first two parts. `scale` is (B,)."""

    images: np.ndarray
    plans: np.ndarray
    marks: np.ndarray
    scale: np.ndarray


class PlanReader(nn.Module):
    """Takes (B, H, W, 3) uint8, sides divisible by 16, to a `Reading`."""

    def __init__(self, settings: PlanReaderSettings) -> None:
        super().__init__()
        width = settings.widths[1]
        self.trunk = Trunk(settings.widths, settings.depths)
        self.to_plans = nn.Conv2d(width, 16 * len(PLANS), 1)
        self.to_marks = nn.Sequential(ConvUnit(width, width), nn.Conv2d(width, len(MARKS) + 2, 1))

    def forward(self, images: Tensor) -> Reading:
        features = self.trunk(images)[0]
        marks = self.to_marks(features).float()
        return Reading(F.pixel_shuffle(self.to_plans(features).contiguous(), 4).float(), marks[:, :-1], marks[:, -1])


class PlanObjective(Objective):
    """Cross-entropy wherever a target is told, and the error of the scale at the story figures."""

    def __init__(self, network: PlanReader) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: PlanBatch, progress: float) -> Tensor:
        images, plans, marks, scale = map(self.tensor, batch)
        reading, marks = self.network(images), marks.long()
        weights = (plans != UNTOLD) * torch.tensor(_PLAN_WEIGHTS, device=plans.device)[:, None, None]
        plan_loss = F.binary_cross_entropy_with_logits(reading.plans, plans.clamp(min=0).float(), weights)
        mark_losses = F.cross_entropy(reading.marks, marks, ignore_index=UNTOLD, reduction="none")
        mark_loss = (mark_losses * torch.where(marks > 0, _MARK_WEIGHT, 1)).mean()
        scale_loss = weighted_mean((reading.scale - scale[:, None, None]).abs(), (marks > 0) & (marks <= len(STORIES)))
        # Marked cells are few, and what they say is the hardest thing to learn.
        name_losses = F.cross_entropy(reading.marks[:, 1:], (marks - 1).clamp(min=0), reduction="none")
        return 2 * plan_loss + 2 * mark_loss + 0.1 * weighted_mean(name_losses, marks > 0) + 0.05 * scale_loss

    def count(self, batch: PlanBatch) -> np.ndarray:
        """Count the marked cells. The threshold is not tuned, since it would be tuned to them alone."""
        read, true = self.network(self.tensor(batch.images)).marks.argmax(1).cpu().numpy(), batch.marks
        right = ((read == true) & (true > 0)).sum()
        return np.outer(
            [right, ((read > 0) & (true != UNTOLD)).sum(), right, (true > 0).sum()], np.isclose(THRESHOLDS, 0.5)
        )
