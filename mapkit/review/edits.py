"""Reshape, split and join. Everything is in pixels."""

import numpy as np
import shapely
from shapely import LineString, Point, Polygon
from shapely.ops import split, substring

from mapkit.errors import FeatureError
from mapkit.features.selection import ends_of, polygon_parts

_SAME_POINT = 0.5
_MAX_GAP = 30  # between polygons that are joined


def polygon_of(points: np.ndarray) -> shapely.Geometry:
    """Close clicked points into a valid polygon."""
    parts = polygon_parts([Polygon(points)] if len(points) >= 3 else [])[0]
    if not len(parts):
        raise FeatureError("An outline needs three corners that are not in a row.")
    return shapely.union_all(parts)


def split_line(line: LineString, at: Point) -> list[LineString]:
    """Cut a line at the point nearest to `at`."""
    distance = line.project(at)
    if not _SAME_POINT < distance < line.length - _SAME_POINT:
        raise FeatureError("That is the end of the line. Click on it, between its ends.")
    return [substring(line, 0, distance), substring(line, distance, line.length)]


def split_polygon(polygon: shapely.Geometry, cut: LineString) -> list[Polygon]:
    """Cut a polygon along a line."""
    pieces = list(split(polygon, cut).geoms)
    if len(pieces) <= shapely.get_num_geometries(polygon):
        raise FeatureError("That line does not cut the feature in two. Draw it right across.")
    return pieces


def reshape_line(line: LineString, stroke: LineString, reach: float) -> LineString:
    """Put a stroke in the place of part of a line, whose direction is kept.

    A stroke that starts and ends within `reach` of the line replaces the stretch between. One that
    touches it at one end replaces what lies ahead. Any other replaces the whole line.
    """
    first, last = ends_of(np.array([stroke]))[0]
    touches = shapely.dwithin([first, last], line, reach)
    points = shapely.get_coordinates(stroke)
    if touches.all() or not touches.any():
        start, stop = line.project([first, last])
        if start > stop:
            start, stop, points = stop, start, points[::-1]
        if not touches.any():
            return LineString(points)
        return _chained(substring(line, 0, start), points[1:-1], substring(line, stop, line.length))
    points = points if touches[0] else points[::-1]
    at = line.project(Point(points[0]))
    behind, ahead = shapely.get_coordinates(line.interpolate(np.clip([at - reach, at + reach], 0, line.length)))
    leaving = shapely.get_coordinates(LineString(points).interpolate(3 * reach))[0] - points[0]
    if (ahead - behind) @ leaving >= 0:
        return _chained(substring(line, 0, at), points[1:])
    return _chained(points[:0:-1], substring(line, at, line.length))


def reshape_polygon(polygon: shapely.Geometry, stroke: LineString, reach: float) -> shapely.Geometry:
    """Put a stroke from rim to rim in the place of the shorter way around. Any other stroke is a new outline."""
    tips, points = ends_of(np.array([stroke]))[0], shapely.get_coordinates(stroke)
    rings = shapely.get_parts(polygon.boundary)
    ring = rings[shapely.distance(rings, tips[0]).argmin()]
    if not shapely.dwithin(tips, ring, reach).all():
        return polygon_of(points)
    start, stop = ring.project(tips)
    if start > stop:
        start, stop, points = stop, start, points[::-1]
    if stop - start < ring.length / 2:
        kept = _chained(substring(ring, stop, ring.length), substring(ring, 0, start), points[1:-1])
    else:
        kept = _chained(substring(ring, start, stop), points[-2:0:-1])
    changed = Polygon(ring).symmetric_difference(polygon_of(shapely.get_coordinates(kept)))
    # Overlaying edges that differ only by rounding leaves slivers.
    return shapely.union_all(polygon_parts([shapely.symmetric_difference(polygon, changed, grid_size=1e-6)])[0])


def join_lines(line: LineString, other: LineString, reach: float) -> list[LineString]:
    """Join a line's nearest end to another line, keeping its direction.

    End to end they become one line. Otherwise they stay two, which share a vertex.
    """
    own_ends, other_ends = ends_of(np.array([line, other]))
    to_other, to_own = shapely.distance(own_ends, other), shapely.distance(other_ends, line)
    gaps = shapely.distance(own_ends[:, None], other_ends)
    if gaps.min() <= min(*to_other, *to_own) + reach:
        own_end, other_end = np.unravel_index(gaps.argmin(), gaps.shape)
        follower = other.reverse() if own_end == other_end else other
        return [_chained(line, follower) if own_end else _chained(follower, line)]
    if to_own.min() < to_other.min():
        return join_lines(other, line, reach)[::-1]
    end = to_other.argmin()
    meeting, other = with_vertex(other, own_ends[end])
    return [_chained(line, meeting) if end else _chained(meeting, line), other]


def join_polygons(polygon: shapely.Geometry, other: shapely.Geometry) -> shapely.Geometry:
    """Unite two polygons, filling the gap between them."""
    if (gap := polygon.distance(other)) > _MAX_GAP:
        raise FeatureError(f"Those lie {gap:.0f} pixels apart. Reshape one to meet the other first.")
    between = other.intersection(polygon.buffer(gap + 2)).union(polygon.intersection(other.buffer(gap + 2)))
    return shapely.union_all([polygon, other, *([between.convex_hull] if gap else [])])


def with_vertex(line: LineString, near: Point, reach: float = _SAME_POINT) -> tuple[Point, LineString]:
    """Find where a line passes a point, or its end if that is within `reach`, and give it a vertex there."""
    points, at = shapely.get_coordinates(line), line.project(near)
    stations = np.r_[0, np.cumsum(np.hypot(*np.diff(points, axis=0).T))]
    if min(at, line.length - at) <= reach:
        return Point(points[0 if at < line.length / 2 else -1]), line
    if np.abs(stations - at).min() <= _SAME_POINT:
        return Point(points[np.abs(stations - at).argmin()]), line
    meeting = line.interpolate(at)
    return meeting, LineString(np.insert(points, np.searchsorted(stations, at), meeting.coords[0], axis=0))


def attach_ends(line: LineString, others: np.ndarray, reach: float) -> tuple[LineString, dict[int, LineString]]:
    """Move each end of a line onto the nearest of the `others` within `reach`.

    Also returns those that gained a vertex by it, by their positions.
    """
    points = shapely.get_coordinates(line)
    changed: dict[int, LineString] = {}
    for end in (0, -1):
        tip = Point(points[end])
        near = np.flatnonzero(shapely.dwithin(tip, others, reach))
        if len(near):
            nearest = int(near[shapely.distance(tip, others[near]).argmin()])
            meeting, met = with_vertex(changed.get(nearest, others[nearest]), tip, reach)
            points[end] = meeting.coords[0]
            if met is not others[nearest]:
                changed[nearest] = met
    return LineString(points), changed


def _chained(*pieces: shapely.Geometry | np.ndarray) -> LineString:
    points = np.vstack([one if isinstance(one, np.ndarray) else shapely.get_coordinates(one) for one in pieces])
    return LineString(points[np.r_[True, np.diff(points, axis=0).any(axis=1)]])
