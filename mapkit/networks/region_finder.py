"""The fast region detector: one small network, run over a picture at halving sizes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.detectors import BoxObjective
from mapkit.networks.objective import THRESHOLDS
from mapkit.networks.trunk import ConvUnit, Trunk

SIZES = (12, 88)  # the lengths of the boxes that the network knows; a larger region is found in a smaller copy
_SHORTEST_SHRUNK = 26  # in a shrunk copy. The next larger one shows a shorter box better
_CELL = 8
_CENTRAL = 0.2  # of a box's side: the cells this near its middle answer for it
_FLOOR = 0.05
_STRICTEST = 0.8  # on maps of another style, true regions score lower too
_SAME = 0.6  # of the smaller of two boxes


@dataclass(frozen=True)
class RegionFinderSettings:
    """The trunk's channels at strides 2, 4, 8 and 16, and its depths at the last three."""

    widths: tuple[int, ...] = (16, 24, 48, 96)
    depths: tuple[int, ...] = (1, 2, 3)


class RegionFinder(nn.Module):
    """Gives each class a confidence and a box of its own at every cell, so that regions may nest."""

    def __init__(self, settings: RegionFinderSettings, classes: int) -> None:
        super().__init__()
        width = settings.widths[2]
        self.trunk = Trunk(settings.widths, settings.depths, finest=_CELL)
        self.head = nn.Sequential(ConvUnit(width, width), nn.Conv2d(width, 5 * classes, 1))
        with torch.no_grad():
            self.get_parameter("head.1.weight").mul_(0.1)
            self.get_parameter("head.1.bias").view(classes, 5)[:] = torch.tensor([-4.0, 0, 0, 0, 0])

    def load_pretrained(self) -> None:
        """There is nothing to fetch: this network is small enough to learn from scratch."""

    def forward(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Take (B, H, W, 3) uint8 to (B, classes, H / 8, W / 8) logits, and (..., 4) codes of their boxes."""
        maps = self.head(self.trunk(images)[0]).float().unflatten(1, (-1, 5)).movedim(2, -1)
        return maps[..., 0], maps[..., 1:]

    def loss(self, images: Sequence[Tensor], boxes: Sequence[Tensor]) -> Tensor:
        """A focal loss on the confidences, and the generalized IoU of the central cells' boxes."""
        logits, codes = self(torch.stack(list(images)))
        picture = torch.cat([torch.full((len(own),), number, device=own.device) for number, own in enumerate(boxes)])
        listed = torch.cat(list(boxes))
        wanted, classes = listed[:, 4] >= 0, torch.where(listed[:, 4] >= 0, listed[:, 4], -1 - listed[:, 4]).long()
        rows, columns = (torch.arange(side, device=logits.device) for side in logits.shape[2:])
        cells = (torch.stack(torch.meshgrid(columns, rows, indexing="xy"), -1) + 0.5) * _CELL
        middles, sides = (listed[:, :2] + listed[:, 2:4]) / 2, listed[:, 2:4] - listed[:, :2]
        reach = (_CENTRAL * sides).clamp(min=0.7 * _CELL)
        off = ((cells - middles[:, None, None]).abs() / reach[:, None, None]).amax(-1)

        weights, target = torch.ones_like(logits), torch.zeros_like(logits)
        box, row, column = (off < 2).nonzero(as_tuple=True)
        weights[picture[box], classes[box], row, column] = 0
        box, row, column = ((off < 1) & wanted[:, None, None]).nonzero(as_tuple=True)
        central = picture[box], classes[box], row, column
        share = 4 / torch.bincount(box, minlength=len(listed))[box]  # a small box counts as much as a large one
        weights[central], target[central] = share, 1
        entropy = F.binary_cross_entropy_with_logits(logits, target, reduction="none")
        focal = (weights * entropy * (target - logits.sigmoid()).abs()).sum()
        misfit = 1 - _generalized_iou(_decoded(codes[central], cells[row, column]), listed[box, :4])
        return (focal + 2 * (share * misfit).sum()) / (4 * len(logits))

    def detect(self, image: Tensor, shrunk: Sequence[Tensor] = ()) -> Tensor:
        """Take (H, W, 3) uint8 to (N, 6): left, top, right, bottom, class and confidence.

        `shrunk` are copies of half the size, a quarter, and so on.
        """
        found = []
        for level, picture in enumerate([image, *shrunk]):
            height, width, _ = picture.shape
            logits, codes = self(F.pad(picture, (0, 0, 0, -width % 16, 0, -height % 16), value=255)[None])
            chance = logits[0].sigmoid()
            classes, row, column = (chance > _FLOOR).nonzero(as_tuple=True)
            boxes = _decoded(codes[0, classes, row, column], (torch.stack([column, row], 1) + 0.5) * _CELL)
            fitting = (boxes[:, 2:] - boxes[:, :2]).amax(1) >= (_SHORTEST_SHRUNK if level else 0)
            found.append(torch.column_stack([boxes * 2**level, classes, chance[classes, row, column]])[fitting])
        return _voted(torch.cat(found).float().cpu())


class RegionObjective(BoxObjective):
    """Held-out windows hold few look-alikes, and a collection holds many. So the threshold errs on the high side."""

    def threshold(self, scores: np.ndarray, recall: np.ndarray) -> float:
        """The highest that loses under a tenth of the regions, if that is above the usual choice."""
        strict = min(THRESHOLDS[recall >= 0.9 * recall.max()].max(), _STRICTEST)
        return max(super().threshold(scores, recall), float(strict))


def _decoded(codes: Tensor, cells: Tensor) -> Tensor:
    middles, half = cells + _CELL * codes[:, :2], 16 * codes[:, 2:].clamp(max=3).exp()
    return torch.cat([middles - half, middles + half], 1)


def _areas(low: Tensor, high: Tensor) -> Tensor:
    return (high - low).clamp(min=0).prod(-1)


def _overlap(one: Tensor, other: Tensor) -> Tensor:
    return _areas(torch.maximum(one[..., :2], other[..., :2]), torch.minimum(one[..., 2:4], other[..., 2:4]))


def _generalized_iou(one: Tensor, other: Tensor) -> Tensor:
    both = _overlap(one, other)
    either = _areas(one[:, :2], one[:, 2:]) + _areas(other[:, :2], other[:, 2:]) - both
    hull = _areas(torch.minimum(one[:, :2], other[:, :2]), torch.maximum(one[:, 2:], other[:, 2:]))
    return both / either - (hull - either) / hull


def _voted(found: Tensor) -> Tensor:
    """Merge the boxes of each class that show one thing. Their mean is its box; the best two give its confidence."""
    left, merged = found[found[:, 5].argsort(descending=True)[:2000]], [found[:0]]
    while len(left):
        best, areas = left[0], _areas(left[:, :2], left[:, 2:4])
        shared = _overlap(best, left) * (left[:, 4] == best[4])
        voters = left[shared >= 0.5 * (areas + areas[0] - shared)]
        box = (voters[:, :4] * voters[:, 5:] ** 2).sum(0) / (voters[:, 5] ** 2).sum()
        merged.append(torch.cat([box, best[4:5], voters[:2, 5].sum(0, keepdim=True) / 2])[None])
        left = left[shared < _SAME * torch.minimum(areas, areas[0])]
    return torch.cat(merged)
