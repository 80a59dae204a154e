"""Score a model against labels that it has not seen."""

from collections.abc import Iterable

import pandas as pd
import shapely

from mapkit.accuracy.windows import CONTEXT, seen_by
from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.model import Model
from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.coordinates import project_to_pixels
from mapkit.features.selection import polygon_parts


def by_sheet(model: Model, examples: Iterable[tuple], tolerance: float = 7) -> pd.DataFrame:
    """Give the kind's scores for each example, over its labeled area or its face. The labels must be complete there.

    `tolerance` is how many pixels a line may lie from the truth. A score of nothing is NaN.
    """
    prepared = prepare_examples(examples, model.default_class)
    rows = [(counts := tally(model, example, tolerance))[0] / counts[1] for example in prepared]
    return pd.DataFrame(rows, pd.Index([example.frame.name for example in prepared], name="sheet"))


def tally(model: Model, window: Example, tolerance: float) -> pd.DataFrame:
    """Give each score's part and whole in one window, summed over the classes."""
    frame, area = window.frame, shapely.union_all(polygon_parts([window.area])[0])
    if area.intersection(seen_by(model, frame)).area >= 1:
        raise ArgumentError(
            f"The model was trained on this part of {frame.name}. Score it on other ground, as draw_windows gives."
        )
    if len(model.classes) > 1 and (unknown := set(window.classes) - set(model.classes)):
        raise FeatureError(
            f"The truth has the classes {sorted(unknown)}; the model has {list(model.classes)}. Rename them."
        )
    # The window's surroundings are extracted too, so that its edge cuts results just as it cuts the truth.
    surroundings = window.sheet.assign_attrs(panel=None)
    found = model.extract(surroundings, within=frame.to_world(area.buffer(CONTEXT, join_style="mitre")))
    shapes = project_to_pixels(found.geometry, frame, "The results")
    tallies = []
    for name in model.classes:
        truth = window.shapes[window.classes == name] if len(model.classes) > 1 else window.shapes
        tallies.append(
            pd.DataFrame(model.tally(shapes[(found["label"] == name).to_numpy(bool)], truth, area, tolerance)).T
        )
    return sum(tallies)
