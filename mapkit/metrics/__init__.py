"""Scores of results against a truth."""

from mapkit.metrics.curves import precision_recall_curve
from mapkit.metrics.lines import LineScores, completeness, correctness, line_scores
from mapkit.metrics.paths import apls
from mapkit.metrics.pixels import PixelScores, pixel_scores

__all__ = [
    "LineScores",
    "PixelScores",
    "apls",
    "completeness",
    "correctness",
    "line_scores",
    "pixel_scores",
    "precision_recall_curve",
]
