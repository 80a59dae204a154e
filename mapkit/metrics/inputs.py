"""What every score does first."""

import geopandas as gpd
import numpy as np

from mapkit.errors import ArgumentError
from mapkit.features.coordinates import to_common_meters
from mapkit.features.selection import check_features, is_off_map, is_rejected, line_parts, require_lines


def comparable(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """Return both layers in the same units, without rejected and off-map rows."""
    check_features(found, "found layer")
    check_features(truth, "truth")
    ours, theirs = (layer[~is_rejected(layer) & ~is_off_map(layer)] for layer in (found, truth))
    first, second = to_common_meters(ours, theirs)
    return ours.set_geometry(first), theirs.set_geometry(second)


def comparable_lines(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray]:
    """`comparable`, as LineStrings."""
    for role, layer in (("found layer", found), ("truth", truth)):
        name = check_features(layer, role)
        if not layer.empty:
            require_lines(layer, name)
    ours, theirs = comparable(found, truth)
    return line_parts(ours.geometry)[0], line_parts(theirs.geometry)[0]


def check_positive(**distances: float) -> None:
    """Refuse a distance that is zero, negative or not finite."""
    for name, value in distances.items():
        if not 0 < value < np.inf:
            raise ArgumentError(f"{name} must be a positive distance, not {value}.")
