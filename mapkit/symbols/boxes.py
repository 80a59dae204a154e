"""Boxes of one size, as their centers."""

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

_APART = 0.6  # of a box's width or height; two symbols lie at least this far apart


def centers_of(boxes: np.ndarray) -> np.ndarray:
    """Give the (N, 2) middles of shapes' bounds."""
    return shapely.bounds(boxes).reshape(-1, 2, 2).mean(axis=1)


def sizes_of(boxes: np.ndarray) -> np.ndarray:
    """Give the (N, 2) widths and heights of shapes' bounds."""
    return np.diff(shapely.bounds(boxes).reshape(-1, 2, 2), axis=1)[:, 0]


def boxes_at(centers: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Make boxes of a (width, height), or of one for each center."""
    return shapely.box(*(centers - size / 2).T, *(centers + size / 2).T)


def peaks(scores: np.ndarray, size: np.ndarray, floor: float) -> np.ndarray:
    """List the (N, 2) columns and rows at which a map is above `floor`, and highest within a part of a box."""
    width, height = np.maximum(np.rint(_APART * size).astype(int) | 1, 3)
    return np.argwhere((scores > floor) & (scores == cv2.dilate(scores, np.ones((height, width), np.uint8))))[:, ::-1]


def one_each(centers: np.ndarray, scores: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Of centers too near to be different symbols, keep the one that scores highest. Returns their positions."""
    near = KDTree(centers / size).query_ball_point(centers / size, _APART, p=np.inf)
    free, kept = np.ones(len(centers), bool), []
    for number in np.argsort(-scores, kind="stable"):
        if free[number]:
            kept.append(number)
            free[near[number]] = False
    return np.array(kept, int)


def near_any(centers: np.ndarray, others: np.ndarray, size: np.ndarray) -> np.ndarray:
    """Mark the centers that stand for the same symbol as one of the others."""
    return KDTree(others / size).query(centers / size, p=np.inf)[0] < _APART
