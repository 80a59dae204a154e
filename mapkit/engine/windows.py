"""The one window sampler: augmented windows for training, and held-out ones that share no pixel with them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np
import shapely
from affine import Affine

from mapkit.engine.examples import Example
from mapkit.engine.patches import TRUST_STEP, Patch, read_patches
from mapkit.errors import FeatureError
from mapkit.sheets.frame import transformed

_HELD_OUT_SHARE = 0.06
_HELD_OUT_WINDOWS = (3, 64)  # fewer tell nothing, and more cost time
_SHARES = (0.75, 0.15, 0.25)  # the odds that a window lies on a label, on a rejected feature, or anywhere
_BLANK = (255, 255, 255, 0)


@dataclass(frozen=True)
class Augmentation:
    """How a kind's windows may be changed without changing their meaning."""

    turn: bool = True
    mirror: bool = True
    scale: float = 0.15  # the largest change, as a natural logarithm
    color: float = 1.0
    overprint: float = 0.0  # the share of windows that get a scrap of other ink printed over them


@dataclass(frozen=True)
class Window:
    """A square of an example: RGB `image`, `trust` from 0 to 2, and the `transform` from the example's pixels."""

    example: int
    image: np.ndarray
    trust: np.ndarray
    transform: Affine

    @cached_property
    def ground(self) -> shapely.Polygon:
        """What the window shows of its example, in that one's pixels."""
        return transformed(shapely.box(0, 0, len(self.image), len(self.image)), ~self.transform)


