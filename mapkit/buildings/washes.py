"""Measure a block's washes against the paper nearby, which browns more than a pale wash tints."""

import cv2
import numpy as np

from mapkit.buildings.colors import WHITE
from mapkit.samples.sanborn_sheets.coloring import BROWNING

_LETTERING = np.ones((7, 7), np.uint8)
_CELL = 6  # pixels
_REACH = 4  # cells
_DARKEST_PAPER = 0.65
_TINT = 7  # gray levels, in the one direction that neither dirt nor age moves paper in
_ACROSS = np.cross((1, 1, 1), BROWNING) / np.linalg.norm(np.cross((1, 1, 1), BROWNING))


def washes(image: np.ndarray, inside: np.ndarray, paper: np.ndarray) -> list[np.ndarray]:
    """Give maps of how much of the open ground nearby is tinted; and of red, green and blue, where paper is `WHITE`.

    `inside` is the chance that a pixel is in a building, and `paper` the sheet's usual color.
    """
    plain = cv2.morphologyEx(image, cv2.MORPH_CLOSE, _LETTERING)
    colors, is_open = plain[::_CELL, ::_CELL].astype(np.float32), inside[::_CELL, ::_CELL] < 0.1
    is_tinted = np.abs((colors - paper) @ _ACROSS) > _TINT
    is_bare = is_open & ~is_tinted & ((colors / paper).min(axis=2) > _DARKEST_PAPER)
    is_bare &= colors.min(axis=2) < 255  # beyond the scan
    tinted, nearby = _mean_nearby(is_tinted[..., None], is_open, np.zeros(1)), _mean_nearby(colors, is_bare, paper)
    size = image.shape[1::-1]
    relative = cv2.divide(plain, cv2.resize(np.rint(nearby).astype(np.uint8), size), scale=WHITE)
    return [cv2.resize(tinted, size), *cv2.split(relative)]


def _mean_nearby(values: np.ndarray, counted: np.ndarray, otherwise: np.ndarray) -> np.ndarray:
    """Average (rows, columns, K) values over the counted cells around each cell. Far from any, take `otherwise`."""
    weighted = np.dstack([values * counted[..., None], counted]).astype(np.float32)
    sums = cv2.GaussianBlur(weighted, (0, 0), _REACH) + 0.01 * np.r_[otherwise, 1].astype(np.float32)
    return sums[..., :-1] / sums[..., -1:]
