"""The published U-Net's chips: a fixed grid for training, and trimmed overlapping ones for prediction."""

import itertools
from collections.abc import Iterator, Sequence

import numpy as np
import shapely
import torch
from affine import Affine
from torch import nn

from mapkit.engine.examples import Example
from mapkit.engine.patches import Patch
from mapkit.engine.preset import Preset
from mapkit.engine.windows import Window, WindowSampler, recolored
from mapkit.errors import FeatureError

_HELD_OUT_SHEETS = 0.15
_CHIPS_AT_ONCE = 8


class ChipSampler(WindowSampler):
    """Goes through every whole chip that has a label, and some of each sheet that have none, in shuffled epochs.

    With three scans or more, some are held out whole. With fewer, none is.
    """

    def __init__(self, examples: Sequence[Example], preset: Preset, dpi: float | None, seed: int) -> None:
        self._examples, self._absences = examples, preset.network.absence_chips
        super().__init__(examples, preset.window, dpi, preset.augmentation, seed)
        self._epochs: Iterator[int] = itertools.chain.from_iterable(
            self.rng.permutation(len(self._chips)) for _ in itertools.count()
        )

    def draw(self) -> Window:
        """Cut the next chip, flipped at random each way."""
        patch, placement = self._chips[next(self._epochs)]
        middle = Affine.translation(self.size / 2, self.size / 2)
        flips = Affine.scale(*self.rng.choice([-1, 1], 2) ** self.augmentation.mirror)
        window = self._cut(patch, middle @ flips @ ~middle @ placement)
        return Window(
            window.example, recolored(window.image, self.rng, self.augmentation.color), window.trust, window.transform
        )

    def _hold_out(self) -> list[Window]:
        scans = sorted({example.frame.fingerprint for example in self._examples if len(example.shapes)})
        held = self.rng.permutation(scans)[: max(round(_HELD_OUT_SHEETS * len(scans)), len(scans) >= 3)]
        self._chips: list[tuple[Patch, Affine]] = []
        held_out: list[tuple[Patch, Affine]] = []
        for number, example in enumerate(self._examples):
            (held_out if example.frame.fingerprint in held else self._chips).extend(self._chips_of(number, example))
        if not self._chips:
            raise FeatureError(f"No whole chip of {self.size} pixels lies in the labeled area. Label a larger one.")
        return [self._cut(*chip) for chip in held_out]

    def _chips_of(self, number: int, example: Example) -> list[tuple[Patch, Affine]]:
        side = self.size / self.zooms[number]
        left, top, right, bottom = example.area.bounds
        corners = np.mgrid[left:right:side, top:bottom:side].reshape(2, -1).T
        squares = shapely.box(*corners.T, *(corners + side).T)
        whole = shapely.covers(example.area, squares)
        present = np.isin(np.arange(len(squares)), shapely.STRtree(example.shapes).query(squares, "intersects")[0])
        absent = self.rng.permutation(np.flatnonzero(whole & ~present))[: self._absences]
        corners = corners[np.r_[np.flatnonzero(whole & present), absent]]
        return [
            (patch, Affine.scale(self.zooms[number]) @ Affine.translation(*-corner))
            for patch in self.patches
            if patch.example == number
            for corner in corners[patch.block.owns(corners)]
        ]


def predict_by_chips(network: nn.Module, size: int, trim: int, image: torch.Tensor) -> torch.Tensor:
    """Average the middles of chips that overlap by half. Takes (H, W, 3) to (classes, H, W) probabilities."""
    height, width, _ = image.shape
    step = size // 2
    padded = nn.functional.pad(image, (0, 0, step, size, step, size), value=255)
    spots = list(itertools.product(range(0, height + step - trim, step), range(0, width + step - trim, step)))
    sums = counts = torch.zeros(0)
    for start in range(0, len(spots), _CHIPS_AT_ONCE):
        some = spots[start : start + _CHIPS_AT_ONCE]
        chips = network(torch.stack([padded[top : top + size, left : left + size] for top, left in some])).sigmoid()
        if not start:
            sums, counts = chips.new_zeros(chips.shape[1], *padded.shape[:2]), chips.new_zeros(padded.shape[:2])
        for (top, left), chip in zip(some, chips[:, :, trim : size - trim, trim : size - trim], strict=True):
            middle = np.s_[..., top + trim : top + size - trim, left + trim : left + size - trim]
            sums[middle] += chip
            counts[middle] += 1
    return (sums / counts)[:, step : step + height, step : step + width]
