"""Give training windows what the plan reader should see in them."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely

from mapkit.buildings.labels import Lessons
from mapkit.engine.examples import Example
from mapkit.engine.masks import burned
from mapkit.engine.windows import Window
from mapkit.features.selection import line_parts, outlines
from mapkit.networks.objective import COMPLETE, UNKNOWN
from mapkit.networks.plan_reader import MARK_CELL, MARKS, UNTOLD, PlanBatch
from mapkit.samples.sanborn_sheets.sheet import FIGURE_INCHES
from mapkit.sheets.frame import transformed

DPI = 150
FIGURE = DPI * FIGURE_INCHES  # the height in pixels at which the network sees a story figure
WALL_WIDTH = 3  # pixels
CELL_MIDDLES = np.s_[MARK_CELL // 2 :: MARK_CELL, MARK_CELL // 2 :: MARK_CELL]
_RIM = 9  # pixels; the surroundings of a labeled building are known not to be part of it
_CORE, _FRINGE = 3.0, 6.0  # pixels from a mark's middle: a cell is marked, or else may be


class PlanBatcher:
    """Turns lists of windows into batches. What an example's labels do not speak of is left untold."""

    def __init__(self, examples: Sequence[Example]) -> None:
        self.examples = [_Targets(example) for example in examples]

    def __call__(self, windows: Sequence[Window]) -> PlanBatch:
        plans, marks, scales = zip(*(self.examples[window.example].seen_in(window) for window in windows), strict=True)
        return PlanBatch(
            np.stack([one.image for one in windows]), np.stack(plans), np.stack(marks), np.array(scales, np.float32)
        )


class _Targets:
    def __init__(self, example: Example) -> None:
        self.lessons = lessons = Lessons.of(example)
        self.dpi = example.frame.dpi or DPI
        self.footprints, self.stables, self.rejected = map(
            shapely.STRtree, (lessons.footprints, lessons.stables, example.rejected)
        )
        self.outlines, self.walls = (
            shapely.STRtree(line_parts(outlines(one))[0]) for one in (lessons.footprints, lessons.walls)
        )
        self.axes = shapely.STRtree([_axis(mark) for mark in lessons.marks])
        self.numbers = np.array([MARKS.index(name) + 1 for name in lessons.mark_names], int)

    def seen_in(self, window: Window) -> tuple[np.ndarray, np.ndarray, float]:
        size, lessons = len(window.image), self.lessons
        trust = cv2.resize(window.trust, (size, size), interpolation=cv2.INTER_NEAREST)
        inside, stable = burned(self.footprints, window), burned(self.stables, window)
        wall, solid = _drawn(self.outlines, window), _drawn(self.walls, window)
        inside |= wall
        complete = (trust == COMPLETE) & bool(len(lessons.footprints) or not len(lessons.marks))
        near = cv2.dilate(inside, np.ones((_RIM, _RIM), np.uint8)) > 0
        footprints_told = (complete | near | (burned(self.rejected, window) > 0)) & (trust != UNKNOWN)
        walls_told = footprints_told & (lessons.are_parts | (wall > 0) | (inside == 0))
        marks_told = (trust == COMPLETE) & bool(len(lessons.marks))
        told = footprints_told, walls_told, footprints_told & bool(len(lessons.walls)), marks_told | (stable > 0)
        plans = np.where(told, np.array([inside, wall, solid, stable], np.int8), UNTOLD)
        # Lettering outside the buildings is never read, so it need not be told from marks.
        marks = self._marks(window, (marks_told & (near | (not len(lessons.footprints))))[CELL_MIDDLES])
        marks[trust[CELL_MIDDLES] == UNKNOWN] = UNTOLD
        return plans, marks, np.log(np.sqrt(abs(window.transform.determinant)) * self.dpi / DPI)

    def _marks(self, window: Window, told: np.ndarray) -> np.ndarray:
        marks = np.where(told, 0, UNTOLD).astype(np.int8)
        near = self.axes.query(window.ground)
        if not len(near):
            return marks
        ends = shapely.get_coordinates(transformed(self.axes.geometries[near], window.transform)) @ (1, 1j)
        starts, steps = ends[::2, None, None], (ends[1::2] - ends[::2])[:, None, None]
        along = (np.arange(len(marks)) + 0.5) * MARK_CELL
        offsets = along + 1j * along[:, None] - starts
        distances = np.abs(offsets - steps * ((offsets * steps.conj()).real / (np.abs(steps) ** 2 + 1e-9)).clip(0, 1))
        nearest, distance = distances.argmin(axis=0), distances.min(axis=0)
        marks[distance < _FRINGE] = UNTOLD
        return np.where(distance < _CORE, self.numbers[near][nearest], marks).astype(np.int8)


def _axis(mark: shapely.Geometry) -> shapely.LineString:
    """The line along the middle of a long word. That of a figure or a letter is little more than a point."""
    corners = shapely.get_coordinates(shapely.oriented_envelope(mark))[:4]
    short, long = sorted(np.diff(corners[:3], axis=0), key=np.linalg.norm)
    half = long / 2 * max(1 - 2 * np.linalg.norm(short) / np.linalg.norm(long), 1e-3)
    return shapely.LineString([corners.mean(axis=0) - half, corners.mean(axis=0) + half])


def _drawn(lines: shapely.STRtree, window: Window) -> np.ndarray:
    """Mark the pixels within half a wall's width of the lines, as uint8."""
    near = transformed(lines.geometries[lines.query(window.ground)], window.transform)
    paths = [np.rint(16 * (shapely.get_coordinates(line) - 0.5)).astype(np.int32) for line in near]
    canvas = cv2.polylines(
        np.zeros(window.image.shape[:2], np.uint8), paths, False, 255, WALL_WIDTH - 1, cv2.LINE_AA, 4
    )
    return (canvas > 200).view(np.uint8)
