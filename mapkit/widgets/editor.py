"""What the widgets that are drawn in share."""

from typing import Any

import ipywidgets
import numpy as np
import shapely
import xarray as xr

from mapkit.errors import FeatureError
from mapkit.lines.snapping import snap_in_pixels
from mapkit.widgets.saving import Saving
from mapkit.widgets.sketch import Sketch
from mapkit.widgets.view import SheetView


class Editor(Saving):
    """A sheet view to draw on. A subclass says what a click should `pick`."""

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
        self.buttons([*self.view.commands(), *self.sketch.commands()])

    def pick(self, point: shapely.Point) -> None:
        """Answer a click that is not part of a sketch."""
        raise NotImplementedError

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

    def _on_pointer(self, event: str, point: shapely.Point) -> None:
        if self.sketch.shape:
            self.sketch.on_pointer(event, point)
        elif event == "click":
            self.pick(point)
