"""Find how far a guide lies off its sheet as a whole, before anything is known of the line's look.

Short pieces of the guide vote for every shift that would put them on a ridge of their own
direction. Each ridge shape keeps its own tally, and the sharpest tally decides.
"""

import cv2
import numpy as np
import xarray as xr
from scipy.ndimage import gaussian_filter

from mapkit.features.network import Network
from mapkit.lines.profile import HALF_WIDTH, INKS, RIDGES
from mapkit.lines.strips import read_strips

_VOTERS = 160
_SLACK = 7  # pixels across within which a piece takes its best ridge
_PIECE = 24  # pixels of guide to a vote
_CELL = 8  # pixels along the line that are averaged into one
_SURE = 3.0  # the sharpness that a shift past `search` must have
_STEP = 2  # pixels between the shifts tried


def find_shift(sheet: xr.DataArray, network: Network, classes: np.ndarray, search: float, reach: float) -> np.ndarray:
    """Return the (x, y) move, at most `reach` each way, that best puts the network on the print.

    `classes` tells which source lines look alike. A move past `search` needs clearly better evidence.
    """
    steps = np.arange(-(reach // _STEP), reach // _STEP + 1) * _STEP
    shifts = np.stack(np.meshgrid(steps, steps), axis=2)
    distance = np.linalg.norm(shifts, axis=2)
    # On a straight line many shifts fit alike, so the smallest is favored a little; one past `search`, by a fifth.
    credit = 1 - 0.2 * np.clip(distance / search - 0.5, 0, 1) - 0.03 * distance / reach
    total = np.zeros(distance.shape)
    for name in np.unique(classes[network.source]):
        tallies = _tally(sheet, network.subset(classes[network.source] == name), shifts)
        tallies -= gaussian_filter(tallies, (12, 12, 0), mode="reflect")  # dense print nearby is no evidence
        sharpness = tallies / (tallies.std(axis=(0, 1)) + 0.1)  # the floor discounts rare inks
        best = sharpness[..., (sharpness * credit[..., None]).max(axis=(0, 1)).argmax()]
        total += best * best.max()
    score = total * credit - 1e-6 * distance
    if total.flat[score.argmax()] < _SURE**2:
        score[distance > search] = -np.inf
    # The sheet is mirrored past its edge, and a shift that takes the whole guide there has found only that.
    low, high = network.points.min(axis=0), network.points.max(axis=0)
    score[((high + shifts < 0) | (low + shifts > sheet.shape[:0:-1])).any(axis=2)] = -np.inf
    return shifts[np.unravel_index(score.argmax(), score.shape)].astype(float)


def _tally(sheet: xr.DataArray, network: Network, shifts: np.ndarray) -> np.ndarray:
    """Sum the votes: (rows, columns, shapes) for (rows, columns, 2) shifts."""
    pieces = network.resampled(_PIECE)
    starts, stops = pieces.points[pieces.edges].transpose(1, 0, 2)
    middles = (starts + stops) / 2
    inside = ((middles >= 0) & (middles < sheet.shape[:0:-1])).all(axis=1)
    merit = np.minimum(pieces.lengths / _PIECE, 0.7) + inside + 0.1 * np.random.default_rng(0).random(len(middles))
    voters = np.argsort(-merit)[:_VOTERS]
    across = (stops - starts)[voters] @ np.array([[0, 1], [-1, 0]]) / np.maximum(pieces.lengths[voters, None], 1e-9)

    cells = int(np.ceil(shifts.max() * np.sqrt(2) / _CELL)) + 1
    reach = cells * _CELL + HALF_WIDTH
    along = np.arange(-(cells + 0.5) * _CELL + 1, (cells + 0.5) * _CELL, 2)
    strips = read_strips(sheet, middles[voters], across, reach, along, _in_cells)
    scales = np.mean([_responses(strip).std(axis=(0, 1)) for strip in strips[:: len(strips) // 12 + 1]], axis=0) + 0.5

    tallies = np.zeros((*shifts.shape[:2], 2 * len(scales)), np.float32)
    for strip, normal, length in zip(strips, across, pieces.lengths[voters], strict=True):
        responses = _responses(strip) / scales.astype(np.float32)
        # The guide bends a little differently from the print, so a piece takes the best ridge nearby.
        votes = np.dstack([cv2.dilate(sign * responses, np.ones((1, _SLACK), np.uint8)) for sign in (1, -1)])
        votes = np.clip(votes, 0, 3, out=votes) * np.float32(length / _PIECE)
        row = np.rint(shifts @ [-normal[1], normal[0]] / _CELL).astype(int) + cells
        tallies += votes[row, np.rint(shifts @ normal).astype(int) + reach]
    return tallies / (pieces.lengths[voters].sum() / _PIECE + 8)


def _in_cells(pixels: np.ndarray) -> np.ndarray:
    count, _, width, _ = pixels.shape
    return pixels.reshape(count, -1, _CELL // 2, width, 3).mean(axis=2, dtype=np.float32)


def _responses(strip: np.ndarray) -> np.ndarray:
    """Filter (cells, across, 3) with every ridge shape in every ink."""
    inks = cv2.blur(strip @ INKS.T, (1, _PIECE // _CELL))
    return np.dstack([cv2.filter2D(inks, -1, ridge[None]) for ridge in RIDGES])
