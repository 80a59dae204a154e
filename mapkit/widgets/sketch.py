"""Turn clicks on a view into a shape."""

from collections.abc import Callable
from typing import Literal

import ipyleaflet
import numpy as np
import shapely

from mapkit.errors import FeatureError
from mapkit.review.edits import polygon_of
from mapkit.widgets.base import Command
from mapkit.widgets.view import SheetView

Shape = Literal["point", "box", "line", "polygon"]

HINTS = {
    "point": "Click the spot.",
    "box": "Click two opposite corners.",
    "line": "Click along the line; double-click, right-click or Enter ends it.",
    "polygon": "Click the corners; double-click, right-click or Enter closes it.",
}
_CLICKS = {"point": 1, "box": 2}


class Sketch:
    """While it has a `shape` to draw it takes the view's clicks, and hands each finished one to a callback."""

    def __init__(self, view: SheetView) -> None:
        self.shape: Shape | None = None
        self._view = view
        self._points: list[tuple[float, float]] = []
        self._done: Callable[[shapely.Geometry], None] = lambda shape: None
        self._rubber_band = ipyleaflet.Polyline(color="#ff2d00", weight=2, fill=False, pointer_events="none")
        view.map.add(self._rubber_band)

    def begin(self, shape: Shape | None, done: Callable[[shapely.Geometry], None] = lambda shape: None) -> None:
        """Drop what was being drawn, and draw this shape from now on."""
        self.shape, self._done = shape, done
        self._trace([])

    def commands(self) -> list[Command]:
        """The keys that end a shape, and take back its last click."""
        return [Command("enter", self.finish), Command("backspace", lambda: self._trace(self._points[:-1]))]

    def on_pointer(self, event: str, point: shapely.Point) -> None:
        """Take one of the view's mouse events."""
        if event == "mousemove" and self._points:
            self._show([*self._points, (point.x, point.y)])
        elif event in ("dblclick", "contextmenu") and self.shape not in _CLICKS:
            self.finish()
        # A double click comes as two clicks first.
        elif event == "click" and not (
            self._points and point.dwithin(shapely.Point(self._points[-1]), self._view.reach / 4)
        ):
            self._trace([*self._points, (point.x, point.y)])
            if len(self._points) == _CLICKS.get(self.shape or ""):
                self.finish()

    def finish(self) -> None:
        """End the shape. If it is refused or cannot be saved, its clicks are kept."""
        points = np.array(self._points)
        if not len(points):
            return
        try:
            self._done(self._geometry(points))
        except Exception:
            if self.shape in _CLICKS:
                self._trace([])
            raise
        self._trace([])

    def _geometry(self, points: np.ndarray) -> shapely.Geometry:
        if self.shape == "point":
            return shapely.Point(points[0])
        if self.shape == "polygon":
            return polygon_of(points)
        if len(points) < 2:
            raise FeatureError("That needs a second click.")
        if self.shape == "box" and np.ptp(points, axis=0).min() < 1:
            raise FeatureError("That box has no size. Click two opposite corners.")
        return shapely.LineString(points).envelope if self.shape == "box" else shapely.LineString(points)

    def _trace(self, points: list[tuple[float, float]]) -> None:
        self._points = points
        self._show(points)

    def _show(self, points: list[tuple[float, float]]) -> None:
        if self.shape == "box" and len(points) == 2:
            (left, top), (right, bottom) = points
            points = [(left, top), (right, top), (right, bottom), (left, bottom)]
        closing = points[:1] if self.shape != "line" else []
        self._rubber_band.locations = [[-y, x] for x, y in (*points, *closing)]
