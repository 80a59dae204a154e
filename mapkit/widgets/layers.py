"""Features as a view draws them. They are painted onto its picture, so the browser's load does not grow with them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import xarray as xr

from mapkit.colors import MUTED, PALETTE, rgb
from mapkit.errors import FeatureError
from mapkit.features.coordinates import to_pixels
from mapkit.features.selection import (
    MAX_CLASSES,
    check_features,
    class_names,
    is_off_map,
    is_rejected,
    is_usable,
    outlines,
)
from mapkit.sheets.frame import Frame
from mapkit.sheets.opening import blank_sheet
from mapkit.widgets.backdrop import Canvas

_SUBPIXEL_BITS = 3
_CROWDED = 30_000  # segments in view; more are drawn thin, which is several times as quick
_DETAIL = 2.5  # image pixels; of vertices closer together than this, one is drawn
_DOT = 9


@dataclass(frozen=True)
class Style:
    """How one group of features is drawn, and its `name` in the legend."""

    name: str
    color: str
    width: int = 2


@dataclass(frozen=True)
class Layer:
    """`shapes` in the sheet's pixels, each in the style that `groups` numbers. A click shows a row of `table`."""

    name: str
    shapes: np.ndarray
    styles: Sequence[Style]
    groups: np.ndarray | int = 0
    table: pd.DataFrame | None = None
    texts: Sequence[str] = ()

    @cached_property
    def _bounds(self) -> np.ndarray:
        return shapely.bounds(self.shapes).reshape(-1, 4)

    def within(self, bounds: Sequence[float]) -> np.ndarray:
        """List the features whose boxes meet `bounds`."""
        return np.flatnonzero(((self._bounds[:, :2] <= bounds[2:]) & (self._bounds[:, 2:] >= bounds[:2])).all(axis=1))

    def under(self, point: shapely.Point, reach: float) -> tuple[np.ndarray, np.ndarray]:
        """List the features at a click, with its distance from each one's line or outline."""
        near = self.within(point.buffer(reach).bounds)
        near = near[shapely.dwithin(point, self.shapes[near], reach)]
        return near, shapely.distance(point, outlines(self.shapes[near]))

    def row(self, number: int) -> dict[Any, Any]:
        """Give one feature's attributes, each with its own type."""
        return {} if self.table is None else {name: values.iloc[number] for name, values in self.table.items()}

    def paint(self, canvas: Canvas) -> None:
        """Draw the layer, its first style on top."""
        seen = self.within(canvas.bounds)
        segments, dots, owners = _strokes(self.shapes[seen], canvas)
        groups = np.broadcast_to(self.groups, len(self.shapes))[seen]
        for number, style in reversed(list(enumerate(self.styles))):
            color, own = (*rgb(style.color), 255), groups[owners] == number
            width, edge = (style.width, cv2.LINE_AA) if len(segments) < _CROWDED else (1, cv2.LINE_8)
            for strokes, thickness in ((segments[own & ~dots], width), (segments[own & dots], _DOT + width)):
                cv2.polylines(canvas.image, list(strokes), False, color, thickness, edge, _SUBPIXEL_BITS)
        for row in seen if self.texts else ():
            spot = canvas.to_image(self._bounds[row, :2]) + np.array([9, -7])
            write(canvas.image, self.texts[row], spot, self.styles[0].color)


def write(image: np.ndarray, text: str, spot: Any, color: str) -> None:
    """Letter a short text on a white patch, from its bottom-left corner."""
    (width, height), depth = cv2.getTextSize(text, cv2.FONT_HERSHEY_SIMPLEX, 0.5, 1)
    x, y = map(int, spot)
    cv2.rectangle(image, (x - 2, y - height - 2), (x + width + 2, y + depth), (255, 255, 255, 255), cv2.FILLED)
    cv2.putText(image, text, (x, y), cv2.FONT_HERSHEY_SIMPLEX, 0.5, (*rgb(color), 255), 1, cv2.LINE_AA)


def class_styles(names: Sequence[str], first_color: int = 0) -> list[Style]:
    """Give each class a color."""
    return [Style(name, PALETTE[(first_color + number) % len(PALETTE)]) for number, name in enumerate(names)]


