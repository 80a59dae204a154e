"""How good a model is: on random traced windows, sheet by sheet, and as the labels grow."""

from mapkit.accuracy.intervals import measure
from mapkit.accuracy.scoring import by_sheet
from mapkit.accuracy.study import sample_size_study
from mapkit.accuracy.windows import draw_windows

__all__ = ["by_sheet", "draw_windows", "measure", "sample_size_study"]
