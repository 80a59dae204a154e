"""Small square pictures of places on a sheet."""

from functools import partial

import cv2
import numpy as np
import xarray as xr

from mapkit.sheets.blocks import Block, map_blocks


def cut_outs(sheet: xr.DataArray, bounds: np.ndarray, surroundings: float, size: int) -> list[np.ndarray]:
    """Picture each of (N, 4) bounds in pixels, in a square `surroundings` times its longer side, at `size` pixels."""
    corners = bounds.reshape(-1, 2, 2)
    half = np.maximum(surroundings * np.ptp(corners, axis=1).max(axis=1, keepdims=True) / 2, 4)
    squares = np.rint(np.hstack([corners.mean(axis=1) - half, corners.mean(axis=1) + half])).astype(int)
    last = np.array(sheet.shape[:0:-1])
    views = np.hstack([squares[:, :2].clip(0, last - 1), squares[:, 2:].clip(1, last)])
    blocks = [Block(tuple(square), tuple(view)) for square, view in zip(squares.tolist(), views.tolist(), strict=True)]
    return map_blocks(partial(_squared, size), sheet, blocks)


def _squared(size: int, image: np.ndarray, block: Block) -> np.ndarray:
    left, top, right, bottom = np.abs(np.subtract(block.view, block.core))
    whole = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    return cv2.resize(whole, (size, size), interpolation=cv2.INTER_AREA if len(whole) > size else cv2.INTER_CUBIC)
