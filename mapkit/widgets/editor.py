"""What the widgets that save to a label file share."""

from pathlib import Path
from typing import Any

import ipywidgets
import numpy as np
import shapely
import xarray as xr

from mapkit.errors import FeatureError
from mapkit.lines.snapping import snap_in_pixels
from mapkit.review.label_file import Change
from mapkit.review.worksheet import Worksheet
from mapkit.widgets.base import Command, Widget
from mapkit.widgets.sketch import Sketch
from mapkit.widgets.view import SheetView


class Editor(Widget):
    """A sheet view to draw on, over a `worksheet`. A subclass says how to `refresh`, and what to `pick`."""

    worksheet: Worksheet
    scan: xr.DataArray

    def __init__(self, height: int) -> None:
        super().__init__()
        self.view = SheetView(height, self.update_stills)
        self.sketch = Sketch(self.view)
        self.snapping = ipywidgets.Checkbox(
            True, description="Snap lines to the ink", indent=False, layout={"width": "auto"}
        )
        self.view.on_pointer = self.guarded(self._on_pointer)
        self.listen_to_keys(self.view.map)
        self.history_buttons = self.buttons(
            [
                *self.view.commands(),
                *self.sketch.commands(),
                Command("ctrl+z", self.undo, "Undo"),
                Command("ctrl+y", self.redo, "Redo"),
                Command("ctrl+shift+z", self.redo),
            ]
        )

    @property
    def path(self) -> Path:
        """The GeoPackage in which every action is saved."""
        return self.worksheet.file.path

    def refresh(self) -> None:
        """Show the worksheet as it is now."""
        raise NotImplementedError

    def pick(self, point: shapely.Point) -> None:
        """Answer a click that is not part of a sketch."""
        raise NotImplementedError

    def replayed(self, changes: list[Change]) -> None:
        """Show what an undo or a redo has changed."""
        self.refresh()

    def undo(self) -> None:
        """Take back the last action, even one from before a restart."""
        self._replay(self.worksheet.undo(), "undo")

    def redo(self) -> None:
        """Make the last undone action again."""
        self._replay(self.worksheet.redo(), "redo")

    def recover(self) -> None:
        """Show the true state again after a refused action."""
        self.refresh()

    def picture(self) -> np.ndarray:
        """What the widget shows now."""
        return self.view.picture()

    def on_sheet(self, shape: shapely.Geometry) -> Any:
        """Check a drawn shape, and snap it to the ink if it is a line and the user wants that."""
        if not shape.intersects(self.view.frame.outline):
            raise FeatureError("That lies off the sheet.")
        if isinstance(shape, shapely.LineString) and self.snapping.value:
            return snap_in_pixels(self.scan, shape) or shape
        return shape

    def _replay(self, replayed: tuple[str, list[Change]] | None, verb: str) -> None:
        if replayed:
            self.replayed(replayed[1])
        self.say(f"{verb.title()}: {replayed[0]}." if replayed else f"There is nothing to {verb}.")

    def _on_pointer(self, event: str, point: shapely.Point) -> None:
        if self.sketch.shape:
            self.sketch.on_pointer(event, point)
        elif event == "click":
            self.pick(point)