class WindowSampler:
    """Cuts windows of `size` pixels at the resolution `dpi`, and then `shrink`s them by a factor."""

    def __init__(
        self,
        examples: Sequence[Example],
        size: int,
        dpi: float | None,
        augmentation: Augmentation,
        seed: int,
        shrink: float = 1,
    ) -> None:
        self.size, self.augmentation = size, augmentation
        self.rng = np.random.default_rng(seed)
        self.zooms = [shrink * zoom_between(example.frame.dpi, dpi) for example in examples]
        self.patches = read_patches(examples, round(size / min(self.zooms)), self.rng)
        for patch in self.patches:
            if (zoom := self.zooms[patch.example]) < 0.75:  # warping only samples, where extraction averages
                patch.image[..., :3] = cv2.GaussianBlur(patch.image[..., :3], (0, 0), 0.29 * np.sqrt(zoom**-2 - 1))
        self.held_out = self._hold_out()
        sorts = zip(*((patch.anchors, patch.rejected, _grid(patch)) for patch in self.patches), strict=True)
        self._pools = [self._trusted(points) for points in sorts]
        odds = np.cumsum([share * bool(len(pool)) for share, pool in zip(_SHARES, self._pools, strict=True)])
        if not odds[-1]:
            raise FeatureError("The labeled area is too small to train on. Label a larger one.")
        self._odds = odds / odds[-1]

    def draw(self) -> Window:
        """Cut one training window."""
        rng, allowed = self.rng, self.augmentation
        pool = self._pools[np.searchsorted(self._odds, rng.random())]
        number, *point = pool[rng.integers(len(pool))]
        patch = self.patches[int(number)]
        # Half the windows are not resampled, and so are as sharp as those that extraction sees.
        exact = rng.random() < 0.5
        angle = (90 * rng.integers(4) if exact else rng.uniform(0, 360)) * allowed.turn
        zoom = self.zooms[patch.example] * (1 if exact else np.exp(rng.uniform(-1, 1) * allowed.scale))
        flip = -1 if allowed.mirror and rng.random() < 0.5 else 1
        spot = np.round(rng.uniform(0.1, 0.9, 2) * self.size)
        placement = Affine.translation(*spot) @ Affine.rotation(float(angle)) @ Affine.scale(flip * zoom, zoom)
        window = self._cut(patch, placement @ Affine.translation(*-np.round(point)))
        if rng.random() < allowed.overprint:
            self._overprint(window.image)
        return Window(window.example, recolored(window.image, rng, allowed.color), window.trust, window.transform)

    def _cut(self, patch: Patch, transform: Affine) -> Window:
        both = warped(patch.image, transform @ Affine.translation(*patch.block.origin), self.size, _BLANK)
        return Window(patch.example, cv2.cvtColor(both, cv2.COLOR_RGBA2RGB), both[::2, ::2, 3] // TRUST_STEP, transform)

    def _overprint(self, image: np.ndarray) -> None:
        """Darken small scraps with ink from elsewhere, as lettering does, to teach bridging."""
        rng = self.rng
        for _ in range(6):
            source = self.patches[rng.integers(len(self.patches))].image
            size = np.minimum(rng.integers(12, 36, 2), source.shape[:2])
            spot = _random_crop(rng, image, size)
            np.minimum(spot, _random_crop(rng, source, size)[..., :3], out=spot)

    def _hold_out(self) -> list[Window]:
        """Take labeled squares of a fixed grid for validation, and blank them in the training pixels."""
        squares = {}
        for patch in self.patches:
            side = round(self.size / self.zooms[patch.example])
            cells, counts = np.unique(patch.anchors // side, axis=0, return_counts=True)
            for corner in (cells[counts >= 8] * side).astype(int):
                squares[patch.example, *corner] = patch, side
        fewest, most = _HELD_OUT_WINDOWS
        count = min(int(_HELD_OUT_SHARE * len(squares)), most)
        chosen = self.rng.permutation(list(squares))[: count if count >= fewest else 0]
        windows = []
        for example, left, top in chosen:
            patch, side = squares[example, left, top]
            windows.append(self._cut(patch, Affine.scale(self.size / side) @ Affine.translation(-left, -top)))
            for other in self.patches:
                if other.example == example:
                    x, y = (np.array([left, top]) - other.block.origin).astype(int)
                    other.image[max(y, 0) : max(y + side, 0), max(x, 0) : max(x + side, 0)] = _BLANK
        return windows

    def _trusted(self, points: Sequence[np.ndarray]) -> np.ndarray:
        """Stack each patch's points as (N, 3) patch number, x and y, but for those that are unknown or held out."""
        rows = []
        for number, (patch, own) in enumerate(zip(self.patches, points, strict=True)):
            column, row = (own - patch.block.origin).astype(int).T
            rows.append(np.insert(own[patch.image[row, column, 3] > 0], 0, number, axis=1))
        return np.vstack(rows)


def warped(image: np.ndarray, transform: Affine, size: int, beyond: tuple) -> np.ndarray:
    """Cut the square of `size` pixels that a transform takes a picture to. Past its edge lies the color `beyond`."""
    # OpenCV puts whole coordinates at pixel centers.
    matrix = Affine.translation(-0.5, -0.5) @ transform @ Affine.translation(0.5, 0.5)
    return cv2.warpAffine(image, np.reshape(matrix[:6], (2, 3)), (size, size), borderValue=beyond)


def recolored(image: np.ndarray, rng: np.random.Generator, amount: float) -> np.ndarray:
    """Vary saturation, contrast, paper tone and focus."""
    saturation, contrast = np.exp(amount * rng.uniform(-0.25, 0.2, 2))
    gains = contrast * np.exp(amount * rng.normal(0, 0.03, 3))
    mixing = gains[:, None] * (saturation * np.eye(3) + (1 - saturation) / 3)
    lift = 200 * (1 - gains) + amount * (rng.uniform(-20, 15) + rng.normal(0, 4, 3))
    if rng.random() < 0.15 * amount:
        image = cv2.GaussianBlur(image, (3, 3), rng.uniform(0.4, 0.9))
    return cv2.transform(image, np.column_stack([mixing, lift]))


def zoom_between(scan_dpi: float | None, model_dpi: float | None) -> float:
    """The factor that takes a scan to a model's resolution: 1 if either is unknown, or they nearly agree."""
    zoom = model_dpi / scan_dpi if model_dpi and scan_dpi else 1.0
    return 1.0 if abs(zoom - 1) < 0.05 else zoom


def _grid(patch: Patch) -> np.ndarray:
    left, top, right, bottom = patch.block.core
    return np.mgrid[left:right:24, top:bottom:24].reshape(2, -1).T.astype(float)


def _random_crop(rng: np.random.Generator, image: np.ndarray, size: np.ndarray) -> np.ndarray:
    top, left = rng.integers(np.array(image.shape[:2]) - size + 1)
    return image[top : top + size[0], left : left + size[1]]
