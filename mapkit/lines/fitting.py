"""Train a line model."""

import copy
import itertools
import statistics
from collections.abc import Iterable, Sequence

import shapely

from mapkit.engine.examples import Example, prepare_examples
from mapkit.engine.progress import Callback, training_bar
from mapkit.engine.windows import WindowSampler
from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.selection import line_parts
from mapkit.lines.batches import Batcher
from mapkit.lines.model import LineModel
from mapkit.lines.presets import PRESETS, LinePreset
from mapkit.networks.two_stage_loss import TwoStageObjective
from mapkit.training.devices import Device, choose_device
from mapkit.training.loop import Budget, fit, reproducible

_DEFAULT_MINUTES = 5


def train(
    examples: Iterable[tuple],
    preset: str | LinePreset = "fast",
    minutes: float | None = None,
    steps: int | None = None,
    seed: int = 0,
    start: LineModel | None = None,
    device: Device = None,
    callback: Callback | None = None,
) -> LineModel:
    """Train a model that traces lines like the labeled ones."""
    budget = Budget(_DEFAULT_MINUTES if minutes is None and steps is None else minutes, steps)
    where = choose_device(device)
    settings = PRESETS[preset] if isinstance(preset, str) else preset
    prepared = prepare_examples(examples, "line")
    classes = sorted({name for example in prepared for name in example.classes})
    with reproducible(seed):
        model = LineModel(settings, classes, None)
        sampler = WindowSampler(prepared, settings.window, model.dpi, settings.augmentation, seed)
        batcher = Batcher(prepared, model.classes)
        batches = (batcher([sampler.draw() for _ in range(settings.batch)]) for _ in itertools.count())
        held_out = [batcher(sampler.held_out[i : i + settings.batch]) for i in range(0, len(sampler.held_out), settings.batch)]
        import os
        if os.environ.get("DS")=="1": held_out=[]
        objective = TwoStageObjective(model.network, settings.hops)
        with training_bar(callback) as report:
            last = fit(objective, batches, held_out, budget, settings.optimization, where, report)
    print("share", (4*objective.share_logits).sigmoid()*.8+.15)
    model.network.cpu()
    model.threshold = last.threshold
    model.training = {"steps": last.step, "loss": last.loss, "score": last.score, "interrupted": last.interrupted}
    return model
