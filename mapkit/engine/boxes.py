"""Give training windows the boxes of their labels."""

import numpy as np
import shapely

from mapkit.engine.windows import Window
from mapkit.sheets.frame import transformed

MOSTLY_SEEN = 0.5


def boxes_in(window: Window, shapes: shapely.STRtree, classes: np.ndarray) -> np.ndarray:
    """List the shapes that a window mostly shows, as (N, 5): left, top, right, bottom and class."""
    near = shapes.query(window.ground)
    whole = shapely.bounds(transformed(shapes.geometries[near], window.transform)).reshape(-1, 4)
    seen = whole.clip(0, len(window.image))
    shown, total = ((boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (seen, whole))
    return np.column_stack([seen, classes[near]])[shown > MOSTLY_SEEN * total].astype(np.float32)
