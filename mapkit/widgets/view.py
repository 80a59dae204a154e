"""The one sheet view: a Leaflet map whose picture the kernel redraws as it moves. Positions are the sheet's pixels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import cv2
import ipyleaflet
import ipywidgets
import numpy as np
import shapely
import traitlets
import xarray as xr

from mapkit.colors import PALETTE, SELECTED
from mapkit.sheets.frame import Frame
from mapkit.widgets.backdrop import Backdrop, Canvas, data_url
from mapkit.widgets.base import Command
from mapkit.widgets.layers import Layer, Style
from mapkit.widgets.legend import Legend

_MARGIN = 0.2  # of the view, drawn on each side so that a short pan finds a picture
_ZOOM_STEP, _MAX_ZOOM = 0.25, 6
_UNDERLAY = 1200  # pixels; the whole sheet at this size shows while a fresh picture is on its way
_FIRST_WIDTH, _LARGEST = 820, 4000
_REACH = 8  # screen pixels within which a click hits


class _Map(ipyleaflet.Map):
    # The echo of a move that has just ended would drag the map back from the next feature.
    center = traitlets.List([0.0, 0.0]).tag(sync=True, o=True, echo_update=False)
    zoom = traitlets.CFloat(0).tag(sync=True, o=True, echo_update=False)


class SheetView:
    """A `map` and its `legend`. The owner sets `on_pointer`, which gets each mouse event's name and place."""

    def __init__(self, height: int, on_redraw: Callable[[], None] = lambda: None) -> None:
        self.on_pointer: Callable[[str, shapely.Point], None] = lambda event, point: None
        self.legend = Legend(self._repaint)
        self._on_redraw = on_redraw
        self._size = np.array([_FIRST_WIDTH, height], float)
        self._underlay, self._overlay = ipyleaflet.ImageOverlay(), ipyleaflet.ImageOverlay()
        self._bare: Canvas | None = None
        self._canvas: Canvas | None = None
        self._drawn_for: tuple[float, shapely.Polygon] | None = None
        self._highlight: Sequence[Layer] = ()
        self._steering = False
        self.map = _Map(
            crs=ipyleaflet.projections.Simple,
            layers=[self._underlay, self._overlay],
            min_zoom=-12,
            max_zoom=_MAX_ZOOM,
            zoom_snap=_ZOOM_STEP,
            scroll_wheel_zoom=True,
            double_click_zoom=False,
            attribution_control=False,
            inertia=False,
            layout={"height": f"{height}px", "flex": "1 1 0", "min_width": "0"},
        )
        self.map.observe(self._on_move, ["center", "zoom", "left", "top", "right", "bottom"])
        self.map.on_interaction(self._on_interaction)

    @property
    def scale(self) -> float:
        """Screen pixels to one of the sheet's."""
        return 2.0**self.map.zoom

    @property
    def reach(self) -> float:
        """How far off a click may be, in the sheet's pixels."""
        return _REACH / self.scale

    @property
    def bounds(self) -> tuple[float, ...]:
        """The left, top, right and bottom of what is in view."""
        middle, half = np.array([self.map.center[1], -self.map.center[0]]), self._size / 2 / self.scale
        return *(middle - half), *(middle + half)

    def open(self, sheet: xr.DataArray) -> None:
        """Turn to a sheet. Nothing is drawn until `look_at`, so that its overview is made meanwhile."""
        self.frame, self._backdrop = Frame.of(sheet), Backdrop(sheet)
        self._bare = self._canvas = self._drawn_for = None
        self._has_underlay = False

    def draw(self, layers: Sequence[Layer], selected: Any = (), look_at: Any = None, closest: float = 1) -> None:
        """Show other layers, with a halo under the `selected` shapes; and perhaps move to some bounds."""
        self.legend.list_layers(layers)
        rim = [self.frame.outline] if self.frame.panel is not None else []
        self._highlight = [
            Layer("", np.array(shapes, object), [style])
            for shapes, style in ((rim, Style("", PALETTE[-1], 3)), (selected, Style("", SELECTED, 15)))
        ]
        if look_at is None:
            self._repaint()
        else:
            self._drawn_for = None
            self.look_at(look_at, closest)

    def look_at(self, bounds: Sequence[float], closest: float = _MAX_ZOOM) -> None:
        """Fit some bounds in the view, at a zoom of at most `closest`: 0 is the scan's own size, 1 twice that."""
        low, high = np.reshape(bounds, (2, 2))
        zoom = math.log2((self._size / np.maximum(high - low, 1e-3)).min())
        self._move((low + high) / 2, min(math.floor(zoom / _ZOOM_STEP) * _ZOOM_STEP, closest))

    def commands(self) -> list[Command]:
        """The keys that move the view."""

        def step(x: float, y: float, zoom: float) -> Callable[[], None]:
            return lambda: self._move(
                np.reshape(self.bounds, (2, 2)).mean(axis=0) + self._size * (x, y) / self.scale, self.map.zoom + zoom
            )

        moves = {
            "arrowleft": (-0.3, 0, 0),
            "arrowright": (0.3, 0, 0),
            "arrowup": (0, -0.3, 0),
            "arrowdown": (0, 0.3, 0),
        }
        moves |= {"+": (0, 0, 1), "=": (0, 0, 1), "-": (0, 0, -1)}
        return [
            *(Command(key, step(*move)) for key, move in moves.items()),
            Command("0", lambda: self.look_at(self.frame.box.bounds)),
            Command("h", self._hide_or_show),
        ]

    def picture(self) -> np.ndarray:
        """What is in view, with the legend."""
        if self._canvas is None:
            return np.full((64, 64, 3), 216, np.uint8)
        (left, top), (right, bottom) = self._canvas.to_image(np.reshape(self.bounds, (2, 2))).clip(0).astype(int)
        seen = self._canvas.image[top:bottom, left:right]
        return self.legend.written_on(seen if seen.size else self._canvas.image)

    def beside(self, *controls: ipywidgets.Widget) -> ipywidgets.HBox:
        """Put the map next to a column of controls."""
        side = ipywidgets.VBox([*controls], layout={"height": self.map.layout.height}).add_class("mapkit-side")
        return ipywidgets.HBox([self.map, side])

    def _hide_or_show(self) -> None:
        self.legend.feature_opacity.value = float(not self.legend.feature_opacity.value)

    def _move(self, middle: np.ndarray, zoom: float) -> None:
        self._steering = True
        try:
            with self.map.hold_sync():
                self.map.zoom = np.clip(zoom, self.map.min_zoom, _MAX_ZOOM)
                self.map.center = [-float(middle[1]), float(middle[0])]
        finally:
            self._steering = False
        self._follow()

    def _on_move(self, _: Any) -> None:
        # Leaflet's own bounds are clamped like latitudes, and its pixel bounds at zero.
        if min(self.map.right, self.map.bottom) > 0:
            self._size = np.clip([self.map.right - self.map.left, self.map.bottom - self.map.top], 200, _LARGEST)
        if not self._steering:
            self._follow()

    def _follow(self) -> None:
        """Draw a fresh picture, unless the last one still covers the view."""
        wanted = shapely.box(*self.bounds)
        if self._drawn_for and self._drawn_for[0] == self.scale and self._drawn_for[1].covers(wanted):
            return
        around = shapely.affinity.scale(wanted, 1 + 2 * _MARGIN, 1 + 2 * _MARGIN)
        self._drawn_for, self._bare = (self.scale, around), self._backdrop.read(around.bounds, self.scale)
        if not self._has_underlay:
            whole = self.frame.box.bounds
            _show(self._underlay, self._backdrop.read(whole, min(_UNDERLAY / max(whole), 1)))
            self._has_underlay = True
        self._repaint()

    def _repaint(self) -> None:
        if self._bare is None:
            return
        self._underlay.opacity = self.legend.sheet_opacity.value
        self._canvas = self.legend.painted(self._haloed(self._bare))
        _show(self._overlay, self._canvas)
        self._on_redraw()

    def _haloed(self, bare: Canvas) -> Canvas:
        """Tint the selection and a panel's rim, so that the print shows through."""
        marker = Canvas(bare.image.copy(), bare.bounds)
        for layer in self._highlight if self.legend.feature_opacity.value else ():
            layer.paint(marker)
        return Canvas(cv2.addWeighted(bare.image, 0.5, marker.image, 0.5, 0), bare.bounds)

    def _on_interaction(self, type: str, coordinates: Sequence[float], **_: Any) -> None:
        self.on_pointer(type, shapely.Point(coordinates[1], -coordinates[0]))


def _show(overlay: ipyleaflet.ImageOverlay, canvas: Canvas | None) -> None:
    if canvas is not None:
        left, top, right, bottom = canvas.bounds
        with overlay.hold_sync():
            overlay.url, overlay.bounds = data_url(canvas.image), [[-bottom, left], [-top, right]]
