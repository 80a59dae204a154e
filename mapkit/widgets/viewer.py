"""Look at a sheet and its features."""

from typing import Any

import ipywidgets
import numpy as np
import shapely

from mapkit.widgets import markup
from mapkit.widgets.base import Widget
from mapkit.widgets.layers import layers_of, sheet_among
from mapkit.widgets.view import SheetView


def show(*items: Any, height: int = 560, **named: Any) -> "Viewer":
    """Show a sheet of any size under layers of features: ``show(sheet, guide, found=rails)``.

    A layer is a GeoDataFrame, a GeoSeries or one geometry; a dict or a keyword names it. The sheet
    may be left out. Pixels travel over the kernel's own channel, so this needs no second port and no internet.
    """
    return Viewer(items, named, height)


class Viewer(Widget):
    """What `show` returns."""

    def __init__(self, items: tuple, named: dict[str, Any], height: int) -> None:
        super().__init__()
        self.view, self.details = SheetView(height, self.update_stills), ipywidgets.HTML()
        sheet, features = sheet_among(items, named)
        self.view.open(sheet)
        self.layers = layers_of(self.view.frame, features, named)
        self.view.draw(self.layers, look_at=self.view.frame.box.bounds)
        self.view.on_pointer = self.guarded(self._on_pointer)
        self.buttons(self.view.commands())
        self.listen_to_keys(self.view.map)
        self.lay_out(self.view.beside(self.view.legend, self.details))
        self.say("Drag and scroll to move. Click a feature for its attributes. Over the map, H hides the features.")

    def picture(self) -> np.ndarray:
        """What the widget shows now."""
        return self.view.picture()

    def _on_pointer(self, event: str, point: shapely.Point) -> None:
        if event != "click":
            return
        frame = self.view.frame
        on_scan, on_ground = frame.to_scan(point), frame.to_world(point)
        ground = f"; {on_ground.x:.9g}, {on_ground.y:.9g} in {frame.crs.name}" if frame.crs else ""
        self.say(f"Pixel x {on_scan.x:.1f}, y {on_scan.y:.1f}{ground}")
        hits = [
            (distance, layer, row)
            for layer in reversed(self.view.legend.shown)
            for row, distance in zip(*layer.under(point, self.view.reach), strict=True)
        ]
        if hits:
            _, layer, row = min(hits, key=lambda hit: hit[0])
            self.details.value = markup.attributes(layer.name, layer.row(row))
            self.view.draw(self.layers, selected=[layer.shapes[row]])
        elif self.details.value:
            self.details.value = ""
            self.view.draw(self.layers)
