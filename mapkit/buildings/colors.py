"""Tell materials by their colors, with a support-vector machine whose answers are kept in a table."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import shapely
import xarray as xr
from affine import Affine
from rasterio.features import geometry_mask

from mapkit.buildings.labels import COLORS, MATERIALS
from mapkit.samples.sanborn_sheets.coloring import BROWNING, tint
from mapkit.sheets.blocks import Block, map_blocks
from mapkit.sheets.frame import Frame

LEVELS = 64  # of each band in the table
WHITE = 220  # what paper is scaled to, where colors are taken relative to it
_SHAPES, _PIXELS = 60, 30  # the most that are sampled: of each class, and of each shape
_TINTS = 150
_RARE = ("iron", "adobe")  # and easily taken for dirty paper, or dirty frame


def fit_table(pixels: np.ndarray, names: np.ndarray, weights: np.ndarray | None = None) -> np.ndarray:
    """Fit an SVM to (N, 3) colors, and tabulate its answers, as positions in `COLORS`."""
    from sklearn.svm import SVC

    machine = SVC(C=30, gamma=1 / 40**2).fit(pixels, [COLORS.index(name) for name in names], weights)
    levels = (np.indices((LEVELS,) * 3).reshape(3, -1).T + 0.5) * (256 / LEVELS)
    return machine.predict(levels).astype(np.uint8).reshape((LEVELS,) * 3)


def look_up(table: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """Give the position in `COLORS` of each of (..., 3) colors."""
    levels = np.clip(pixels, 0, 255).astype(np.uint8) // (256 // LEVELS)
    return table[levels[..., 0], levels[..., 1], levels[..., 2]]


def usual_tints(rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Give colors of each material's wash and of aged paper, relative to the paper nearby, with their names."""
    names = np.repeat(MATERIALS, [_TINTS // (3 if name in _RARE else 1) for name in MATERIALS])
    shades = np.exp(rng.normal(-0.01, 0.02, (len(names), 1)) - rng.exponential(0.03, (len(names), 1)))  # dirt, and ink
    washes = WHITE * shades * np.array([tint(rng, name) for name in names])
    bare = WHITE * shades[:_TINTS] - rng.uniform(-0.1, 0.2, (_TINTS, 1)) * BROWNING + rng.normal(0, 1.5, (_TINTS, 3))
    return np.vstack([washes, bare]), np.r_[names, ["paper"] * _TINTS]


def sample_colors(
    sheet: xr.DataArray, shapes: np.ndarray, names: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Read some (N, 3) pixels under shapes in pixels, with their shapes' names. Stray colors are passed over."""
    shapes = shapely.intersection(
        np.where(shapely.area(shapes) > 0, shapes, shapely.buffer(shapes, 1.5)), Frame.of(sheet).box
    )
    usable = np.flatnonzero(shapely.area(shapes) >= 1)
    chosen = [
        row for name in np.unique(names[usable]) for row in rng.permutation(usable[names[usable] == name])[:_SHAPES]
    ]
    bounds = [
        (*np.floor(low).astype(int).tolist(), *np.ceil(high).astype(int).tolist())
        for low, high in shapely.bounds(shapes[chosen]).reshape(-1, 2, 2)
    ]
    blocks = [Block(one, one) for one in bounds]
    pixels, labels = [np.empty((0, 3))], []
    for row, under in zip(
        chosen, map_blocks(partial(_under, dict(zip(bounds, shapes[chosen], strict=True))), sheet, blocks), strict=True
    ):
        typical = np.quantile(under, 0.1 if names[row] == "ink" else 0.6, axis=0)
        nearest = np.argsort(np.abs(under - typical).sum(axis=1))[: len(under) // 2 + 1]
        pixels.append(under[rng.permutation(nearest)[:_PIXELS]])
        labels += [names[row]] * len(pixels[-1])
    return np.vstack(pixels), np.array(labels, object)


def pooled(samples: Sequence[tuple[np.ndarray, np.ndarray]]) -> tuple[np.ndarray, np.ndarray]:
    """Put several sets of colors and names together."""
    pixels, names = zip(*samples, strict=True)
    return np.vstack(pixels), np.concatenate(names)


def _under(shapes: dict[tuple, shapely.Geometry], image: np.ndarray, block: Block) -> np.ndarray:
    mask = geometry_mask([shapes[block.core]], image.shape[:2], Affine.translation(*block.origin), all_touched=True)
    return image[~mask].astype(float)
