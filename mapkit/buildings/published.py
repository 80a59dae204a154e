"""The method of Lin and others (2023): pixel classes by color, morphology, and Mask R-CNN for the marks."""

from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
import pandas as pd
import shapely
import torch
import xarray as xr

from mapkit.buildings.colors import look_up
from mapkit.buildings.findings import Findings, mark_table
from mapkit.buildings.labels import COLORS, MATERIALS, STABLE, Lessons
from mapkit.buildings.targets import FIGURE
from mapkit.engine.boxes import boxes_in
from mapkit.engine.examples import Example
from mapkit.engine.extraction import Tiling, View, map_views
from mapkit.engine.polygons import Pieces, outline_block, whole_polygons
from mapkit.engine.windows import Window
from mapkit.networks.detectors import BoxBatch, Detectors
from mapkit.networks.plan_reader import MARKS, STORIES

NAMES = (*MARKS, STABLE)
GROUPS = (range(len(STORIES)), range(len(STORIES), len(NAMES)))
_TILING = Tiling(size=512, halo=64, stride=32)
_CLOSING, _OPENING, _SMALLEST = 0.45, 0.3, 0.5  # in heights of a figure


def read_sheet(
    network: Detectors, sheet: xr.DataArray, area: shapely.Geometry, zoom: float, threshold: float
) -> Findings:
    """Classify every pixel at full resolution, and detect the marks at the model's."""
    detected = map_views(partial(_detect, network, threshold), sheet, area, zoom, _TILING)
    marks = mark_table(np.vstack(list(detected)), NAMES)
    figures = marks[marks["name"].isin(STORIES)]
    figure = float(figures[["width", "height"]].max(axis=1).median()) if len(figures) else FIGURE / zoom
    classify = partial(_classify, network.get_buffer("colors").cpu().numpy(), figure)
    blocks = list(map_views(classify, sheet, area, 1, Tiling(size=1024, halo=2 * int(figure) + 2, stride=1)))
    washes = whole_polygons(blocks, area, _SMALLEST * figure**2, 0.3)
    rooms = pd.DataFrame({"geometry": washes.polygons, "confidence": washes.means[:, 0], "crossed": 0.0})
    rooms = rooms.assign(material=np.array(MATERIALS)[washes.classes], compartment=rooms.index)
    return Findings(rooms, marks, figure, wall=0.15 * figure, washes_suffice=True)


class MarkBatcher:
    """Turns lists of windows into batches of their marks' boxes."""

    def __init__(self, examples: Sequence[Example]) -> None:
        lessons = [Lessons.of(example) for example in examples]
        self.marks = [shapely.STRtree(np.r_[one.marks, one.stables]) for one in lessons]
        self.numbers = [
            np.array([*map(NAMES.index, one.mark_names), *[len(MARKS)] * len(one.stables)]) for one in lessons
        ]

    def __call__(self, windows: Sequence[Window]) -> BoxBatch:
        boxes = [boxes_in(window, self.marks[window.example], self.numbers[window.example]) for window in windows]
        return BoxBatch([window.image for window in windows], boxes)


def _classify(table: np.ndarray, figure: float, view: View) -> Pieces:
    classes = look_up(table, view.image)
    closing, opening = (np.ones((max(int(share * figure) | 1, 3),) * 2, np.uint8) for share in (_CLOSING, _OPENING))
    masks = []
    for material in MATERIALS:
        closed = cv2.morphologyEx((classes == COLORS.index(material)).view(np.uint8), cv2.MORPH_CLOSE, closing)
        masks.append(cv2.morphologyEx(closed, cv2.MORPH_OPEN, opening))
    return outline_block(np.array(masks, np.float32), 0.5, view)


def _detect(network: Detectors, threshold: float, view: View) -> np.ndarray:
    found = network.detect(torch.from_numpy(view.image).to(next(network.parameters()).device)).cpu().numpy()
    low, high = view.to_sheet(found[:, :2]), view.to_sheet(found[:, 2:4])
    rows = np.column_stack([(low + high) / 2, high - low, found[:, 4], found[:, 5], np.ones(len(found))])
    return rows[view.block.owns(rows[:, :2]) & (found[:, 5] >= threshold)]
