"""Match polygons between editions that were drafted a little out of place."""

import numpy as np
import shapely
from scipy.spatial import KDTree

from mapkit.change.editions import Edition

_ALIKE = 0.7  # the IoU, center on center, of two drawings of one thing
_NEIGHBORS = 7
_COVERED = 0.5


def match_polygons(old: Edition, new: Edition, tolerance: float) -> tuple[np.ndarray, np.ndarray]:
    """Give each old polygon the position of its counterpart, or -1; and likewise each new one.

    Polygons that kept their shape show how the drafting has shifted nearby. With that taken out,
    two match if the larger covers half of the smaller, so one may be enlarged, split or joined.
    """
    first, second = shapely.STRtree(new.shapes).query(old.shapes, "dwithin", tolerance)
    first, second = (side[old.classes[first] == new.classes[second]] for side in (first, second))
    here, there = (shapely.get_coordinates(shapely.centroid(edition.shapes)) for edition in (old, new))
    ours, theirs, moves = shapely.area(old.shapes[first]), shapely.area(new.shapes[second]), there[second] - here[first]

    def shared(pairs: np.ndarray, shifts: np.ndarray) -> np.ndarray:
        return shapely.area(shapely.intersection(_moved(old.shapes[first[pairs]], shifts), new.shapes[second[pairs]]))

    near = np.flatnonzero(
        (np.hypot(*moves.T) <= tolerance) & (np.minimum(ours, theirs) > _ALIKE * np.maximum(ours, theirs))
    )
    common = shared(near, moves[near])
    twins = near[common > _ALIKE * (ours[near] + theirs[near] - common)]
    drift = np.zeros_like(moves)
    if len(twins):
        nearest = KDTree(here[first[twins]]).query(here[first], np.arange(min(_NEIGHBORS, len(twins))) + 1)[1]
        drift = np.median(moves[twins][nearest], axis=1)

    common = shared(np.arange(len(first)), drift)
    merit = np.where(
        common >= _COVERED * np.minimum(ours, theirs), common / np.maximum(ours + theirs - common, 1e-12), 0
    )
    # A small shed can miss its own outline altogether, when it is drawn a meter or two off.
    close = twins[np.hypot(*(moves - drift)[twins].T) <= tolerance / 2]
    free = ~np.isin(first[close], first[merit > 0]) & ~np.isin(second[close], second[merit > 0])
    merit[close[free]] = 1e-3 / (1 + np.hypot(*(moves - drift)[close[free]].T))
    order = np.flatnonzero(merit > 0)[np.argsort(merit[merit > 0])]
    forward, backward = np.full(len(old.shapes), -1), np.full(len(new.shapes), -1)
    forward[first[order]], backward[second[order]] = second[order], first[order]
    return forward, backward


def lie_on(shapes: np.ndarray, ground: shapely.Geometry) -> np.ndarray:
    """Mark the polygons that are nearly all on some ground. Of one at its edge, too little may have been drawn."""
    shapely.prepare(ground)
    inside = shapely.covers(ground, shapes)
    edge = ~inside & shapely.intersects(ground, shapes)
    inside[edge] = shapely.area(shapely.intersection(shapes[edge], ground)) >= 0.9 * shapely.area(shapes[edge])
    return inside


def _moved(shapes: np.ndarray, shifts: np.ndarray) -> np.ndarray:
    return shapely.transform(shapes, lambda points: points + shifts.repeat(shapely.get_num_coordinates(shapes), axis=0))
