"""TGGM as published: RGB sliding windows, and seeds that are augmented by shifts."""

from collections.abc import Iterator

import numpy as np
import shapely
import torch
import xarray as xr

from mapkit.errors import ArgumentError
from mapkit.networks.tggm import TGGM, TGGMSettings, Windows
from mapkit.symbols.boxes import one_each
from mapkit.symbols.candidates import Cutter
from mapkit.symbols.clustering import as_tensor, settle
from mapkit.symbols.seeds import Seeds
from mapkit.training.optimization import Optimization

_SYMBOL, _WINDOW, _STRIDE, _SHIFT = 28, 48, 20, 10  # pixels
_BATCH, _EPOCHS, _MOST_STEPS = 100, 200, 600
_MOST_WINDOWS = 100_000


def cluster(
    sheet: xr.DataArray, seeds: Seeds, area: shapely.Geometry, rng: np.random.Generator, device: torch.device
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (N, 2) centers of the windows, and each one's chance of holding a symbol."""
    cutter = Cutter(sheet, _SYMBOL / seeds.size.max(), np.array([_WINDOW, _WINDOW]))
    if (count := area.area * (cutter.zoom / _STRIDE) ** 2) > _MOST_WINDOWS:
        raise ArgumentError(
            f"preset='paper' takes {_MOST_WINDOWS:,} windows, not {count:,.0f}. Give a smaller within=."
        )
    found = cutter.sliding(area, _STRIDE)
    if not len(found.windows):
        return found.centers, np.zeros(0)
    # On pale RGB the perceptrons die and one cluster takes every window, so ink is measured up from the paper.
    paper = np.median(found.windows[:, ::8, ::8], axis=(0, 1, 2)).astype(np.uint8)
    windows, wanted, unwanted = (
        paper - np.minimum(pictures, paper)
        for pictures in (found.windows, _shifted(cutter, seeds.centers), _shifted(cutter, seeds.rejected))
    )

    def some(windows: np.ndarray, count: int = _BATCH) -> np.ndarray:
        return windows[rng.integers(len(windows), size=count)] if len(windows) else windows

    def batches(chance: np.ndarray) -> Iterator[Windows]:
        members = np.flatnonzero(chance > 0.5)
        while True:
            from_seeds = rng.binomial(_BATCH, len(wanted) / (len(wanted) + len(members)))
            targets = np.vstack([some(wanted, from_seeds), windows[some(members, _BATCH - from_seeds)]])
            yield Windows(as_tensor(some(windows)), as_tensor(targets), as_tensor(some(unwanted)))

    steps = min(_EPOCHS * -(-len(windows) // _BATCH), _MOST_STEPS)
    network, first = TGGM(TGGMSettings(), (3, _WINDOW, _WINDOW)), np.zeros(len(windows))
    chance = settle(network, windows, first, batches, steps, Optimization(1e-3, 0), device)
    # Neighboring windows overlap, and show the same symbol.
    kept = one_each(found.centers, chance, np.full(2, _WINDOW / cutter.zoom))
    return found.centers[kept], chance[kept]


def _shifted(cutter: Cutter, centers: np.ndarray) -> np.ndarray:
    """Cut a window at every shift about each center."""
    side = _WINDOW + 2 * _SHIFT
    pictures = np.array([cutter.picture_at(center, _SHIFT) for center in centers], np.uint8).reshape(-1, side, side, 3)
    shifts = np.lib.stride_tricks.sliding_window_view(pictures, (_WINDOW, _WINDOW), axis=(1, 2))
    return shifts.transpose(0, 1, 2, 4, 5, 3).reshape(-1, _WINDOW, _WINDOW, 3)
