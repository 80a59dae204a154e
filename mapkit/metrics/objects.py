"""Scores of separate objects, such as symbols, buildings and boxes, matched one to one."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.errors import ArgumentError
from mapkit.features.selection import class_names
from mapkit.metrics.inputs import comparable


@dataclass(frozen=True)
class ObjectScores:
    """Each from 0 to 1. `ap` is the mean of the classes' average precisions. A share of nothing counts as 1."""

    precision: float
    recall: float
    f1: float
    ap: float

    def __str__(self) -> str:
        return f"precision {self.precision:.3f}, recall {self.recall:.3f}, F1 {self.f1:.3f}, AP {self.ap:.3f}"


def object_scores(
    found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, iou: float = 0.5, eleven_point: bool = False
) -> ObjectScores:
    """Score the result of `match`. AP is the area under the curve, or VOC 2007's eleven-point mean."""
    found, truth = comparable(found, truth, by_sheet=True)
    return _scores(found, truth, iou, eleven_point)


def _scores(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, iou: float, eleven_point: bool) -> ObjectScores:
    matched = _match(found, truth, iou)
    right = int((matched >= 0).sum())
    ours, theirs = _classes(found, truth)
    confidence = _confidence(found)
    by_class = [
        _average_precision(matched[ours == name] >= 0, confidence[ours == name], (theirs == name).sum(), eleven_point)
        for name in np.unique(theirs)
    ]
    shares = ((right, len(found)), (right, len(truth)), (2 * right, len(found) + len(truth)))
    precision, recall, f1 = (part / whole if whole else 1.0 for part, whole in shares)
    return ObjectScores(precision, recall, f1, float(np.mean(by_class or [1.0])))


def scores_by_class(
    found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, iou: float = 0.5, eleven_point: bool = False
) -> pd.DataFrame:
    """Give `object_scores` for each true `label`, and for ``all`` classes, whose `ap` is the mAP."""
    found, truth = comparable(found, truth, by_sheet=True)
    ours, theirs = _classes(found, truth)
    pairs = {name: (found[ours == name], truth[theirs == name]) for name in np.unique(theirs)} | {"all": (found, truth)}
    return pd.DataFrame({name: vars(_scores(*pair, iou, eleven_point)) for name, pair in pairs.items()}).T


def match(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, iou: float = 0.5) -> np.ndarray:
    """Give the position in `truth` of each found object's match, or -1. Rejected rows are dropped from both first.

    The most confident choose first. A match overlaps by `iou` or more or, if the truth is a point,
    holds it. Where both layers have a `label`, that must agree; and so must `sheet`, where there is no CRS.
    """
    found, truth = comparable(found, truth, by_sheet=True)
    return _match(found, truth, iou)


def _match(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, iou: float) -> np.ndarray:
    if not 0 < iou <= 1:
        raise ArgumentError(f"iou must be above 0 and at most 1, not {iou}.")
    ours, theirs = _classes(found, truth)
    if found.crs is None and "sheet" in found and "sheet" in truth:
        ours, theirs = (
            names + "\0" + layer["sheet"].to_numpy(object) for names, layer in ((ours, found), (theirs, truth))
        )
    matched, confidence = np.full(len(found), -1), _confidence(found)
    true_rows = pd.Series(theirs).groupby(theirs).indices
    for name, own in pd.Series(ours).groupby(ours).indices.items():
        if name in true_rows:
            own = own[np.argsort(-confidence[own], kind="stable")]
            pairs = match_shapes(found.geometry.to_numpy()[own], truth.geometry.to_numpy()[true_rows[name]], iou)
            matched[own] = np.r_[true_rows[name], -1][pairs]
    return matched


def match_shapes(found: np.ndarray, truth: np.ndarray, iou: float) -> np.ndarray:
    """`match` for arrays of one class, in which the earlier choose first."""
    found, truth = shapely.make_valid(found), shapely.make_valid(truth)
    ours, theirs = shapely.STRtree(truth).query(found, "intersects")
    shared = shapely.area(shapely.intersection(found[ours], truth[theirs]))
    overlap = shared / np.maximum(shapely.area(found[ours]) + shapely.area(truth[theirs]) - shared, 1e-300)
    nearness = 1 + 1 / (1 + shapely.distance(shapely.centroid(found[ours]), truth[theirs]))
    merit = np.where(shapely.get_dimensions(truth[theirs]) == 0, nearness, overlap)
    matched, taken = np.full(len(found), -1), np.zeros(len(truth), bool)
    for pair in np.lexsort((-merit, ours)):
        if merit[pair] >= iou and matched[ours[pair]] < 0 and not taken[theirs[pair]]:
            matched[ours[pair]], taken[theirs[pair]] = theirs[pair], True
    return matched


def ranked(right: np.ndarray, confidence: np.ndarray, true_count: int) -> pd.DataFrame:
    """List the `precision` and `recall` of the objects of each `confidence` or more, from the highest down."""
    by_level = pd.Series(right, dtype=float).groupby(confidence).agg(["sum", "count"]).iloc[::-1].cumsum()
    recall = by_level["sum"] / true_count if true_count else 1.0
    table = pd.DataFrame({"precision": by_level["sum"] / by_level["count"], "recall": recall})
    return table.rename_axis("confidence").reset_index()


def _classes(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame) -> tuple[np.ndarray, np.ndarray]:
    labeled = "label" in found and "label" in truth
    ours, theirs = (class_names(layer if labeled else layer[[]], "") for layer in (found, truth))
    return ours, theirs


def _confidence(found: gpd.GeoDataFrame) -> np.ndarray:
    return found["confidence"].to_numpy(float, na_value=1) if "confidence" in found else np.ones(len(found))


def _average_precision(right: np.ndarray, confidence: np.ndarray, true_count: int, eleven_point: bool) -> float:
    curve = ranked(right, confidence, true_count)
    best_beyond = np.r_[np.maximum.accumulate(curve["precision"].to_numpy()[::-1])[::-1], 0]
    if eleven_point:
        return float(best_beyond[np.searchsorted(curve["recall"], np.linspace(0, 1, 11) - 1e-9)].mean())
    return float(np.diff(curve["recall"], prepend=0) @ best_beyond[:-1])
