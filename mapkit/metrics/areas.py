"""Scores of one layer of polygons against another, by area."""

from dataclasses import dataclass
from typing import Any

import geopandas as gpd
import numpy as np
import shapely

from mapkit.features.selection import check_features, polygon_parts, require
from mapkit.metrics.inputs import comparable
from mapkit.metrics.tallies import area_tally


@dataclass(frozen=True)
class AreaScores:
    """Each from 0 to 1. A share of nothing counts as 1. The last two are NaN unless the whole ground is known."""

    dice: float
    iou: float
    precision: float
    recall: float
    specificity: float
    accuracy: float

    def __str__(self) -> str:
        return ", ".join(f"{name} {value:.3f}" for name, value in vars(self).items() if not np.isnan(value))


def area_scores(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, within: Any = None) -> AreaScores:
    """Compare the ground that two layers cover, whatever their classes.

    `within` is the ground that was searched, such as ``find_face(sheet)``, in the truth's coordinates.
    """
    for role, layer in (("found layer", found), ("truth", truth)):
        if (name := check_features(layer, role)) and not layer.empty:
            require(layer, name, "polygons")
    if isinstance(within, shapely.Geometry):
        within = gpd.GeoSeries([within], crs=truth.crs)
    ours, theirs, *rest = comparable(
        found, truth, *([] if within is None else [gpd.GeoDataFrame(geometry=within.geometry)])
    )
    ground = shapely.union_all(polygon_parts(rest[0].geometry)[0]) if rest else None
    tally = area_tally(ours.geometry.to_numpy(), theirs.geometry.to_numpy(), ground)
    return AreaScores(**{name: float(part / whole) if whole else 1.0 for name, (part, whole) in tally.items()})
