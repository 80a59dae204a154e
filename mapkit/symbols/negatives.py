"""Say where the symbols are not."""

import geopandas as gpd
import pandas as pd

from mapkit.errors import CoordinateError
from mapkit.features.selection import check_features


def with_negatives(boxes: gpd.GeoDataFrame, *layers: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    """Add other layers' vectors, such as roads and lakes, to boxes as rejected rows, so that training looks at them."""
    check_features(boxes, "layer of boxes")
    negatives = []
    for layer in layers:
        name = check_features(layer, "layer of negatives")
        if layer.crs and not boxes.crs:
            raise CoordinateError(f"{name} has a CRS and the boxes have none. Give both in the sheet's coordinates.")
        shapes = layer.geometry.to_crs(boxes.crs) if layer.crs else layer.geometry.set_crs(boxes.crs)
        negatives.append(
            gpd.GeoDataFrame({"review": "rejected", "label": "other", boxes.geometry.name: shapes}).set_geometry(
                boxes.geometry.name
            )
        )
    return pd.concat([boxes, *negatives], ignore_index=True)
