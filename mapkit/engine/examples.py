"""Check the user's examples and bring them into pixels."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import shapely
import xarray as xr

from mapkit.errors import ArgumentError, FeatureError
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

    def rejected_as(self, name: str, classes: Sequence[str]) -> np.ndarray:
        """The shapes known not to be of a class. One whose own class is not among `classes` is none of them."""
        return self.rejected[~np.isin(self.rejected_classes, list(set(classes) - {name}))]

    def reduced_to(self, parts: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]], wanted: str) -> "Example":
        """Keep the `parts` of the labels that a kind can use, and refuse labels that have none of them."""
        (shapes, row), (rejected, rejected_row) = parts(self.shapes), parts(self.rejected)
        if len(self.shapes) and not len(shapes):
            raise FeatureError(f"The labels of {self.frame.name} have no {wanted}. Give a layer of {wanted}.")
        classes, rejected_classes = self.classes[row], self.rejected_classes[rejected_row]
        return replace(self, shapes=shapes, classes=classes, rejected=rejected, rejected_classes=rejected_classes)


def prepare_examples(
    examples: Iterable[tuple],
    default_class: str,
    unnamed: str | None = None,
    relabel: Callable[[Any], Any] = lambda labels: labels,
    whole_sheets: bool = False,
) -> list[Example]:
    """Turn ``(sheet, labels)`` and ``(sheet, labels, labeled_area)`` tuples into examples.

    Labels first go through `relabel`. Those with no class, or with the `default_class`, get the
    class `unnamed` if one is given. With `whole_sheets`, an example with no labeled area is labeled
    completely, collar and all.
    """
    listed = list(examples) if not isinstance(examples, xr.DataArray) else []
    if not listed or not all(isinstance(item, tuple | list) and len(item) in (2, 3) for item in listed):
        raise ArgumentError("examples must be a list like [(sheet, labels)] or [(sheet, labels, labeled_area)].")
    return [
        _prepare(default_class, unnamed or default_class, whole_sheets, sheet, relabel(labels), *area)
        for sheet, labels, *area in listed
    ]


def ground_seen(examples: Iterable[Example], before: Mapping[str, str]) -> dict[str, str]:
    """Add the examples' areas to a record of what training has seen: WKT in scan pixels, by the scan's fingerprint."""
    seen = dict(before)
    for example in examples:
        earlier = shapely.from_wkt(seen.get(example.frame.fingerprint, "POLYGON EMPTY"))
        seen[example.frame.fingerprint] = shapely.to_wkt(earlier.union(example.frame.to_scan(example.area)), 3)
    return seen


def _prepare(
    default_class: str, unnamed: str, whole_sheets: bool, sheet: xr.DataArray, labels: Any, labeled_area: Any = None
) -> Example:
    frame = Frame.of(sheet)
    if labeled_area is None and whole_sheets:
        area = frame.outline
    elif labeled_area is None:
        area = face_in_pixels(sheet).buffer(_NEATLINE, join_style="mitre").intersection(frame.outline)
    else:
        area = area_in_pixels(labeled_area, frame, "labeled_area")
    name = "" if labels is None else check_features(labels, "label layer")
    if labels is None or labels.empty:
        nothing = np.empty(0, object)
        return Example(sheet, frame, nothing, nothing, nothing, nothing, area, complete=True)
    shapes, rejected = to_pixels(labels.geometry, frame, name), is_rejected(labels)
    usable = ~rejected & ~is_off_map(labels)
    classes = class_names(labels, default_class)
    classes[classes == default_class] = unnamed
    complete = whole_sheets or labeled_area is not None
    return Example(sheet, frame, shapes[usable], classes[usable], shapes[rejected], classes[rejected], area, complete)
