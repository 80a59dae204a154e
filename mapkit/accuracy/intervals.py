"""An accuracy figure fit to publish: scores of traced windows, with bootstrap intervals."""

import logging
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.accuracy.scoring import tally
from mapkit.engine.examples import prepare_examples
from mapkit.engine.model import Model
from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import check_features
from mapkit.sheets.frame import Frame

_log = logging.getLogger(__name__)
_RESAMPLES = 4000
_FEWEST = 5  # windows; an interval from fewer means little
ALL = "all"


def measure(
    model: Model,
    examples: Iterable[tuple],
    groups: Mapping[str, str] | Callable[[xr.DataArray], str] | None = None,
    tolerance: float = 7,
    level: float = 0.95,
    seed: int = 0,
) -> pd.DataFrame:
    """Score a model against traced windows, with percentile bootstrap intervals over the windows.

    Parameters
    ----------
    examples
        ``(sheet, truth, labeled_area)`` for each window, as ``SeedLabeler.examples`` gives them.
        One with no labeled area is unfinished, and is left out.
    groups
        The group of each sheet, such as its decade: a dict by file name, or a function of the sheet.
    tolerance
        How many pixels a line may lie from the truth.

    Returns
    -------
    A row for each `group` and `score`, the group ``all`` first: its `value`, the `low` and `high`
    ends of its interval, and the number of `windows`.
    """
    if not 0 < level < 1:
        raise ArgumentError(f"level must lie between 0 and 1, not {level}.")
    listed = list(examples)
    finished = [example for example in listed if len(example) == 3 and example[2] is not None]
    if not finished:
        raise FeatureError("No window is finished. Trace each one, then press 'All labeled', even if it is empty.")
    if len(finished) < len(listed):
        _log.warning("%d unfinished windows are left out, which can bias the scores.", len(listed) - len(finished))
    windows = prepare_examples([_with_own_truth(*window) for window in finished], model.default_class)
    membership = np.array([_group_of(window.sheet, groups) for window in windows])
    tallies = [tally(model, window, tolerance) for window in windows]
    names, counts = list(tallies[0].index), np.array(tallies)

    rows, rng = [], np.random.default_rng(seed)
    for group in dict.fromkeys([ALL, *sorted(membership)]):
        own = counts if group == ALL else counts[membership == group]
        draws = rng.multinomial(len(own), np.full(len(own), 1 / len(own)), _RESAMPLES)
        for name, (parts, wholes) in zip(names, own.transpose(1, 2, 0), strict=True):
            value = parts.sum() / wholes.sum() if wholes.any() else np.nan
            defined = draws[draws @ wholes > 0]
            ratios, enough = defined @ parts / (defined @ wholes), np.count_nonzero(wholes) >= _FEWEST
            low, high = np.quantile(ratios, [(1 - level) / 2, (1 + level) / 2]) if enough else (np.nan, np.nan)
            rows.append((group, name, value, low, high, len(own)))
    return pd.DataFrame(rows, columns=["group", "score", "value", "low", "high", "windows"])


def _with_own_truth(sheet: xr.DataArray, truth: Any, area: Any) -> tuple:
    """A truth may miss a window. One that misses the window's whole scan is left as it is, to be refused."""
    if truth is not None:
        frame, name = Frame.of(sheet), check_features(truth, "truth")
        shapes = project_to_pixels(truth.geometry, frame, name)
        if shapely.intersects(frame.from_scan(shapely.box(0, 0, *sheet.attrs["scan_size"])), shapes).any():
            truth = truth[shapely.intersects(frame.box, shapes)]
    return sheet, truth, area


def _group_of(sheet: xr.DataArray, groups: Mapping[str, str] | Callable[[xr.DataArray], str] | None) -> str:
    if groups is None:
        return ALL
    if callable(groups):
        return str(groups(sheet))
    if sheet.name not in groups:
        raise ArgumentError(f"groups does not name {sheet.name}. Its keys must be the sheets' file names.")
    return str(groups[str(sheet.name)])
