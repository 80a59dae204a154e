"""ALG as published (Duan 2023, chapter 3): Chan-Vese segmentation with an affine shape prior.

In each tile it lowers equation 3.8,

    E = sum (u - c1)^2 H(phi) + (u - c2)^2 (1 - H(phi)) + weight * sum (H(phi) H(L) - H(psi))^2,

by turns over the mean colors c1 and c2, the foreground phi, the shape psi and the area of
interest L. Only the signs of the level sets enter E, so they are held as masks.
"""

from dataclasses import dataclass
from functools import partial

import cv2
import dask.array as da
import numpy as np
import shapely
import xarray as xr
from scipy.ndimage import map_coordinates
from scipy.optimize import minimize

from mapkit.errors import ArgumentError
from mapkit.features.network import Network
from mapkit.lines.placement import Placement
from mapkit.sheets.blocks import Block, cut_blocks, map_blocks

_SHRINK = 0.75  # of the area of interest's radius, at each turn
_MAX_TURNS = 20
_RIGIDITY = 2e-4  # a straight line leaves most of an affine move undecided; this picks the smallest


@dataclass(frozen=True)
class LevelSet:
    """The published ALG's settings: the line's `width` and the `tile` side in pixels, the shape term's `weight`."""

    width: float = 5
    tile: int = 256
    weight: float = 3

    def __post_init__(self) -> None:
        if not (self.width >= 1 and self.tile >= 32 and self.weight >= 0):
            raise ArgumentError(f"{self} needs width >= 1, tile >= 32 and weight >= 0.")


@dataclass(frozen=True)
class _Solved:
    """One tile: the guide points that it saw, their moves and evidence, and its core's mask as packed bits."""

    block: Block
    index: np.ndarray
    moves: np.ndarray
    evidence: np.ndarray
    bits: np.ndarray


def place(sheet: xr.DataArray, guide: Network, settings: LevelSet, search: int) -> Placement:
    """Move each point by a blend of the nearby tiles' affine moves, so that lines do not break at tile edges."""
    sums = np.zeros((len(guide.points), 4))
    for tile in _solve_tiles(sheet, guide, settings, search):
        center = np.reshape(tile.block.core, (2, 2)).mean(axis=0)
        share = np.exp(-0.5 * (np.linalg.norm(guide.points[tile.index] - center, axis=1) / (settings.tile / 4)) ** 2)
        sums[tile.index] += share[:, None] * np.column_stack([tile.moves, tile.evidence, np.ones(len(share))])
    means = sums[:, :3] / np.maximum(sums[:, 3:], 1e-300)
    return Placement(guide.points + means[:, :2], np.full(len(means), float(settings.width)), means[:, 2])


def mask(sheet: xr.DataArray, guide: Network, settings: LevelSet, search: int) -> da.Array:
    """The pixels of H(phi) H(L), unpacked only when a part of them is asked for."""
    bits = {tile.block.core[1::-1]: tile.bits for tile in _solve_tiles(sheet, guide, settings, search)}

    def unpack(blank: np.ndarray, block_id: tuple[int, int]) -> np.ndarray:
        packed = bits.get((block_id[0] * settings.tile, block_id[1] * settings.tile))
        return blank if packed is None else np.unpackbits(packed, count=blank.size).reshape(blank.shape) > 0

    return da.zeros(sheet.shape[1:], dtype=bool, chunks=settings.tile).map_blocks(unpack, meta=np.empty((0, 0), bool))


