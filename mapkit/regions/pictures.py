"""Whole pictures in memory, and the windows that the fast detector is trained on."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from mapkit.engine.examples import Example
from mapkit.engine.windows import Augmentation, recolored, warped
from mapkit.networks.detectors import BoxBatch
from mapkit.networks.region_finder import SIZES
from mapkit.sheets.blocks import read_overview

_log = logging.getLogger(__name__)
_STORED_SIDE, _STORED_BOX = 800, 40  # a picture is kept this long, or longer if its smallest box needs it
_MAX_BYTES = 700 * 2**20
_ON_A_REGION = 0.55
_WHOLE, _SLIVER = 0.55, 0.3  # the shares of a region from which it must be found, and under which it must not
_TURN = 8  # degrees


@dataclass(frozen=True)
class Picture:
    """An RGB `image` with its (N, 5) `boxes`: left, top, right, bottom and class. A rejected box has the class -1."""

    image: np.ndarray
    boxes: np.ndarray


def read_pictures(examples: Sequence[Example], classes: Sequence[str], rng: np.random.Generator) -> list[Picture]:
    """Read the examples in random order, up to a limit of memory. What lies outside a labeled area is whitened."""
    pictures, stored = [], 0
    for example in (examples[number] for number in rng.permutation(len(examples))):
        shapes = shapely.intersection(np.r_[example.shapes, example.rejected], example.area)
        numbers = np.array(
            [classes.index(name) if name in classes else -1 for name in example.classes] + [-1] * len(example.rejected)
        )
        boxes = np.column_stack([shapely.bounds(shapes).reshape(-1, 4), numbers])[shapely.area(shapes) > 0]
        longest, smallest = max(example.sheet.shape), (boxes[:, 2:4] - boxes[:, :2]).max(axis=1).min(initial=np.inf)
        image, factor = read_overview(
            example.sheet, int(np.clip(2 * longest * _STORED_BOX / smallest, _STORED_SIDE, 4000))
        )
        if not example.area.covers(example.frame.box):
            image[geometry_mask([example.area], image.shape[:2], Affine.scale(factor))] = 255
        pictures.append(Picture(image, (boxes / (factor, factor, factor, factor, 1)).astype(np.float32)))
        if (stored := stored + image.nbytes) > _MAX_BYTES:
            _log.warning(
                "Memory holds %d of the %d pictures. Training takes those, at random.", len(pictures), len(examples)
            )
            break
    return pictures


class PictureSampler:
    """Cuts windows in which a region has a size that the network knows, or any other part at any scale."""

    def __init__(
        self, pictures: Sequence[Picture], size: int, augmentation: Augmentation, rng: np.random.Generator
    ) -> None:
        self.pictures, self.size, self.augmentation, self.rng = pictures, size, augmentation, rng
        listed = [(number, *box) for number, picture in enumerate(pictures) for box in picture.boxes]
        table = np.array(listed).reshape(-1, 6)
        self._by_class = [table[table[:, 5] == number] for number in np.unique(table[:, 5])]

    def batch(self, count: int) -> BoxBatch:
        """Cut some windows."""
        return BoxBatch(*zip(*(self._draw() for _ in range(count)), strict=True))

    def _draw(self) -> tuple[np.ndarray, np.ndarray]:
        rng = self.rng
        if self._by_class and rng.random() < _ON_A_REGION:
            rows = self._by_class[rng.integers(len(self._by_class))]
            number, *box, _ = rows[rng.integers(len(rows))]
            picture, (low, high) = self.pictures[int(number)], np.reshape(box, (2, 2))
            zoom = min(np.exp(rng.uniform(*np.log(SIZES))) / (high - low).max(), 4)
            middle = (low + high) / 2 + rng.uniform(-0.28, 0.28, 2) * self.size / zoom
        else:
            picture = self.pictures[int(rng.integers(len(self.pictures)))]
            zoom = np.exp(rng.uniform(np.log(min(48 / max(picture.image.shape), 1)), np.log(3)))
            spots = rng.random((4, 2)) * picture.image.shape[1::-1]
            middle = max(spots, key=lambda spot: _detail(picture.image, spot))  # open sea teaches little
        stretch = np.exp(rng.normal(0, 0.07))
        turn = Affine.rotation(rng.normal(0, _TURN) * self.augmentation.turn * (rng.random() < 0.5))
        placement = (
            Affine.translation(self.size / 2, self.size / 2) @ turn @ Affine.scale(zoom * stretch, zoom / stretch)
        )
        return self._cut(picture, placement @ Affine.translation(*-middle), zoom)

    def _cut(self, picture: Picture, transform: Affine, zoom: float) -> tuple[np.ndarray, np.ndarray]:
        rng, size = self.rng, self.size
        # Pictures come cropped, and pasted on pages.
        frame = np.r_[0, 0, size, size] + (rng.random(4) < 0.12) * rng.uniform(0, 0.55 * size, 4) * (1, 1, -1, -1)
        page = (
            (255, 255, 255)
            if rng.random() < 0.6
            else tuple((rng.uniform(120, 255) + rng.normal(0, 15, 3)).clip(0, 255).tolist())
        )
        image = _zoomed(picture.image, transform, zoom, size, page)
        left, top, right, bottom = frame.round().astype(int)
        image[:top], image[bottom:], image[:, :left], image[:, right:] = page, page, page, page
        if rng.random() < 0.3 * self.augmentation.color:
            image = (
                image[..., rng.permutation(3)]
                if rng.random() < 0.6
                else image.mean(axis=2, keepdims=True).repeat(3, 2).astype(np.uint8)
            )
        image = recolored(np.ascontiguousarray(image), rng, 1.5 * self.augmentation.color)

        boxes = picture.boxes[picture.boxes[:, 4] >= 0]
        middles = np.column_stack(transform @ tuple((boxes[:, :2] + boxes[:, 2:4]).T / 2))
        # A region is rounder than its box, so turning it enlarges the box less than the corners suggest.
        half = np.sqrt(((boxes[:, 2:4] - boxes[:, :2]) / 2) ** 2 @ np.reshape(transform[:6], (2, 3))[:, :2].T ** 2)
        low, high = (
            corner.clip(frame[:2], np.maximum(frame[2:], frame[:2])) for corner in (middles - half, middles + half)
        )
        seen, length = (high - low).prod(axis=1) / (2 * half).prod(axis=1), (high - low).max(axis=1)
        wanted = (seen >= _WHOLE) & (length >= SIZES[0]) & (length <= SIZES[1])
        listed = np.column_stack([low, high, np.where(wanted, boxes[:, 4], -1 - boxes[:, 4])])
        return image, listed[(seen > _SLIVER) & (length > 0.7 * SIZES[0]) & (length < 1.25 * SIZES[1])].astype(
            np.float32
        )


def _detail(image: np.ndarray, spot: np.ndarray) -> float:
    x, y = spot.astype(int)
    return float(image[max(y - 12, 0) : y + 12 : 3, max(x - 12, 0) : x + 12 : 3, 1].std())


def _zoomed(image: np.ndarray, transform: Affine, zoom: float, size: int, page: tuple) -> np.ndarray:
    """Warp a picture, first halving the part in view as often as detection would."""
    corners = np.column_stack(~transform @ (np.array([0, size, 0, size]), np.array([0, 0, size, size])))
    low = (corners.min(axis=0) - 2).clip(0, np.subtract(image.shape[1::-1], 1)).astype(int)
    high = np.maximum(corners.max(axis=0).astype(int) + 3, low + 1)
    part, transform = image[low[1] : high[1], low[0] : high[0]], transform @ Affine.translation(*low)
    while zoom < 0.7 and min(part.shape[:2]) > 1:
        part, transform, zoom = halved(part), transform @ Affine.scale(2), 2 * zoom
    return warped(part, transform, size, page)


def halved(image: np.ndarray) -> np.ndarray:
    """Shrink a picture to exactly half its scale."""
    rows, columns = (side // 2 for side in image.shape[:2])
    return cv2.resize(image[: 2 * rows, : 2 * columns], (columns, rows), interpolation=cv2.INTER_AREA)
