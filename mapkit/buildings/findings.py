"""What either preset finds on a sheet, before it is put together into buildings. Positions are the sheet's pixels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

MARK_COLUMNS = ["x", "y", "width", "height", "name", "presence", "confidence"]


@dataclass(frozen=True)
class Findings:
    """Rooms and marks.

    Attributes
    ----------
    rooms
        The floors between the walls: `geometry`, `material`, `confidence`, `crossed` from 0 to 1 for
        a stable's cross, and the number of the `compartment`, which no solid wall divides.
    marks
        `MARK_COLUMNS`: the chance of the `presence` of a figure or a use, and `confidence` in its `name`.
    figure, wall
        The height of a story figure, and the width of the strip between two rooms.
    washes_suffice
        Whether a room with no mark on it is a building all the same.
    """

    rooms: pd.DataFrame
    marks: pd.DataFrame
    figure: float
    wall: float
    washes_suffice: bool = False


def mark_table(rows: np.ndarray, names: tuple[str, ...]) -> pd.DataFrame:
    """Make a table of rows of `MARK_COLUMNS`, in which names are positions."""
    marks = pd.DataFrame(rows, columns=MARK_COLUMNS)
    return marks.assign(name=np.array(names, object)[marks["name"].to_numpy(int)])
