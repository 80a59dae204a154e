"""Scores along a range: precision and recall by confidence, and the spread of offsets."""

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.errors import FeatureError
from mapkit.features.selection import line_parts
from mapkit.metrics.inputs import check_positive, comparable
from mapkit.metrics.lines import pieces_of, segment_tree
from mapkit.metrics.objects import match, ranked


def precision_recall_curve(
    found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, buffer: float = 7, iou: float = 0.5
) -> pd.DataFrame:
    """List the `precision` and `recall` of the features of each `confidence` or more, from the highest down.

    Lines count by their length within `buffer`, so these are their correctness and completeness.
    Other features count one by one, matched at `iou`.
    """
    check_positive(buffer=buffer)
    ours, theirs = comparable(found, truth, by_sheet=True)
    if "confidence" not in ours:
        raise FeatureError("The found layer has no confidence column. Give a model's results.")
    if len(line_parts(ours.geometry)[0]):
        return _by_length(found, truth, buffer)
    return ranked(match(found, truth, iou) >= 0, ours["confidence"].to_numpy(float), len(theirs))


def offsets(labels: gpd.GeoDataFrame, guide: gpd.GeoDataFrame) -> np.ndarray:
    """Give the distance to the guide from points spread evenly along the labels."""
    ours, theirs = (line_parts(layer.geometry)[0] for layer in comparable(labels, guide))
    if not len(ours) or not len(theirs):
        raise FeatureError("Offsets need lines on the map in both the labels and the guide.")
    lengths = shapely.length(ours)
    spots = np.linspace(0, lengths.sum(), 5000, endpoint=False)
    line = np.searchsorted(np.cumsum(lengths), spots, "right")
    points = shapely.line_interpolate_point(ours[line], spots - (np.cumsum(lengths) - lengths)[line])
    return segment_tree(theirs)[0].query_nearest(points, return_distance=True, all_matches=False)[1]


def _by_length(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, buffer: float) -> pd.DataFrame:
    found, truth = comparable(found, truth)
    (ours, row), (theirs, _) = line_parts(found.geometry), line_parts(truth.geometry)
    confidence = found["confidence"].to_numpy(float)[row]
    middles, lengths, line = pieces_of(ours, buffer)
    right = np.isin(np.arange(len(middles)), segment_tree(theirs)[0].query(middles, "dwithin", buffer)[0])
    true_middles, true_lengths, _ = pieces_of(theirs, buffer)
    tree, owner = segment_tree(ours)
    piece, segment = tree.query(true_middles, "dwithin", buffer)
    found_at = np.full(len(true_middles), -1.0)
    np.maximum.at(found_at, piece, confidence[owner[segment]])
    levels = np.unique(confidence)[::-1]

    def total(at: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        return np.bincount(np.searchsorted(-levels, -at), amounts, len(levels) + 1).cumsum()[:-1]

    precision = total(confidence[line], lengths * right) / total(confidence[line], lengths)
    recall = total(found_at, true_lengths) / true_lengths.sum() if len(theirs) else np.ones(len(levels))
    return pd.DataFrame({"confidence": levels, "precision": precision, "recall": recall})
