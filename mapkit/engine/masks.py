"""Give training windows the masks of their polygons."""

from collections.abc import Sequence

import cv2
import numpy as np
import shapely
from rasterio.features import rasterize

from mapkit.engine.examples import Example
from mapkit.engine.windows import Window
from mapkit.networks.dense import CELL, MaskBatch
from mapkit.networks.objective import COMPLETE, INCOMPLETE, UNKNOWN


class MaskBatcher:
    """Turns lists of windows into batches.

    However many polygons the labels lack, they do say where the labeled ones end: within `rim`
    pixels of those, what is unlabeled is background.
    """

    def __init__(self, examples: Sequence[Example], classes: Sequence[str], rim: int) -> None:
        self.classes = classes
        self.rim = cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (2 * (rim // CELL) + 1,) * 2)
        self.truths = [[shapely.STRtree(one.shapes[one.classes == name]) for name in classes] for one in examples]
        self.rejected = [[shapely.STRtree(one.rejected_as(name, classes)) for name in classes] for one in examples]

    def __call__(self, windows: Sequence[Window]) -> MaskBatch:
        masks, trusts = zip(*(self._targets(window) for window in windows), strict=True)
        return MaskBatch(np.stack([window.image for window in windows]), np.stack(masks), np.stack(trusts))

    def _targets(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        masks, trusts = [], []
        for truth, rejected in zip(self.truths[window.example], self.rejected[window.example], strict=True):
            masks.append(burned(truth, window))
            trust = window.trust.copy()
            if not len(truth):
                trust[trust == INCOMPLETE] = UNKNOWN  # a guide to other classes says nothing about this one
            sure = cv2.dilate(masks[-1][::CELL, ::CELL], self.rim) | burned(rejected, window)[::CELL, ::CELL]
            trust[(sure > 0) & (window.trust != UNKNOWN)] = COMPLETE
            trusts.append(trust)
        return np.stack(masks).view(bool), np.stack(trusts)


def burned(polygons: shapely.STRtree, window: Window) -> np.ndarray:
    """Mark the pixels of a window whose centers lie in any of an example's polygons, as uint8."""
    size = len(window.image)
    near = shapely.clip_by_rect(polygons.geometries[polygons.query(window.ground)], *window.ground.bounds)
    near = near[shapely.area(near) > 0]
    if not len(near):
        return np.zeros((size, size), np.uint8)
    return rasterize(near, (size, size), transform=~window.transform, dtype="uint8")
