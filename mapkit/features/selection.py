"""Pick the rows and parts of a layer that a job can use."""

from typing import Any, Literal

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.errors import FeatureError

DEFAULT_LINE_CLASS = "line"
MAX_CLASSES = 32


def check_features(features: Any, role: str) -> str:
    """Check that `features` is a GeoDataFrame, and return what messages should call it."""
    if not isinstance(features, gpd.GeoDataFrame):
        raise FeatureError(
            f"The {role} must be a GeoDataFrame, not {type(features).__name__}. Use mapkit.read_features(path)."
        )
    return f"The {role} ({features.attrs['file']})" if "file" in features.attrs else f"The {role}"


def is_rejected(features: gpd.GeoDataFrame) -> np.ndarray:
    """Mark the rows whose `review` is ``rejected``."""
    return _spelled(features, "review").eq("rejected").to_numpy(bool)


def is_accepted(features: gpd.GeoDataFrame) -> np.ndarray:
    """Mark the rows whose `review` is ``accepted``."""
    return _spelled(features, "review").eq("accepted").to_numpy(bool)


def is_off_map(features: gpd.GeoDataFrame) -> np.ndarray:
    """Mark the rows whose `on_map` is false, however a file format has spelled that."""
    return _spelled(features, "on_map").isin(["false", "f", "no", "0", "0.0"]).to_numpy(bool)


def is_usable(features: gpd.GeoDataFrame) -> np.ndarray:
    """Mark the rows that have a shape, and are neither rejected nor off the map."""
    shapes = features.geometry.to_numpy()
    return shapely.is_geometry(shapes) & ~shapely.is_empty(shapes) & ~is_rejected(features) & ~is_off_map(features)


def class_names(features: gpd.GeoDataFrame, default: str) -> np.ndarray:
    """Give each row's `label` as text; a row without one gets `default`."""
    if "label" not in features:
        return np.full(len(features), default, object)
    names = features["label"].convert_dtypes().astype("string").str.strip()
    return names.fillna("").replace("", default).to_numpy(object, copy=True)


def line_parts(geometry: Any) -> tuple[np.ndarray, np.ndarray]:
    """Break geometries into LineStrings of some length. Returns them, and the index of each one's source."""
    parts, source = shapely.get_parts(np.asarray(geometry, object), return_index=True)
    parts, nested = shapely.get_parts(parts, return_index=True)  # a collection may hold multi-lines
    keep = (shapely.get_dimensions(parts) == 1) & (shapely.length(parts) > 0)
    return parts[keep], source[nested][keep]


def polygon_parts(geometry: Any) -> tuple[np.ndarray, np.ndarray]:
    """Break geometries into valid Polygons, repairing any that cross themselves. Also returns each one's source."""
    parts, source = shapely.get_parts(np.asarray(geometry, object), return_index=True)
    broken = ~shapely.is_valid(parts)
    parts[broken] = shapely.make_valid(parts[broken], method="structure", keep_collapsed=False)
    parts, nested = shapely.get_parts(parts, return_index=True)
    keep = shapely.area(parts) > 0
    return parts[keep], source[nested][keep]


def clipped(shapes: np.ndarray, area: shapely.Geometry) -> np.ndarray:
    """Cut shapes at an area's edge. Those inside it keep their vertices and direction."""
    shapely.prepare(area)
    shapes, crossing = shapes.copy(), ~shapely.covers(area, shapes)
    shapes[crossing] = shapely.intersection(shapes[crossing], area)
    return shapes


def outlines(shapes: np.ndarray) -> np.ndarray:
    """Replace each polygon by its boundary, and leave the other shapes as they are."""
    shapes, polygons = shapes.copy(), shapely.area(shapes) > 0
    shapes[polygons] = shapely.boundary(shapes[polygons])
    return shapes


def ends_of(lines: np.ndarray) -> np.ndarray:
    """Give the (N, 2) first and last Points of LineStrings."""
    return np.column_stack([shapely.get_point(lines, 0), shapely.get_point(lines, -1)])


def require(features: gpd.GeoDataFrame, name: str, wanted: Literal["lines", "polygons"]) -> None:
    """Refuse a layer that holds none of the wanted shapes."""
    if not len((line_parts if wanted == "lines" else polygon_parts)(features.geometry)[0]):
        kinds = ", ".join(features.geometry[~features.is_empty].geom_type.dropna().unique()) or "nothing"
        hint = ", or polygons' .boundary" * (wanted == "lines")
        raise FeatureError(f"{name} has no {wanted}: it holds {kinds}. Use a layer of {wanted}{hint}.")


def _spelled(features: gpd.GeoDataFrame, column: str) -> pd.Series:
    if column not in features:
        return pd.Series("", index=features.index)
    return features[column].astype("string").fillna("").str.strip().str.lower()
