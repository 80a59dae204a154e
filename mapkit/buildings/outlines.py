"""Turn traced outlines into drafted ones: right angles, diagonals and circles."""

import geopandas as gpd
import numpy as np
import shapely
from buildingregulariser import regularize_geodataframe

from mapkit.engine.polygons import without_small_holes
from mapkit.features.selection import polygon_parts

_TOLERANCE = 0.12  # of a figure's height
_FAITHFUL = 0.3  # likewise: the most that an outline may move, before it is left as it was drawn


def united(parts: np.ndarray, figure: float, wall: float) -> shapely.Polygon:
    """Close the seams between a building's parts."""
    grown = shapely.union_all(shapely.buffer(parts, wall / 2, join_style="mitre", mitre_limit=2))
    pieces = polygon_parts([grown.buffer(-wall / 2, join_style="mitre", mitre_limit=2)])[0]
    return without_small_holes(pieces[[shapely.area(pieces).argmax()]], figure**2)[0]


def regularized(polygons: np.ndarray, figure: float) -> np.ndarray:
    """Regularize Polygons. One that is really askew, as on a slanting street, is only simplified."""
    polygons = without_small_holes(polygons, 2 * figure**2)
    results = shapely.simplify(polygons, 1.5 * _TOLERANCE * figure)
    if not len(polygons):
        return results
    layer = gpd.GeoDataFrame({"source": np.arange(len(polygons))}, geometry=polygons)
    tolerance = _TOLERANCE * figure
    drafted = regularize_geodataframe(
        layer, 1.5 * tolerance, simplify_tolerance=tolerance, circle_threshold=0.92, num_cores=1
    )
    drafted = drafted[~drafted["source"].duplicated(keep=False) & (drafted.geom_type == "Polygon") & drafted.is_valid]
    source, shapes = drafted["source"].to_numpy(), drafted.geometry.to_numpy()
    moved = shapely.area(shapely.symmetric_difference(shapes, polygons[source])) / shapely.length(polygons[source])
    faithful = (moved < tolerance / 2) & (shapely.hausdorff_distance(shapes, polygons[source]) < 2 * _FAITHFUL * figure)
    # A slanting wall is drafted as a flight of steps.
    faithful &= (shapely.get_num_coordinates(shapes) <= shapely.get_num_coordinates(results[source]) + 4) | (
        shapely.area(shapes) > 0.95 * np.pi * shapely.minimum_bounding_radius(shapes) ** 2
    )
    results[source[faithful]] = shapes[faithful]
    return results
