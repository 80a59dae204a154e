"""What every score does first."""

import geopandas as gpd
import numpy as np

from mapkit.errors import ArgumentError
from mapkit.features.coordinates import check_one_sheet, in_common_meters
from mapkit.features.selection import check_features, is_usable, line_parts, require


def comparable(
    found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, *others: gpd.GeoDataFrame, by_sheet: bool = False
) -> list[gpd.GeoDataFrame]:
    """Return the layers in the same units, with their usable rows.

    Pixel results of several sheets are refused, unless the caller compares them `by_sheet`.
    """
    check_features(found, "found layer")
    check_features(truth, "truth")
    check_one_sheet(found, truth, overlap_is_enough=by_sheet)
    return in_common_meters([layer[is_usable(layer)] for layer in (found, truth, *others)])


def comparable_lines(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray]:
    """`comparable`, as LineStrings."""
    for role, layer in (("found layer", found), ("truth", truth)):
        name = check_features(layer, role)
        if not layer.empty:
            require(layer, name, "lines")
    ours, theirs = comparable(found, truth)
    return line_parts(ours.geometry)[0], line_parts(theirs.geometry)[0]


def check_positive(**distances: float) -> None:
    """Refuse a distance that is zero, negative or not finite."""
    for name, value in distances.items():
        if not 0 < value < np.inf:
            raise ArgumentError(f"{name} must be a positive distance, not {value}.")
