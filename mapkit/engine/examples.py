"""Check the user's examples and bring them into pixels."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
import xarray as xr

from mapkit.errors import ArgumentError
from mapkit.features.coordinates import area_in_pixels, to_pixels
from mapkit.features.selection import check_features, class_names, is_off_map, is_rejected
from mapkit.sheets.face import face_in_pixels
from mapkit.sheets.frame import Frame

_NEATLINE = 16  # pixels past the face that training sees, to learn that the neatline is no feature


@dataclass(frozen=True)
class Example:
    """A sheet with its labels, in pixels.

    Training looks only inside `area`. If the labels are `complete`, all that is unlabeled there
    is background; otherwise only the `rejected` shapes are known to be, each for its own class.
    """

    sheet: xr.DataArray
    frame: Frame
    shapes: np.ndarray
    classes: np.ndarray
    rejected: np.ndarray
    rejected_classes: np.ndarray
    area: shapely.Geometry
    complete: bool


def prepare_examples(examples: Iterable[tuple], default_class: str) -> list[Example]:
    """Turn ``(sheet, labels)`` and ``(sheet, labels, labeled_area)`` tuples into examples."""
    listed = list(examples) if not isinstance(examples, xr.DataArray) else []
    if not listed or not all(isinstance(item, tuple | list) and len(item) in (2, 3) for item in listed):
        raise ArgumentError("examples must be a list like [(sheet, labels)] or [(sheet, labels, labeled_area)].")
    return [_prepare(default_class, *item) for item in listed]


def _prepare(default_class: str, sheet: xr.DataArray, labels: Any, labeled_area: Any = None) -> Example:
    frame = Frame.of(sheet)
    if labeled_area is None:
        area = face_in_pixels(sheet).buffer(_NEATLINE, join_style="mitre").intersection(frame.box)
    else:
        area = area_in_pixels(labeled_area, frame, "labeled_area")
    name = "" if labels is None else check_features(labels, "label layer")
    if labels is None or labels.empty:
        nothing = np.empty(0, object)
        return Example(sheet, frame, nothing, nothing, nothing, nothing, area, complete=True)
    shapes, rejected = to_pixels(labels.geometry, frame, name), is_rejected(labels)
    usable = ~rejected & ~is_off_map(labels)
    classes = class_names(labels, default_class)
    complete = labeled_area is not None
    return Example(sheet, frame, shapes[usable], classes[usable], shapes[rejected], classes[rejected], area, complete)
