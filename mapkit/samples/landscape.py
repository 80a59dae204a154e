"""Invent the ground that a synthetic sheet shows. All coordinates are pixels."""

import itertools
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.ndimage import gaussian_filter1d
from shapely import LineString, Polygon

# For each class: the lines to a megapixel, how sharply they wind, and the share that branch from another.
_HABITS = {
    "railroad": (2.0, 0.006, 0.5),
    "road": (3.5, 0.012, 0.6),
    "stream": (3.5, 0.045, 0.7),
    "scarp": (1.0, 0.02, 0.0),
    "thrust": (0.8, 0.012, 0.0),
}
_STEP = 4.0
_CLEARANCE = 18  # pixels that lines keep between them, but where they cross or meet


@dataclass(frozen=True)
class Landscape:
    """Heights, lines by class, and areas by class."""

    heights: np.ndarray
    lines: dict[str, list[LineString]]
    areas: dict[str, list[Polygon]]


def invent_landscape(rng: np.random.Generator, size: tuple[int, int], face: Polygon) -> Landscape:
    """Fill a face, on a sheet of (width, height) pixels."""
    megapixels = face.area / 1e6
    lines: dict[str, list[LineString]] = {name: [] for name in _HABITS}
    for name, (density, winding, branching) in _HABITS.items():
        for _ in range(max(round(density * megapixels), 2 if branching else 1)):
            parents = lines[name] if rng.random() < branching else []
            others = [line for group in lines.values() for line in group]
            tries = (_try_line(rng, face, winding, parents, others, lines[name], not branching) for _ in range(40))
            if line := next(filter(None, tries), None):
                shapely.prepare(line)  # every later line is measured against it
                lines[name].append(line)
    areas = {name: blobs(rng, face, max(round(1.2 * megapixels), 1)) for name in ("woods", "marsh", "mine")}
    heights = smooth_noise(rng, size, 330) + 0.3 * smooth_noise(rng, size, 110)
    return Landscape(heights, lines, areas)


def smooth_noise(rng: np.random.Generator, size: tuple[int, int], wavelength: float) -> np.ndarray:
    """A (height, width) field of about unit spread that varies over `wavelength` pixels."""
    coarse = rng.standard_normal((int(size[1] / wavelength) + 3, int(size[0] / wavelength) + 3), np.float32)
    return cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC)


def wander(rng: np.random.Generator, start: np.ndarray, heading: float, length: float, winding: float) -> np.ndarray:
    """Walk from `start`, swinging about a heading by roughly `winding` radians a step."""
    count = max(int(length / _STEP), 2)
    spread = 0.35 / winding / _STEP * 1.5
    swing = gaussian_filter1d(rng.standard_normal(count), spread, mode="wrap") * np.sqrt(3.5 * spread)
    angles = heading + (0.3 + 6 * winding) * (swing - swing[0] * np.exp(-np.arange(count) / 30))
    steps = _STEP * np.column_stack([np.cos(angles), np.sin(angles)])
    return start + np.vstack([[0, 0], np.cumsum(steps, axis=0)])


def random_point(rng: np.random.Generator, area: Polygon) -> np.ndarray:
    """A point in the area's bounding box."""
    return rng.uniform(area.bounds[:2], area.bounds[2:], size=2)


def _try_line(
    rng: np.random.Generator,
    face: Polygon,
    winding: float,
    parents: list[LineString],
    others: list[LineString],
    kin: list[LineString],
    short: bool,
) -> LineString | None:
    """Propose a line; refuse it if it runs alongside another, or crosses one of its own class."""
    span = min(np.sqrt(face.area), 2500)
    if parents:
        along = shapely.get_coordinates(parents[rng.integers(len(parents))])
        at = int(rng.uniform(0.15, 0.85) * (len(along) - 1))
        start, (dx, dy) = along[at], along[at + 1] - along[at]
        heading = np.arctan2(dy, dx) + rng.choice([-1, 1]) * rng.uniform(0.7, 2.4)
        points = wander(rng, start, heading, rng.uniform(0.35, 1.2) * span, winding)
    else:
        start, heading = random_point(rng, face), rng.uniform(0, 2 * np.pi)
        length = rng.uniform(0.15, 0.3) * span if short else 2 * span
        points = np.vstack(
            [wander(rng, start, heading + np.pi, length, winding)[:0:-1], wander(rng, start, heading, length, winding)]
        )
    pieces = shapely.get_parts(shapely.clip_by_rect(LineString(points), *face.bounds))
    line = min(pieces, key=shapely.Point(start).distance, default=None)
    if line is None or line.length < 0.2 * span or not line.is_simple:
        return None
    beyond_fork = shapely.get_coordinates(line)[8 if parents else 0 :]
    if len(beyond_fork) < 2:
        return None
    dots = shapely.points(beyond_fork)
    for other in itertools.compress(others, shapely.dwithin(others, line, _CLEARANCE)):
        near = shapely.dwithin(other, dots, _CLEARANCE).sum() * _STEP
        crossings = 0 if other in kin else shapely.get_num_geometries(line.intersection(other)) * line.intersects(other)
        if near > 4 * _CLEARANCE * crossings:
            return None
    return line


def blobs(rng: np.random.Generator, face: Polygon, count: int) -> list[Polygon]:
    """Scatter about `count` rounded areas over the face."""
    angles = np.linspace(0, 2 * np.pi, 60, endpoint=False)
    made = []
    for _ in range(count):
        radii = rng.uniform(50, 130) * np.exp(gaussian_filter1d(rng.standard_normal(60), 3, mode="wrap"))
        outline = random_point(rng, face) + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
        made += list(shapely.get_parts(Polygon(outline).intersection(face)))
    return [blob for blob in made if blob.area > 0]
