"""The user's seed boxes, checked and brought into pixels."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr

from mapkit.errors import CoordinateError, FeatureError
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import check_features, class_names, is_rejected
from mapkit.sheets.frame import Frame
from mapkit.symbols.boxes import centers_of, sizes_of
from mapkit.symbols.candidates import Cutter
from mapkit.symbols.ink import Ink

DEFAULT_CLASS = "symbol"
_SIDES = (3, 600)  # pixels
_MOST_SEEDS = 50


@dataclass(frozen=True)
class Seeds:
    """One class's (N, 2) `centers`, its symbol's (width, height) `size`, and the centers of `rejected` windows."""

    centers: np.ndarray
    size: np.ndarray
    rejected: np.ndarray

    def ink(self, sheet: xr.DataArray, zoom: float) -> Ink:
        """Find the ink that the seeds are printed in, on the sheet resampled by `zoom`."""
        cutter = Cutter(sheet, zoom, np.ceil(self.size * zoom).astype(int))
        margin = int(cutter.size.min()) + 3
        return Ink.of([cutter.picture_at(center, margin) for center in self.centers], margin)


def seed_layer(seeds: Any) -> gpd.GeoDataFrame:
    """Take features, a GeoSeries, or one or several shapely boxes. Of what a SeedLabeler drew, keep the boxes."""
    if isinstance(seeds, shapely.Geometry | gpd.GeoSeries | list | tuple):
        seeds = gpd.GeoDataFrame(geometry=gpd.GeoSeries(seeds))
    check_features(seeds, "seed layer")
    if "drawn_as" in seeds and seeds["drawn_as"].eq("box").any():
        return seeds[seeds["drawn_as"].fillna("box") == "box"]
    return seeds


def read_seeds(seeds: Any, frame: Frame) -> dict[str, Seeds]:
    """Group seeds by class."""
    seeds = seed_layer(seeds)
    name = check_features(seeds, "seed layer")
    shapes = project_to_pixels(seeds.geometry, frame, name)
    boxes, rejected, classes = shapely.area(shapes) > 0, is_rejected(seeds), class_names(seeds, DEFAULT_CLASS)
    if not (wanted := boxes & ~rejected).any():
        raise FeatureError(f"{name} has no seeds. Draw a box closely around one symbol; points and lines give no size.")
    centers, sizes = centers_of(shapes), sizes_of(shapes)
    on_sheet = shapely.intersects_xy(frame.outline, *centers.T)
    if (lost := wanted & ~on_sheet).any():
        x, y = centers[lost][0]
        raise CoordinateError(
            f"A seed lies off {frame.name}, at pixel {x:.0f}, {y:.0f} of {frame.width} x {frame.height}. "
            "Give seeds in the sheet's coordinates."
        )
    if (odd := wanted & ((sizes < _SIDES[0]) | (sizes > _SIDES[1])).any(axis=1)).any():
        width, height = sizes[odd][0]
        raise FeatureError(
            f"A seed is {width:.0f} x {height:.0f} pixels; a symbol's sides must be from {_SIDES[0]} to {_SIDES[1]}. "
            "Draw each box closely around one symbol, and give areas as within=."
        )
    by_class = {}
    for label in np.unique(classes[wanted]):
        own, wrong = wanted & (classes == label), boxes & rejected & on_sheet & np.isin(classes, [label, DEFAULT_CLASS])
        if own.sum() > _MOST_SEEDS:
            raise FeatureError(
                f"{name} has {own.sum()} seeds of one class; the limit is {_MOST_SEEDS}. Use symbols.train."
            )
        by_class[label] = Seeds(centers[own], np.median(sizes[own], axis=0), centers[wrong])
    return by_class