def _solve_tiles(sheet: xr.DataArray, guide: Network, settings: LevelSet, search: int) -> list[_Solved]:
    _, height, width = sheet.shape
    near = shapely.box(*(guide.points - search).T, *(guide.points + search).T)
    blocks = cut_blocks(height, width, settings.tile, settings.tile // 4 + search, touching=near)
    return map_blocks(partial(_solve_tile, guide, settings, search), sheet, blocks, "Aligning")


def _solve_tile(guide: Network, settings: LevelSet, search: int, image: np.ndarray, block: Block) -> _Solved:
    seen = ((guide.points > block.origin - search) & (guide.points < np.add(block.view[2:], search))).all(axis=1)
    index, edges = np.flatnonzero(seen), (np.cumsum(seen) - 1)[guide.edges[seen[guide.edges].all(axis=1)]]
    start = guide.points[index] - block.origin - 0.5  # whole coordinates at pixel centers
    # The text does not state the scale of u. In standard deviations, its weight of 3 balances the two terms.
    colors = (image - image.mean(axis=(0, 1))).astype(np.float32) / max(image.std(axis=(0, 1)).mean(), 8)

    points, radius, narrowest = start, float(search), settings.width / 2 + 1
    distance = _distance_to(points[edges], image.shape[:2])
    area, shape = distance <= radius, distance <= settings.width / 2
    lightness = colors.sum(axis=2)
    foreground = area & (lightness < (np.quantile(lightness[area], min(narrowest / search, 0.5)) if area.any() else 0))
    affine = np.zeros(6)
    for _ in range(_MAX_TURNS):
        if not foreground.any() or foreground.all():
            break
        before = foreground & area
        foreground = _color_cost(colors, foreground) + settings.weight * _shape_cost(area, shape) < 0
        affine, points = _fit_shape(foreground & area, start, affine, blur=max(radius / 2, settings.width / 3))
        distance = _distance_to(points[edges], image.shape[:2])
        radius = max(radius * _SHRINK, narrowest)
        area, shape = area & (distance <= radius), distance <= settings.width / 2
        if radius == narrowest and np.array_equal(before, foreground & area):
            break

    labeled = foreground & area
    side = 2 * round(settings.width / 2) + 1
    cover = cv2.blur(labeled.astype(np.float32), (side, side))
    evidence = np.minimum(6 * map_coordinates(cover, points.T[::-1], order=1, mode="nearest") - 1, 1)
    (left, top), (right, bottom) = np.reshape(block.core, (2, 2)) - block.view[:2]
    return _Solved(block, index, points - start, evidence, np.packbits(labeled[top:bottom, left:right]))


def _color_cost(colors: np.ndarray, foreground: np.ndarray) -> np.ndarray:
    """What the first term gains when a pixel joins the foreground: (u - c1)^2 - (u - c2)^2."""
    c1, c2 = (np.array(cv2.mean(colors, side.view(np.uint8))[:3], np.float32) for side in (foreground, ~foreground))
    return colors @ (2 * (c2 - c1)) + (c1 @ c1 - c2 @ c2)


def _shape_cost(area: np.ndarray, shape: np.ndarray) -> np.ndarray:
    """The same for the second term: (H(L) - H(psi))^2 - H(psi)^2."""
    return area * (1 - 2 * shape.astype(np.float32))


def _fit_shape(target: np.ndarray, start: np.ndarray, affine: np.ndarray, blur: float) -> tuple[np.ndarray, np.ndarray]:
    """Descend the second term over the six affine parameters, with H smoothed by `blur`.

    The shape keeps its area, so the term falls as its overlap with the target grows.
    """
    smooth = cv2.GaussianBlur(target.astype(np.float32), (0, 0), blur)
    fields = [field / max(smooth.max(), 1e-6) for field in (smooth, *np.gradient(np.pad(smooth, 1, "edge"))[::-1])]
    fields[1:] = [field[1:-1, 1:-1] for field in fields[1:]]
    basis = np.column_stack([np.ones(len(start)), (start - start.mean(axis=0)) / (max(target.shape) / 4)])

    def energy(parameters: np.ndarray) -> tuple[float, np.ndarray]:
        points = start + basis @ parameters.reshape(3, 2)
        overlap, *slopes = (map_coordinates(field, points.T[::-1], order=1) for field in fields)
        gradient = -(basis.T @ np.column_stack(slopes)).ravel() / len(start)
        return _RIGIDITY * parameters @ parameters - overlap.mean(), gradient + 2 * _RIGIDITY * parameters

    bounds = [(value - blur, value + blur) for value in affine]
    affine = minimize(energy, affine, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 8}).x
    return affine, start + basis @ affine.reshape(3, 2)


def _distance_to(segments: np.ndarray, shape: tuple[int, ...]) -> np.ndarray:
    canvas = np.ones(shape, np.uint8)
    cv2.polylines(canvas, list(np.rint(segments).astype(np.int32)), False, 0)
    return cv2.distanceTransform(canvas, cv2.DIST_L2, cv2.DIST_MASK_5)
