"""Scores as (part, whole) pairs, which add up over windows and classes. Shapes are arrays in one plane."""

import geopandas as gpd
import numpy as np
import shapely

from mapkit.features.selection import clipped, line_parts
from mapkit.metrics.lines import line_scores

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
