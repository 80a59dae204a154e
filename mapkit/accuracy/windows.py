"""Random windows that training never saw."""

from collections.abc import Sequence

import numpy as np
import shapely
import xarray as xr

from mapkit.engine.model import Model
from mapkit.errors import ArgumentError
from mapkit.sheets.face import face_in_pixels
from mapkit.sheets.frame import Frame
from mapkit.sheets.panels import crop

CONTEXT = 96  # pixels of sheet around a window, for the tracer and the model to see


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
        free = face_in_pixels(sheet).difference(seen_by(model, frame))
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
        crop(sheet, square.buffer(CONTEXT).bounds).assign_attrs(panel=frame.to_scan(square).wkt)
        for sheet, frame, square in (cells[number] for number in rng.permutation(len(cells))[:count])
    ]


def seen_by(model: Model, frame: Frame) -> shapely.Geometry:
    """The part of a sheet, in its pixels, that a model or its forebears were trained on."""
    return frame.from_scan(shapely.from_wkt(model.training.get("seen", {}).get(frame.fingerprint, "POLYGON EMPTY")))
