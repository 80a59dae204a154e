"""An accuracy figure fit to publish: random unseen windows, traced blind, scored with bootstrap intervals."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence

import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.model import Model
from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import polygon_parts
from mapkit.sheets.face import face_in_pixels
from mapkit.sheets.frame import Frame
from mapkit.sheets.panels import crop

_log = logging.getLogger(__name__)
_CONTEXT = 96  # pixels of sheet around a window, for the tracer and the model to see
_RESAMPLES = 4000
_FEWEST = 5  # windows; an interval from fewer means little
ALL = "all"


def draw_windows(
    sheets: xr.DataArray | Sequence[xr.DataArray], model: Model, count: int = 20, size: int = 512, seed: int = 0
) -> list[xr.DataArray]:
    """Draw squares of `size` pixels at random from the parts of the map faces that the model's training never saw.

    They do not overlap, and each is a small sheet. Trace them in a `SeedLabeler`, in their order.
    """
    if count < 1 or size < 32:
        raise ArgumentError(f"count must be at least 1 and size at least 32, not {count} and {size}.")
    rng, cells = np.random.default_rng(seed), []
    for sheet in [sheets] if isinstance(sheets, xr.DataArray) else sheets:
        frame = Frame.of(sheet)
        free = face_in_pixels(sheet).difference(_seen(model, frame))
        if not free.is_empty:
            low, high = np.reshape(free.bounds, (2, 2))
            start = np.ceil(low + rng.random(2) * ((high - low) % size - 1).clip(0))  # no strip is always left out
            left, top = np.mgrid[start[0] : high[0] : size, start[1] : high[1] : size].reshape(2, -1)
            squares = shapely.box(left, top, left + size, top + size)
            cells += [(sheet, frame, square) for square in squares[shapely.covers(free, squares)]]
    if len(cells) < count:
        raise ArgumentError(
            f"Only {len(cells)} windows of {size} pixels lie outside what the model was trained on, not {count}. "
            "Give sheets that it has not seen, or ask for fewer or smaller windows."
        )
    return [
        crop(sheet, square.buffer(_CONTEXT).bounds).assign_attrs(panel=frame.to_scan(square).wkt)
        for sheet, frame, square in (cells[number] for number in rng.permutation(len(cells))[:count])
    ]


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
    windows = prepare_examples(finished, model.default_class)
    membership = np.array([_group_of(window.sheet, groups) for window in windows])
    tallies = [_tally(model, window, tolerance) for window in windows]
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


def _seen(model: Model, frame: Frame) -> shapely.Geometry:
    return frame.from_scan(shapely.from_wkt(model.training.get("seen", {}).get(frame.fingerprint, "POLYGON EMPTY")))


def _group_of(sheet: xr.DataArray, groups: Mapping[str, str] | Callable[[xr.DataArray], str] | None) -> str:
    if groups is None:
        return ALL
    if callable(groups):
        return str(groups(sheet))
    if sheet.name not in groups:
        raise ArgumentError(f"groups does not name {sheet.name}. Its keys must be the sheets' file names.")
    return str(groups[str(sheet.name)])


def _tally(model: Model, window: Example, tolerance: float) -> pd.DataFrame:
    """Give each score's part and whole in one window, summed over the classes."""
    frame, area = window.frame, shapely.union_all(polygon_parts([window.area])[0])
    if area.intersection(_seen(model, frame)).area >= 1:
        raise ArgumentError(f"The model was trained on this part of {frame.name}. Take windows from draw_windows.")
    if len(model.classes) > 1 and (unknown := set(window.classes) - set(model.classes)):
        raise FeatureError(
            f"The truth has the classes {sorted(unknown)}; the model has {list(model.classes)}. Rename them."
        )
    # The window's surroundings are extracted too, so that its edge cuts results just as it cuts the truth.
    surroundings = window.sheet.assign_attrs(panel=None)
    found = model.extract(surroundings, within=frame.to_world(area.buffer(_CONTEXT, join_style="mitre")))
    shapes = project_to_pixels(found.geometry, frame, "The results")
    tallies = []
    for name in model.classes:
        truth = window.shapes[window.classes == name] if len(model.classes) > 1 else window.shapes
        tallies.append(
            pd.DataFrame(model.tally(shapes[(found["label"] == name).to_numpy(bool)], truth, area, tolerance)).T
        )
    return sum(tallies)
