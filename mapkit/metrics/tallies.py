"""Scores as (part, whole) pairs, which add up over windows and classes. Shapes are arrays in one plane."""

import geopandas as gpd
import numpy as np
import shapely

from mapkit.features.selection import clipped, line_parts, polygon_parts
from mapkit.metrics.lines import line_scores
from mapkit.metrics.objects import match_shapes

Tally = dict[str, tuple[float, float]]


def line_tally(found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
    """Correctness and completeness by length, and APLS by window."""
    ours, theirs = (gpd.GeoDataFrame(geometry=line_parts(clipped(shapes, area))[0]) for shapes in (found, truth))
    scores, any_lines = line_scores(ours, theirs, tolerance), float(bool(len(ours) or len(theirs)))
    return {
        "correctness": (scores.correctness * ours.length.sum(), ours.length.sum()),
        "completeness": (scores.completeness * theirs.length.sum(), theirs.length.sum()),
        "apls": (scores.apls * any_lines, any_lines),
    }


def area_tally(found: np.ndarray, truth: np.ndarray, area: shapely.Geometry | None) -> Tally:
    """The scores of Maxwell and others (2020), and IoU. With no `area`, the true negatives are unknown."""
    ours, theirs = (
        shapely.get_parts(shapely.disjoint_subset_union_all(polygon_parts(one)[0])) for one in (found, truth)
    )
    if area is not None:
        ours, theirs = clipped(ours, area), clipped(theirs, area)
    first, second = shapely.STRtree(theirs).query(ours, "intersects")
    both = shapely.area(shapely.intersection(ours[first], theirs[second])).sum()
    reported, true, whole = shapely.area(ours).sum(), shapely.area(theirs).sum(), np.nan if area is None else area.area
    either = reported + true - both
    return {
        "dice": (2 * both, reported + true),
        "iou": (both, either),
        "precision": (both, reported),
        "recall": (both, true),
        "specificity": (whole - either, whole - true),
        "accuracy": (whole - either + both, whole),
    }


def object_tally(found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, iou: float = 0.5) -> Tally:
    """Precision, recall and F1 of the objects whose middles lie in the area. A match may lie just outside it."""
    matched = match_shapes(found, truth, iou)
    ours, theirs = (shapely.intersects(area, shapely.centroid(shapes)) for shapes in (found, truth))
    right, covered = (matched[ours] >= 0).sum(), theirs[matched[matched >= 0]].sum()
    return {
        "precision": (right, ours.sum()),
        "recall": (covered, theirs.sum()),
        "f1": (right + covered, ours.sum() + theirs.sum()),
    }
