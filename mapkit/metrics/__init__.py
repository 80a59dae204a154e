"""Scores of results against a truth."""

from mapkit.metrics.areas import AreaScores, area_scores
from mapkit.metrics.curves import precision_recall_curve
from mapkit.metrics.lines import LineScores, completeness, correctness, line_scores
from mapkit.metrics.objects import ObjectScores, match, object_scores, scores_by_class
from mapkit.metrics.paths import apls
from mapkit.metrics.pixels import PixelScores, pixel_scores

__all__ = [
    "AreaScores",
    "LineScores",
    "ObjectScores",
    "PixelScores",
    "apls",
    "area_scores",
    "completeness",
    "correctness",
    "line_scores",
    "match",
    "object_scores",
    "pixel_scores",
    "precision_recall_curve",
    "scores_by_class",
]
