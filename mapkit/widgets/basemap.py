"""A georeferenced sheet and its features over a modern web map."""

import math
from typing import Any

import cv2
import ipyleaflet
import ipywidgets
import numpy as np
import pyproj
import shapely
from affine import Affine
from rasterio.features import geometry_mask

from mapkit.errors import CoordinateError
from mapkit.sheets.frame import Frame
from mapkit.widgets.backdrop import Backdrop, Canvas, data_url
from mapkit.widgets.base import Widget
from mapkit.widgets.layers import layers_of, sheet_among
from mapkit.widgets.legend import Legend

_MERCATOR = "EPSG:3857"
_EQUATOR, _TILE = 2 * math.pi * 6378137, 256  # meters, and pixels at zoom 0
_MAX_ZOOM = 22
_GRID = 16  # screen pixels between the points that are projected exactly


class BasemapView(Widget):
    """A leafmap view of a georeferenced sheet and layers, as `mapkit.show` takes them. A slider swipes the sheet away.

    The sheet is warped in the kernel, for the screen only. The `basemap`, an ipyleaflet one, needs
    the internet. `map` is the ``leafmap.Map``, to which more can be added.
    """

    def __init__(
        self,
        *items: Any,
        basemap: Any = ipyleaflet.basemaps.OpenStreetMap.Mapnik,
        height: int = 560,
        **named: Any,
    ) -> None:
        import leafmap  # slow, and needed nowhere else

        super().__init__()
        sheet, features = sheet_among(items, named)
        self._frame = Frame.of(sheet)
        if self._frame.crs is None or self._frame.crs.geodetic_crs is None:
            raise CoordinateError(f"{sheet.name} has no place on Earth. Use mapkit.georeference, or mapkit.show.")
        self._backdrop, self._size = Backdrop(sheet), np.array([820, height])
        self._to_sheet = pyproj.Transformer.from_crs(_MERCATOR, self._frame.crs, always_xy=True)
        self._to_degrees = pyproj.Transformer.from_crs(_MERCATOR, "EPSG:4326", always_xy=True)
        self.legend = Legend(self._redraw)
        self.legend.list_layers(layers_of(self._frame, features, named))
        self.swipe = ipywidgets.FloatSlider(
            0.5 * (features is not items), min=0, max=1, step=0.01, readout=False, layout={"width": "auto"}
        )

        rim = shapely.get_coordinates(self._frame.to_world(self._frame.outline))
        center, zoom = fitting_view(
            *self._to_degrees.transform(*self._to_sheet.transform(rim[:, 0], rim[:, 1], direction="INVERSE")), height
        )
        tiles = ipyleaflet.basemap_to_tiles(basemap)
        tiles.max_native_zoom, tiles.max_zoom = tiles.max_zoom, _MAX_ZOOM
        self._overlay = ipyleaflet.ImageOverlay(name="sheet")
        hidden = dict.fromkeys(("draw_control", "measure_control", "toolbar_control", "fullscreen_control"), False)
        self.map = leafmap.Map(
            center=center, zoom=zoom, max_zoom=_MAX_ZOOM, layers=[tiles, self._overlay], height=f"{height}px", **hidden
        )
        self._drawn_for: tuple = ()
        self._redraw()
        self.map.observe(self.guarded(self._on_move), ["center", "zoom", "left", "right", "top", "bottom"])
        self.swipe.observe(lambda _: self._compose(), "value")
        maps = ipywidgets.VBox([self.map, self.swipe], layout={"flex": "1 1 0", "min_width": "0"})
        self.lay_out(ipywidgets.HBox([maps, ipywidgets.VBox([self.legend]).add_class("mapkit-side")]))
        self.say("Drag the slider under the map to swipe between the sheet and the basemap.")

    def picture(self) -> np.ndarray:
        """The warped sheet and its features, without the basemap."""
        image = _over(self._features, _over(self._sheet, np.full_like(self._sheet, 255)))
        return self.legend.written_on(image[..., :3])

    def _on_move(self, _: Any) -> None:
        if self.map.right > self.map.left:
            self._size = np.clip([self.map.right - self.map.left, self.map.bottom - self.map.top], 200, 4000).astype(
                int
            )
        if self._drawn_for != (*self.map.center, self.map.zoom, *self._size):
            self._redraw()

    def _redraw(self) -> None:
        """Warp the sheet and the features onto the screen's grid, as premultiplied RGBA."""
        self._drawn_for = (*self.map.center, self.map.zoom, *self._size)
        meters = _EQUATOR / _TILE / 2**self.map.zoom
        middle = np.array(self._to_degrees.transform(self.map.center[1], self.map.center[0], direction="INVERSE"))
        low, high = middle - self._size * meters / 2, middle + self._size * meters / 2
        self._bounds = [self._to_degrees.transform(*corner)[::-1] for corner in (low, high)]
        spots, scale = self._sheet_pixels(low, high)
        bare = self._backdrop.read((*spots.min(axis=(0, 1)), *spots.max(axis=(0, 1))), scale)
        self._sheet = self._features = np.zeros((*self._size[::-1], 4), np.uint8)
        if bare is not None:
            grid = Affine.translation(*bare.bounds[:2]) @ Affine.scale(*1 / bare.scale)
            inside = geometry_mask([self._frame.outline], bare.image.shape[:2], grid, invert=True)
            sheet = cv2.cvtColor(bare.image, cv2.COLOR_RGB2RGBA) * inside[..., None]
            features = Canvas(np.zeros_like(sheet), bare.bounds)
            for layer in self.legend.shown:
                layer.paint(features)
            lookup = (bare.to_image(spots) - 0.5).astype(np.float32)
            self._sheet, self._features = (
                cv2.convertScaleAbs(cv2.remap(image, lookup, None, cv2.INTER_LINEAR), alpha=opacity.value)
                for image, opacity in (
                    (sheet, self.legend.sheet_opacity),
                    (features.image, self.legend.feature_opacity),
                )
            )
        self._compose()

    def _sheet_pixels(self, low: np.ndarray, high: np.ndarray) -> tuple[np.ndarray, float]:
        """Find each screen pixel's place on the sheet, as (rows, columns, 2), and the sheet's magnification."""
        width, height = self._size
        # The grid reaches one cell past the screen, so that resizing it never has to extrapolate.
        columns, rows = ((np.arange(-1, side // _GRID + 2) + 0.5) * _GRID / side for side in self._size)
        east, north = np.meshgrid(low[0] + columns * (high[0] - low[0]), high[1] - rows * (high[1] - low[1]))
        ground = np.nan_to_num(self._to_sheet.transform(east, north), posinf=1e9, neginf=-1e9)
        coarse = np.dstack(~self._frame.transform @ tuple(ground))
        fine = cv2.resize(coarse, None, fx=_GRID, fy=_GRID, interpolation=cv2.INTER_LINEAR)
        step = np.median(np.linalg.norm(np.diff(coarse, axis=1), axis=2))
        return fine[_GRID : _GRID + height, _GRID : _GRID + width], _GRID / max(step, 1e-3)

    def _compose(self) -> None:
        swiped = self._sheet.copy()
        swiped[:, round(self.swipe.value * swiped.shape[1]) :] = 0
        with self._overlay.hold_sync():
            self._overlay.url = data_url(cv2.cvtColor(_over(self._features, swiped), cv2.COLOR_mRGBA2RGBA))
            self._overlay.bounds = self._bounds
        self.update_stills()


def fitting_view(lon: Any, lat: Any, pixels: int) -> tuple[list[float], int]:
    """The center and zoom at which a web map shows some points within so many pixels."""
    lon, lat = np.unwrap(np.asarray(lon, float), period=360), np.asarray(lat, float)
    center = [float(values.min() + values.max()) / 2 for values in (lat, lon)]
    degrees = max(np.ptp(lon), np.ptp(lat) / math.cos(math.radians(center[0])), 1e-3)
    return center, max(math.floor(math.log2(360 / degrees * pixels / _TILE)), 0)


def _over(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    """Stack two premultiplied RGBA pictures."""
    return cv2.add(top, cv2.multiply(bottom, cv2.merge([255 - top[..., 3]] * 4), scale=1 / 255))
