"""Correctness and completeness: how much of one layer's length lies near the other's."""

from dataclasses import dataclass

import geopandas as gpd
import numpy as np
import shapely

from mapkit.metrics.inputs import check_positive, comparable_lines
from mapkit.metrics.paths import path_similarity

_PIECES_PER_BUFFER = 8
_MAX_PIECES = 1_000_000


@dataclass(frozen=True)
class LineScores:
    """The three scores of a line network, each from 0 to 1."""

    correctness: float
    completeness: float
    apls: float

    def __str__(self) -> str:
        return f"correctness {self.correctness:.3f}, completeness {self.completeness:.3f}, APLS {self.apls:.3f}"


def correctness(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, buffer: float = 7) -> float:
    """The share of the found length that lies within `buffer` of the truth; 1 if nothing was found."""
    check_positive(buffer=buffer)
    return _share_near(*comparable_lines(found, truth), buffer)


def completeness(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, buffer: float = 7) -> float:
    """The share of the true length that lies within `buffer` of what was found; 1 if there is none to find."""
    check_positive(buffer=buffer)
    found_lines, true_lines = comparable_lines(found, truth)
    return _share_near(true_lines, found_lines, buffer)


def line_scores(found: gpd.GeoDataFrame, truth: gpd.GeoDataFrame, buffer: float = 7, spacing: float = 50) -> LineScores:
    """Correctness, completeness and APLS at once, with `buffer` as the snap distance of APLS."""
    check_positive(buffer=buffer, spacing=spacing)
    ours, theirs = comparable_lines(found, truth)
    return LineScores(
        _share_near(ours, theirs, buffer),
        _share_near(theirs, ours, buffer),
        path_similarity(ours, theirs, buffer, spacing),
    )


def pieces_of(lines: np.ndarray, buffer: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Cut lines into pieces much shorter than `buffer`. Returns their middle Points, their lengths and their lines."""
    step = max(buffer / _PIECES_PER_BUFFER, shapely.length(lines).sum() / _MAX_PIECES)
    pieces, line = _segments(shapely.segmentize(lines, step))
    return shapely.points(pieces.mean(axis=1)), np.hypot(*(pieces[:, 1] - pieces[:, 0]).T), line


def segment_tree(lines: np.ndarray) -> tuple[shapely.STRtree, np.ndarray]:
    """Index the straight segments of lines. Also returns each one's line."""
    segments, line = _segments(lines)
    return shapely.STRtree(shapely.linestrings(segments)), line


def _share_near(lines: np.ndarray, others: np.ndarray, buffer: float) -> float:
    if not len(lines) or not len(others):
        return float(not len(lines))
    middles, lengths, _ = pieces_of(lines, buffer)
    near = np.unique(segment_tree(others)[0].query(middles, "dwithin", buffer)[0])
    return float(lengths[near].sum() / lengths.sum())


def _segments(lines: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    points, line = shapely.get_coordinates(lines, return_index=True)
    inside = line[1:] == line[:-1]
    return np.stack([points[:-1], points[1:]], axis=1)[inside], line[1:][inside]
