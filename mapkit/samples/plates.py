"""Engrave a landscape: one plate for each ink, with the symbols of a USGS topographic sheet."""

from collections.abc import Iterable

import cv2
import numpy as np
import shapely
from shapely import LineString, Polygon

from mapkit.samples.landscape import Landscape, random_point

_SUBPIXEL_BITS = 4
_SYLLABLES = ("al", "bran", "cor", "del", "er", "fen", "gal", "hol", "is", "kel", "mar", "nor", "os", "ton", "wick")
_PLACES = ("Creek", "Ridge", "Flat", "Junction", "Mine", "Spring", "Butte", "Siding")
_FONTS = (cv2.FONT_HERSHEY_SIMPLEX, cv2.FONT_HERSHEY_COMPLEX | cv2.FONT_ITALIC, cv2.FONT_HERSHEY_TRIPLEX)


class Plate:
    """How much of one ink lies on each pixel, from 0 to 255."""

    def __init__(self, size: tuple[int, int]) -> None:
        self.ink = np.zeros(size[::-1], np.uint8)

    def stroke(self, paths: Iterable[np.ndarray], width: int = 1) -> None:
        """Draw polylines."""
        cv2.polylines(self.ink, [_fixed(path) for path in paths], False, 255, width, cv2.LINE_AA, _SUBPIXEL_BITS)

    def fill(self, outlines: Iterable[np.ndarray]) -> None:
        """Fill polygons."""
        for outline in outlines:
            cv2.fillPoly(self.ink, [_fixed(outline)], 255, cv2.LINE_AA, _SUBPIXEL_BITS)

    def write(self, text: str, center: np.ndarray, size: float, font: int = _FONTS[0], degrees: float = 0) -> None:
        """Letter a turned label about its center."""
        weight = 1 + (size > 0.7)
        (width, height), _ = cv2.getTextSize(text, font, size, weight)
        half = width // 2 + height
        label = np.zeros((2 * half, 2 * half), np.uint8)
        cv2.putText(label, text, (half - width // 2, half + height // 2), font, size, 255, weight, cv2.LINE_AA)
        left, top = np.maximum(center - half, 0).astype(int)
        spot = self.ink[top : top + 2 * half, left : left + 2 * half]
        turn = cv2.getRotationMatrix2D((half, half), degrees, 1)
        turn[:, 2] += center - half - (left, top)
        if spot.size:
            np.maximum(spot, cv2.warpAffine(label, turn, spot.shape[::-1]), out=spot)


def engrave(rng: np.random.Generator, land: Landscape, face: Polygon) -> tuple[dict[str, Plate], np.ndarray]:
    """Draw everything inside the neatline. Also returns a box around each marsh tuft."""
    plates = {ink: Plate(land.heights.shape[::-1]) for ink in ("green", "brown", "purple", "blue", "red", "black")}
    black, blue = plates["black"], plates["blue"]
    plates["brown"].ink = _contours(land.heights)
    plates["green"].fill(shapely.get_coordinates(woods.exterior) for woods in land.areas["woods"])
    tufts = np.vstack([np.empty((0, 2)), *(_scatter(rng, marsh, 26) for marsh in _united(land.areas["marsh"]))])
    blue.stroke(_tufts(tufts))
    for mine in land.areas["mine"]:
        plates["purple"].stroke((np.array([dot, dot + 0.5]) for dot in _scatter(rng, mine, 6)), 2)

    left, top, right, bottom = face.bounds
    for x in np.arange(left + rng.uniform(50, 400), right, 420):
        plates["red"].stroke([np.array([[x, top], [x, bottom]])])
    for y in np.arange(top + rng.uniform(50, 400), bottom, 420):
        plates["red"].stroke([np.array([[left, y], [right, y]])])

    for index, stream in enumerate(land.lines["stream"]):
        blue.stroke(_dashes(stream) if index % 2 else [shapely.get_coordinates(stream)], 2)
    for name in ("road", "railroad", "scarp", "thrust"):  # one stroke for all four: only the marks differ
        black.stroke(map(shapely.get_coordinates, land.lines[name]), 2)
    for line in land.lines["railroad"]:
        points, _, across = _stations(line, 30)
        black.stroke(np.stack([points - 5 * across, points + 5 * across], axis=1), 1)
    for line in land.lines["scarp"]:
        points, _, across = _stations(line, 9)
        black.stroke(np.stack([points, points + 7 * across], axis=1), 1)
    for line in land.lines["thrust"]:
        points, along, across = _stations(line, 44)
        black.fill(np.stack([points - 5 * along, points + 9 * across, points + 5 * along], axis=1))
    for line in land.lines["road"]:
        points, along, across = _stations(line, 22)
        homes = rng.random(len(points)) < 0.12
        middles = points + across * rng.choice([-9, 9], (len(points), 1))
        black.fill(
            np.stack(
                [middles + 3 * corner for corner in (along + across, along - across, -along - across, across - along)],
                axis=1,
            )[homes]
        )
    _letter(rng, black, land, face)

    inside = Plate(land.heights.shape[::-1])
    inside.fill([shapely.get_coordinates(face)])
    for plate in plates.values():
        np.minimum(plate.ink, inside.ink, out=plate.ink)
    return plates, shapely.box(*(np.tile(tufts, 2) + np.array([-10, -10, 10, 2])).T)


def engrave_collar(rng: np.random.Generator, black: Plate, face: Polygon, margin: float) -> None:
    """Add the neatline, its ticks, a title, a scale bar, and a legend whose samples must not be extracted."""
    left, top, right, bottom = face.bounds
    black.stroke([shapely.get_coordinates(face)], 2)
    for x in np.linspace(left, right, 5):
        black.stroke([np.array([[x, top], [x, top - 8]]), np.array([[x, bottom], [x, bottom + 8]])])
    black.write(
        f"{invented_name(rng).upper()} QUADRANGLE", np.array([(left + right) / 2, top - margin / 2]), margin / 110
    )
    width, row = right - left, bottom + margin / 2
    bar = LineString([(left, row), (left + 0.3 * width, row)])
    sample = LineString([(left + 0.5 * width, row), (left + 0.8 * width, row)])
    for line, spacing in ((bar, width / 20), (sample, 30)):
        points, _, across = _stations(line, spacing)
        black.stroke([shapely.get_coordinates(line)], 2)
        black.stroke(np.stack([points - 5 * across, points + 5 * across], axis=1))
    black.write("Railroad", np.array([left + 0.9 * width, row]), margin / 160)


def _fixed(points: np.ndarray) -> np.ndarray:
    """OpenCV draws in fixed point, with whole coordinates at pixel centers."""
    return np.rint((points - 0.5) * 2**_SUBPIXEL_BITS).astype(np.int32)


def _contours(heights: np.ndarray) -> np.ndarray:
    levels = heights * 5
    slope = np.hypot(*np.gradient(levels)) + 1e-6
    half_width = np.where(np.rint(levels) % 5 == 0, np.float32(1.5), np.float32(0.95))
    return (255 * np.clip(half_width - np.abs(levels - np.rint(levels)) / slope, 0, 1)).astype(np.uint8)


def _stations(line: LineString, spacing: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Evenly spaced points on a line, with unit vectors along and across it."""
    distances = np.arange(spacing / 2, line.length - 1, spacing)
    points, ahead = (shapely.get_coordinates(line.interpolate(distances + step)) for step in (0, 1))
    along = (ahead - points) / np.linalg.norm(ahead - points, axis=1, keepdims=True)
    return points, along, along @ np.array([[0, 1], [-1, 0]])


def _dashes(line: LineString) -> list[np.ndarray]:
    """An intermittent stream: a dash, then three dots."""
    marks = [(0, 22), (27, 27.5), (32, 32.5), (37, 37.5)]
    spans = [(start + a, start + b) for start in np.arange(0, line.length, 43) for a, b in marks]
    return [shapely.get_coordinates(line.interpolate(np.linspace(a, b, 6))) for a, b in spans]


def _scatter(rng: np.random.Generator, area: Polygon, spacing: float) -> np.ndarray:
    left, top, right, bottom = np.nan_to_num(area.bounds)
    grid = np.mgrid[left:right:spacing, top:bottom:spacing].reshape(2, -1).T
    points = grid + rng.uniform(-0.25, 0.25, grid.shape) * spacing
    return points[shapely.contains_xy(area, *points.T)]


def _united(areas: list[Polygon]) -> list[Polygon]:
    """Cut from each area those before it, so that no ground gets symbols twice."""
    return [area.difference(shapely.union_all(areas[:number])) for number, area in enumerate(areas)]


def _tufts(points: np.ndarray) -> list[np.ndarray]:
    blades = [[(-8, 0), (8, 0)], *([(x, -1), (1.6 * x, abs(x) / 2 - 8)] for x in (-4, -2, 0, 2, 4))]
    return [point + np.array(blade) for point in points for blade in blades]


def invented_name(rng: np.random.Generator) -> str:
    """Make up a place name."""
    return "".join(rng.choice(_SYLLABLES, rng.integers(2, 4))).capitalize()


def _letter(rng: np.random.Generator, black: Plate, land: Landscape, face: Polygon) -> None:
    """Scatter names and spot heights, many of them across a line."""
    lines = [line for group in land.lines.values() for line in group]
    for _ in range(round(26 * face.area / 1e6)):
        center = random_point(rng, face)
        if lines and rng.random() < 0.4:
            center = shapely.get_coordinates(
                lines[rng.integers(len(lines))].interpolate(rng.random(), normalized=True)
            )[0]
        text = f"{invented_name(rng)} {rng.choice(_PLACES)}" if rng.random() < 0.6 else f"BM {rng.integers(900, 6000)}"
        degrees = rng.uniform(-60, 60) * (rng.random() < 0.4)
        black.write(text, center, rng.uniform(0.45, 0.85), _FONTS[rng.integers(len(_FONTS))], degrees)
