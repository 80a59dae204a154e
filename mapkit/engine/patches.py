"""Read the parts of the examples that training will look at, up to a fixed amount of memory."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import cv2
import numpy as np
import shapely
from affine import Affine
from rasterio.features import rasterize

from mapkit.engine.examples import Example
from mapkit.features.selection import line_parts, outlines
from mapkit.sheets.blocks import Block, cut_blocks, map_blocks

_CORE = 1024
_MAX_BYTES = 700 * 2**20
_ANCHOR_SPACING = 8
TRUST_STEP = 127  # the fourth band holds 0 (unknown), 1 (labels incomplete) or 2 (complete) times this


@dataclass(frozen=True)
class Patch:
    """A block of an example: (rows, columns, 4) RGB and trust, and the (N, 2) label points in its core."""

    example: int
    block: Block
    image: np.ndarray
    anchors: np.ndarray
    rejected: np.ndarray


def read_patches(examples: Sequence[Example], halo: int, rng: np.random.Generator) -> list[Patch]:
    """Read every block or, past the memory limit, a random choice in which labeled ones come first."""
    candidates = [
        (number, block)
        for number, example in enumerate(examples)
        for block in cut_blocks(example.frame.height, example.frame.width, _CORE, halo, touching=example.area)
    ]
    points = [
        (_dots(example.shapes, spacing, example.area), _dots(example.rejected, _ANCHOR_SPACING, example.area))
        for example, spacing in zip(examples, _anchor_spacings(examples), strict=True)
    ]
    marks = [[dots[block.owns(dots)] for dots in points[number]] for number, block in candidates]
    labeled = np.array([any(len(dots) for dots in both) for both in marks])
    order = np.argsort(rng.random(len(candidates)) * np.where(labeled, 1, 5))
    sizes = np.array([4 * shapely.box(*block.view).area for _, block in candidates])
    chosen = np.sort(order[np.cumsum(sizes[order]) <= _MAX_BYTES])

    patches = []
    for number, example in enumerate(examples):
        own = [index for index in chosen if candidates[index][0] == number]
        blocks = [candidates[index][1] for index in own]
        images = map_blocks(partial(_with_trust, example.area, example.complete), example.sheet, blocks)
        for index, block, image in zip(own, blocks, images, strict=True):
            patches.append(Patch(number, block, image, *marks[index]))
    return patches


def _anchor_spacings(examples: Sequence[Example]) -> list[np.ndarray]:
    """Give each label's spacing. A rare class gets closer anchors, and so more than its share of the windows."""
    lengths: dict[str, float] = defaultdict(float)
    for example in examples:
        seen = np.nan_to_num(shapely.length(shapely.clip_by_rect(example.shapes, *example.area.bounds)))
        for name, length in zip(example.classes, seen, strict=True):
            lengths[name] += length
    longest = max([1.0, *lengths.values()])
    shares = [np.array([lengths[name] / longest for name in example.classes]) for example in examples]
    return [np.maximum(_ANCHOR_SPACING * np.sqrt(share), 1) for share in shares]


def _dots(shapes: np.ndarray, spacing: np.ndarray | float, area: shapely.Geometry) -> np.ndarray:
    """Spread points evenly along the shapes' lines and outlines, inside the area."""
    traced, shape = line_parts(shapely.clip_by_rect(outlines(shapes), *area.bounds))
    counts = np.ceil(shapely.length(traced) / np.broadcast_to(spacing, len(shapes))[shape]).astype(int)
    points = [
        shapely.get_coordinates(line.interpolate((np.arange(count) + 0.5) / count, normalized=True))
        for line, count in zip(traced, counts, strict=True)
    ]
    dots = np.vstack([np.empty((0, 2)), *points])
    return dots[shapely.contains_xy(area, *dots.T)]


def _with_trust(area: shapely.Geometry, complete: bool, image: np.ndarray, block: Block) -> np.ndarray:
    burns = [(area, (1 + complete) * TRUST_STEP)]
    trust = rasterize(burns, image.shape[:2], transform=Affine.translation(*block.origin), dtype="uint8")
    return cv2.merge([image, trust])