def sheet_among(items: Sequence[Any], named: Mapping[str, Any]) -> tuple[xr.DataArray, Sequence[Any]]:
    """Part the sheet, if it comes first, from the layers. Without one, make blank paper for them."""
    if items and isinstance(items[0], xr.DataArray):
        return items[0], items[1:]
    layers = [layer for _, layer in _listed(items, named) if is_usable(layer).any()]
    if not layers:
        raise FeatureError("There is nothing to show. Give a sheet, or some features.")
    crs = "EPSG:3857" if layers[0].crs and layers[0].crs.is_geographic else layers[0].crs
    extents = [shapely.box(*(layer.to_crs(crs) if layer.crs and crs else layer).total_bounds) for layer in layers]
    return blank_sheet(shapely.total_bounds(extents), crs), items


def layers_of(frame: Frame, features: Sequence[Any], named: Mapping[str, Any], first_color: int = 0) -> list[Layer]:
    """Make layers, colored by class, of GeoDataFrames, GeoSeries, single geometries and dicts of them."""
    layers, colors_used = [], first_color
    for name, item in _listed(features, named):
        groups, classes = pd.factorize(class_names(item, ""), sort=True)
        if len(classes) > MAX_CLASSES:
            groups, classes = 0 * groups, [""]
        styles = [*class_styles(list(classes), colors_used), Style("rejected or off the map", MUTED, 1)]
        groups = np.where(is_rejected(item) | is_off_map(item), len(classes), groups)
        table = pd.DataFrame(item.drop(columns=item.geometry.name))
        layers.append(Layer(str(name), to_pixels(item.geometry, frame, f"The layer {name!r}"), styles, groups, table))
        colors_used += len(classes)
    return layers


def _listed(features: Sequence[Any], named: Mapping[str, Any]) -> list[tuple[str, gpd.GeoDataFrame]]:
    listed: list[tuple[str, Any]] = []
    for item in (*features, named):
        for name, layer in item.items() if isinstance(item, Mapping) else [(f"layer {len(listed) + 1}", item)]:
            if isinstance(layer, shapely.Geometry | gpd.GeoSeries):
                layer = gpd.GeoDataFrame(geometry=gpd.GeoSeries(layer))
            check_features(layer, f"layer {name!r}")
            listed.append((name, layer))
    return listed


def _strokes(shapes: np.ndarray, canvas: Canvas) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Break shapes into (N, 2, 2) fixed-point segments in view. Also tells which are points, and whose each is."""
    paths, owners = outlines(shapes), np.arange(len(shapes))
    while (several := shapely.get_type_id(paths) >= shapely.GeometryType.MULTIPOINT).any():
        parts, source = shapely.get_parts(paths[several], return_index=True)
        paths, owners = np.r_[paths[~several], outlines(parts)], np.r_[owners[~several], owners[several][source]]
    points, path = shapely.get_coordinates(paths, return_index=True)
    points = canvas.to_image(points)
    first, last = np.diff(path, prepend=-1) != 0, np.diff(path, append=-1) != 0
    moved = np.diff(np.floor(points / _DETAIL) @ (1, 1e7), prepend=0) != 0
    kept = np.flatnonzero(first | last | moved)
    starts = kept[first[kept] | ~last[kept]]
    dots = last[starts]
    stops = np.where(dots, starts, kept[np.minimum(np.searchsorted(kept, starts) + 1, len(kept) - 1)])
    tails, heads = points[starts], points[stops]
    shown = (
        (np.maximum(tails, heads) > -_DOT) & (np.minimum(tails, heads) < np.add(canvas.image.shape[1::-1], _DOT))
    ).all(axis=1)
    segments = np.stack([tails[shown], heads[shown]], axis=1) - 0.5  # OpenCV counts from pixel centers
    fixed = np.rint(segments * 2**_SUBPIXEL_BITS).clip(-(2**30), 2**30).astype(np.int32)
    return fixed, dots[shown], owners[path[starts[shown]]]
