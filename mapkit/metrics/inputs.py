"""What every line score does first."""

import geopandas as gpd
import numpy as np

from mapkit.errors import ArgumentError
from mapkit.features.coordinates import to_common_meters
from mapkit.features.selection import check_features, is_off_map, is_rejected, line_parts, require_lines


def comparable_lines(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray]:
    """Return both layers' LineStrings in the same units, without rejected and off-map rows."""
    layers = []
    for role, layer in (("found layer", found), ("truth", truth)):
        name = check_features(layer, role)
        if not layer.empty:
            require_lines(layer, name)
        layers.append(layer[~is_rejected(layer) & ~is_off_map(layer)])
    first, second = to_common_meters(*layers)
    return line_parts(first)[0], line_parts(second)[0]


def check_positive(**distances: float) -> None:
    """Refuse a distance that is zero, negative or not finite."""
    for name, value in distances.items():
        if not 0 < value < np.inf:
            raise ArgumentError(f"{name} must be a positive distance, not {value}.")
