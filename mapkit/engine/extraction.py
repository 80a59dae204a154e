"""Run a network over a whole sheet, block by block, at the model's resolution."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeVar

import cv2
import numpy as np
import shapely
import torch
import xarray as xr

from mapkit.features.coordinates import area_in_pixels
from mapkit.sheets.blocks import Block, cut_blocks, has_scheduler, stream_blocks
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

    def on_core(self, values: np.ndarray) -> np.ndarray:
        """Resample a map that covers the image, at any stride, onto the sheet's pixels in the block's core."""
        left, top, right, bottom = self.block.core
        cell = len(self.image) / len(values)
        first = ((np.array([left, top]) + 0.5 - self.block.origin) * self.zoom + self.lead) / cell - 0.5
        matrix, how = np.column_stack([np.diag(self.zoom / cell), first]), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return cv2.warpAffine(values, matrix, (right - left, bottom - top), flags=how, borderMode=cv2.BORDER_REPLICATE)


def search_area(sheet: xr.DataArray, within: Any) -> shapely.Geometry:
    """Where to look, in pixels: `within`, or by default the map face."""
    return (
        face_in_pixels(sheet, printed_only=True)
        if within is None
        else area_in_pixels(within, Frame.of(sheet), "within")
    )


def map_views(
    predict: Callable[[View], Result], sheet: xr.DataArray, area: shapely.Geometry, zoom: float, tiling: Tiling
) -> Iterator[Result]:
    """Call `predict` on each block that touches the area, and yield the results as they come."""
    _, height, width = sheet.shape
    blocks = cut_blocks(height, width, round(tiling.size / zoom), math.ceil(tiling.halo / zoom), touching=area)
    corner = np.array(Frame.of(sheet).corner)
    run = partial(stream_blocks, partial(_on_view, predict, zoom, tiling.stride, corner), sheet, blocks, "Extracting")
    if has_scheduler():
        yield from (result for _, result in run())
        return
    with core_pool(len(blocks)) as pool:
        yield from (result for _, result in run(scheduler=pool))


@contextmanager
def core_pool(jobs: int) -> Iterator[ThreadPoolExecutor]:
    """Share torch's cores out among threads. Whole blocks on single cores keep them busier than one block on many."""
    cores = torch.get_num_threads()
    workers = max(min(cores, jobs, _MAX_THREADS), 1)
    pool = ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(cores // workers,))
    try:
        yield pool
    finally:
        pool.shutdown(cancel_futures=True)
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
