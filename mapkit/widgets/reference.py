"""The map on which the georeferencer's ground positions are clicked: a web map, or another sheet."""

from collections.abc import Callable
from typing import Any

import geopandas as gpd
import ipyleaflet
import pandas as pd
import shapely
import xarray as xr

from mapkit.colors import PALETTE
from mapkit.errors import CoordinateError
from mapkit.features.coordinates import project_to_pixels
from mapkit.widgets.basemap import fitting_view
from mapkit.widgets.layers import Layer, Style
from mapkit.widgets.view import SheetView

Clicked = Callable[[float, float], None]


def reference_map(reference: Any, height: int, clicked: Clicked) -> "_Sheet | _WebMap":
    """Make a reference whose clicks go to ``clicked(lon, lat)``."""
    return (_Sheet if isinstance(reference, xr.DataArray) else _WebMap)(reference, height, clicked)


class _Sheet:
    def __init__(self, sheet: xr.DataArray, height: int, clicked: Clicked) -> None:
        self.view = SheetView(height)
        self.view.open(sheet)
        self.map, frame = self.view.map, self.view.frame
        if frame.crs is None:
            raise CoordinateError(f"The reference {frame.name} has no CRS. Give a georeferenced sheet.")

        def on_pointer(event: str, point: shapely.Point) -> None:
            if event == "click":
                clicked(*gpd.GeoSeries([frame.to_world(point)], crs=frame.crs).to_crs("EPSG:4326")[0].coords[0])

        self.view.on_pointer = on_pointer

    def mark(self, points: pd.DataFrame) -> None:
        spots = gpd.GeoSeries.from_xy(points["lon"], points["lat"], crs="EPSG:4326")
        shapes = project_to_pixels(spots, self.view.frame, "The control points")
        self.view.draw([Layer("", shapes, [Style("", PALETTE[0])], texts=[str(number) for number in points.index])])

    def show_all(self) -> None:
        self.view.look_at(self.view.frame.box.bounds)


class _WebMap:
    def __init__(self, basemap: Any, height: int, clicked: Clicked) -> None:
        layout = {"height": f"{height}px", "flex": "1 1 0", "min_width": "0"}
        self.map = ipyleaflet.Map(basemap=basemap, center=(30, 0), zoom=1, scroll_wheel_zoom=True, layout=layout)
        self._spots = ipyleaflet.GeoJSON(point_style={"radius": 5, "color": PALETTE[0], "fillOpacity": 1})
        self._points = pd.DataFrame()
        self.map.add(self._spots)

        def on_interaction(type: str, coordinates: list[float], **_: Any) -> None:
            if type == "click":
                clicked((coordinates[1] + 180) % 360 - 180, coordinates[0])  # Leaflet repeats the world sideways

        self.map.on_interaction(on_interaction)

    def mark(self, points: pd.DataFrame) -> None:
        self._points = points
        self._spots.data = gpd.GeoSeries.from_xy(points["lon"], points["lat"]).__geo_interface__ | {"bbox": None}

    def show_all(self) -> None:
        if len(self._points):
            self.map.center, self.map.zoom = fitting_view(self._points["lon"], self._points["lat"], 400)
