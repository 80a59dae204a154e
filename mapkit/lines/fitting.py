"""Train a line model."""

import itertools
import statistics
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import shapely

from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.progress import Callback, training_bar
from mapkit.engine.windows import WindowSampler
from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.selection import DEFAULT_LINE_CLASS, MAX_CLASSES, line_parts
from mapkit.lines.batches import Batcher
from mapkit.lines.model import LineModel
from mapkit.lines.presets import LinePreset, choose_preset
from mapkit.networks.one_stage import OneStageSettings
from mapkit.training.devices import Device, choose_device
from mapkit.training.loop import Budget, fit, reproducible

_DEFAULT_MINUTES = 5
_FINE_TUNING_RATE = 0.25  # of the preset's learning rate


def train(
    examples: Iterable[tuple],
    preset: str | LinePreset | None = None,
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    start: LineModel | None = None,
    device: Device = None,
    callback: Callback | None = None,
) -> LineModel:
    """Train a model that traces lines like the labeled ones.

    Parameters
    ----------
    examples
        ``(sheet, labels)`` pairs, whose labels may lack any share of the lines; or
        ``(sheet, labels, labeled_area)``, where every line in that area is labeled and nothing
        outside it is used. A `label` column names the classes.
    preset
        ``"fast"``, ``"paper"``, ``"deeplab"``, or one of `PRESETS` with changes. By default it is
        ``"fast"``, or that of `start`.
    minutes, steps
        Training stops at whichever comes first, by default after five minutes. With `steps`, the
        same `seed` gives the same weights. An interrupt stops it too, and still returns a model.
    start
        A model to fine-tune. It is left unchanged.
    device
        A torch device; by default a GPU if there is one.
    callback
        Called after each step with a report: `step`, `progress`, `loss` and the held-out `score`.
    """
    budget = Budget(_DEFAULT_MINUTES if minutes is None and steps is None else minutes, steps)
    where = choose_device(device)
    if start is not None and not isinstance(start, LineModel):
        raise ArgumentError(f"start must be a line model, not {type(start).__name__}. Use mapkit.load_model(path).")
    settings = choose_preset(preset or (start.preset if start else "fast"))
    prepared = _with_classes_of(start, prepare_examples(examples, DEFAULT_LINE_CLASS))
    optimization = settings.optimization
    if start:
        optimization = replace(optimization, learning_rate=_FINE_TUNING_RATE * optimization.learning_rate)

    with reproducible(seed, exact=steps is not None and where.type != "cpu"):
        model = _new_model(settings, prepared, start)
        sampler = WindowSampler(prepared, settings.window, model.dpi, settings.augmentation, seed)
        node_spacing = settings.network.node_spacing if isinstance(settings.network, OneStageSettings) else None
        batcher, size = Batcher(prepared, model.classes, node_spacing), settings.batch
        batches = (batcher([sampler.draw() for _ in range(size)]) for _ in itertools.count())
        held_out = [batcher(sampler.held_out[at : at + size]) for at in range(0, len(sampler.held_out), size)]
        objective = settings.architecture.objective(model.network, start is not None)
        with training_bar(callback) as report:
            last = fit(objective, batches, held_out, budget, optimization, where, report)
    model.network.cpu()
    model.threshold = last.threshold
    model.training = {"steps": last.step, "score": last.score, "interrupted": last.interrupted}
    return model


def _with_classes_of(start: LineModel | None, examples: list[Example]) -> list[Example]:
    """Labels that name no class belong to the only class of the model that they fine-tune."""
    if start is None or len(start.classes) > 1:
        return examples
    return [
        replace(example, classes=np.where(example.classes == DEFAULT_LINE_CLASS, start.classes[0], example.classes))
        for example in examples
    ]


def _new_model(preset: LinePreset, examples: Sequence[Example], start: LineModel | None) -> LineModel:
    named: set[str] = set()
    for example in examples:
        lines, row = line_parts(example.shapes)
        if len(example.shapes) and not len(lines):
            raise FeatureError(f"The labels of {example.frame.name} have no lines. Give lines, such as align's.")
        named.update(example.classes[row[shapely.intersects(example.area, lines)]])
    if not named and start is None:
        raise FeatureError(
            "There is no line to learn from: every label is off the map, rejected, or outside the labeled area."
        )
    known = start.classes if start else ()
    classes = [*known, *sorted(named - set(known))]
    if len(classes) > MAX_CLASSES:
        raise FeatureError(
            f"The label column has {len(classes)} values, and a model learns at most {MAX_CLASSES} classes. "
            "If it holds names, not classes, rename or drop it."
        )
    stated = [example.frame.dpi for example in examples if example.frame.dpi]
    dpi = start.dpi if start and start.dpi else statistics.median_low(stated) if stated else None
    model = LineModel(preset, classes, dpi)
    if start:
        model.inherit(start)
    else:
        model.network.load_pretrained()
    return model
