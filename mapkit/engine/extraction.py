"""Run a network over a whole sheet, block by block, at the model's resolution."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cv2
import numpy as np
import shapely
import torch
import xarray as xr

from mapkit.features.coordinates import area_in_pixels
from mapkit.sheets.blocks import Block, cut_blocks, has_scheduler, map_blocks
from mapkit.sheets.face import face_in_pixels
from mapkit.sheets.frame import Frame

Result = TypeVar("Result")
_MAX_THREADS = 8  # each holds a block's feature maps


@dataclass(frozen=True)
class Tiling:
    """Block `size` and `halo` in the model's pixels, and the `stride` that a network's input sides must divide by."""

    size: int
    halo: int
    stride: int


@dataclass(frozen=True)
class View:
    """A block as a network sees it: `image` is resampled by `zoom` (x and y) and padded to the stride."""

    image: np.ndarray
    block: Block
    zoom: np.ndarray
    lead: np.ndarray  # the padding on the left and at the top

    def to_sheet(self, points: np.ndarray) -> np.ndarray:
        """Take (N, 2) points from the image to the sheet's pixels."""
        return (points - self.lead) / self.zoom + self.block.origin


def search_area(sheet: xr.DataArray, within: Any) -> shapely.Geometry:
    """Where to look, in pixels: `within`, or by default the map face."""
    return face_in_pixels(sheet) if within is None else area_in_pixels(within, Frame.of(sheet), "within")


def map_views(
    predict: Callable[[View], Result], sheet: xr.DataArray, area: shapely.Geometry, zoom: float, tiling: Tiling
) -> list[Result]:
    """Call `predict` on each block that touches the area."""
    _, height, width = sheet.shape
    blocks = cut_blocks(height, width, round(tiling.size / zoom), math.ceil(tiling.halo / zoom), touching=area)
    corner = np.array(Frame.of(sheet).corner)
    run = partial(map_blocks, partial(_on_view, predict, zoom, tiling.stride, corner), sheet, blocks, "Extracting")
    if has_scheduler():
        return run()
    # Whole blocks on single threads keep the cores busier than one block on many.
    cores = torch.get_num_threads()
    workers = min(cores, len(blocks), _MAX_THREADS)
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,)) as pool:
            return run(scheduler=pool)
    finally:
        torch.set_num_threads(cores)


def _on_view(
    predict: Callable[[View], Result], zoom: float, stride: int, corner: np.ndarray, image: np.ndarray, block: Block
) -> Result:
    size = np.array(image.shape[1::-1])
    zoomed = np.maximum(np.round(size * zoom).astype(int), 1)
    if zoom != 1:
        image = cv2.resize(image, zoomed, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC)
    # A strided network's answer depends a little on where its grid falls. Tie that to the scan, not to a slice.
    lead = np.rint((corner + block.origin) * zoom).astype(int) % stride
    (left, top), (right, bottom) = lead, -(lead + zoomed) % stride
    image = cv2.copyMakeBorder(image, top, bottom, left, right, cv2.BORDER_CONSTANT, value=(255, 255, 255))
    with torch.inference_mode():
        return predict(View(image, block, zoomed / size, lead))
