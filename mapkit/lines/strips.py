"""Straighten the print along a network: one strip of pixels across the line at each point."""

from collections.abc import Callable
from functools import partial

import cv2
import numpy as np
import shapely
import xarray as xr
from scipy import sparse

from mapkit.features.network import Network
from mapkit.sheets.blocks import Block, cut_blocks, map_blocks

_BLOCK = 1024
_ROWS_AT_ONCE = 2**13  # OpenCV remaps fewer than 2**15


def normals(network: Network) -> np.ndarray:
    """Give each point a unit vector across its line. The sign is arbitrary."""
    steps = np.diff(network.points[network.edges], axis=1)[:, 0] @ np.array([1, 1j])
    doubled = steps**2 / np.maximum(np.abs(steps), 1e-9)  # doubling the angle makes opposite directions agree
    sums = np.zeros(len(network.points), complex)
    np.add.at(sums, network.edges, doubled[:, None])
    angles = np.angle(sums) / 2
    return np.column_stack([-np.sin(angles), np.cos(angles)])


def read_strips(
    sheet: xr.DataArray,
    points: np.ndarray,
    across: np.ndarray,
    reach: int,
    along: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray],
) -> np.ndarray:
    """Sample a turned rectangle about each point, and return what `reduce` makes of them.

    `reduce` gets (N, len(along), 2 * reach + 1, 3) uint8: the pixels at each offset `along` the
    line, and from -`reach` to `reach` in the direction `across`. Off the sheet they are mirrored,
    so that its edge does not look like a line.
    """
    _, height, width = sheet.shape
    homes = np.clip(points, 0, [width - 0.5, height - 0.5])
    halo = int(np.hypot(reach, np.abs(along).max())) + 2
    used = shapely.points(np.unique(homes // _BLOCK, axis=0) * _BLOCK + 0.5)
    blocks = cut_blocks(height, width, _BLOCK, halo, touching=used)
    found = map_blocks(partial(_sample, homes, points, across, reach, along, reduce), sheet, blocks)
    index, strips = (np.concatenate(parts) for parts in zip(*found, strict=True))
    return strips[np.argsort(index)]


def _sample(
    homes: np.ndarray,
    points: np.ndarray,
    across: np.ndarray,
    reach: int,
    along: np.ndarray,
    reduce: Callable[[np.ndarray], np.ndarray],
    image: np.ndarray,
    block: Block,
) -> tuple[np.ndarray, np.ndarray]:
    index = np.flatnonzero(block.owns(homes))
    grid = (np.arange(-reach, reach + 1) + 1j * along[:, None]).astype(np.complex64)
    centers, turns = (
        (xy @ np.array([1, 1j])).astype(np.complex64) for xy in (points[index] - block.origin - 0.5, across[index])
    )
    at_once, strips = max(_ROWS_AT_ONCE // len(along), 1), []
    for start in range(0, len(index), at_once):
        some = np.s_[start : start + at_once, None, None]
        spots = (centers[some] + turns[some] * grid).reshape(-1, grid.shape[1])
        x, y = np.ascontiguousarray(spots.real), np.ascontiguousarray(spots.imag)
        pixels = cv2.remap(image, x, y, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)
        strips.append(reduce(pixels.reshape(-1, *grid.shape, 3)))
    return index, np.concatenate(strips)


def along_lines(network: Network, values: np.ndarray, rounds: int) -> np.ndarray:
    """Smooth a value of the points along the edges. The spread is ``sqrt(rounds / 2)`` edges."""
    count = len(network.points)
    rows, columns = np.vstack([network.edges, network.edges[:, ::-1]]).T
    links = sparse.csr_array((0.5 / network.degrees[rows], (rows, columns)), shape=(count, count))
    for _ in range(rounds):
        values = 0.5 * values + links @ values
    return values
