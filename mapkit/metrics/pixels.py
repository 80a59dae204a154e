"""Scores of one pixel mask against another."""

from dataclasses import dataclass
from typing import Any

import dask
import dask.array as da

from mapkit.errors import ArgumentError


@dataclass(frozen=True)
class PixelScores:
    """Precision, recall and F1, each from 0 to 1. A share of nothing counts as 1."""

    precision: float
    recall: float
    f1: float


def pixel_scores(found: Any, truth: Any) -> PixelScores:
    """Compare two masks of one shape (NumPy, dask or xarray), in which every nonzero pixel is marked."""
    ours, theirs = da.asarray(found) != 0, da.asarray(truth) != 0
    if ours.shape != theirs.shape:
        raise ArgumentError(f"found has shape {ours.shape} and truth {theirs.shape}. Give masks of the same grid.")
    both, marked, true = map(int, dask.compute((ours & theirs).sum(), ours.sum(), theirs.sum()))
    return PixelScores(_share(both, marked), _share(both, true), _share(2 * both, marked + true))


def _share(part: int, whole: int) -> float:
    return part / whole if whole else 1.0
