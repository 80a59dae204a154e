"""The ground that results were searched for on. Only there does the lack of a feature mean anything."""

from collections.abc import Mapping, Sequence

import geopandas as gpd
import pandas as pd
import shapely

KEY = "coverage"


def with_coverage(
    features: gpd.GeoDataFrame, by_sheet: Mapping[str, shapely.Geometry], pixel: float
) -> gpd.GeoDataFrame:
    """Note each sheet's ground, given in the features' coordinates, and the meters to a `pixel`, in their ``attrs``."""
    outlines = {sheet: shapely.segmentize(ground, ground.length / 64 or 1).wkt for sheet, ground in by_sheet.items()}
    features.attrs[KEY] = {"crs": features.crs and features.crs.to_wkt(), "sheets": outlines, "pixel": float(pixel)}
    return features


def pixel_size(features: gpd.GeoDataFrame) -> float:
    """The meters to a pixel of the features' sheet, or 0 if that is not known."""
    return features.attrs.get(KEY, {}).get("pixel", 0)


def coverage_of(features: gpd.GeoDataFrame) -> gpd.GeoSeries | None:
    """Give each sheet's ground in the features' present coordinates, if that is known."""
    if not (noted := features.attrs.get(KEY)):
        return None
    ground = gpd.GeoSeries.from_wkt(list(noted["sheets"].values()), list(noted["sheets"]), noted["crs"])
    return (
        ground.to_crs(features.crs)
        if ground.crs and features.crs
        else ground.set_crs(features.crs, allow_override=True)
    )


def stacked(layers: Sequence[gpd.GeoDataFrame]) -> gpd.GeoDataFrame:
    """Put several sheets' results in one layer, in the first one's CRS, with all their ground."""
    moved = [layer.to_crs(layers[0].crs) if layer.crs else layer for layer in layers]
    grounds = {name: shape for known in map(coverage_of, moved) if known is not None for name, shape in known.items()}
    return with_coverage(pd.concat(moved, ignore_index=True), grounds, max(map(pixel_size, layers)))
