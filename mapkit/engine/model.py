"""The base class of every kind's model, and the one way that models are trained."""

import abc
import dataclasses
import itertools
import statistics
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Self

import geopandas as gpd
import numpy as np
import shapely
import torch
import xarray as xr
from torch import nn

from mapkit.engine.examples import Example, ground_seen
from mapkit.engine.preset import Preset
from mapkit.engine.progress import Callback, training_bar
from mapkit.engine.windows import Window, WindowSampler
from mapkit.errors import ArgumentError, FeatureError
from mapkit.features.selection import MAX_CLASSES
from mapkit.files import PathLike
from mapkit.metrics.tallies import Tally
from mapkit.networks.trunk import folded
from mapkit.training.devices import Device, choose_device
from mapkit.training.loop import Budget, Report, fit, reproducible
from mapkit.training.model_file import digest, write_model

_DEFAULT_MINUTES = 5
_FINE_TUNING_RATE = 0.25  # of the preset's learning rate


class Course(NamedTuple):
    """What the training loop is given."""

    objective: nn.Module
    batches: Iterator[Any]
    held_out: Sequence[Any]


class Model(abc.ABC):
    """A trained network with what it takes to use it.

    Attributes
    ----------
    preset
        The settings that it was built and trained with.
    classes
        The values that its results' `label` takes.
    dpi
        The scan resolution that it expects, if its training sheets stated one.
    threshold
        The confidence below which it reports nothing.
    training
        How training went: its `steps`, its held-out `score`, whether it was `interrupted`, and
        what it has `seen` of each scan.
    """

    kind: ClassVar[str]
    default_class: ClassVar[str]
    presets: ClassVar[Mapping[str, Preset]]

    def __init__(self, preset: Preset, classes: Sequence[str], dpi: float | None) -> None:
        self.preset, self.classes, self.dpi = preset, tuple(classes), dpi
        self.threshold = 0.5
        self.training: dict[str, Any] = {}
        self.network: Any = self._build_network()

    @abc.abstractmethod
    def extract(self, sheet: xr.DataArray, within: Any = None, device: Device = None) -> gpd.GeoDataFrame:
        """Find this model's features on a sheet."""

    @abc.abstractmethod
    def tally(self, found: np.ndarray, truth: np.ndarray, area: shapely.Geometry, tolerance: float) -> Tally:
        """Count what this kind's scores are made of, for the shapes of one class inside an area, in pixels."""

    @abc.abstractmethod
    def _build_network(self) -> nn.Module:
        """Make an untrained network for the preset and classes."""

    @classmethod
    @abc.abstractmethod
    def _prepare(cls, examples: Iterable[tuple], unnamed: str) -> list[Example]:
        """Bring examples into pixels, with the labels that this kind can use. `unnamed` is for those with no class."""

    @abc.abstractmethod
    def _course(self, examples: Sequence[Example], seed: int, fine_tuning: bool) -> Course | None:
        """Prepare to train the network, if the examples have anything for it."""

    @classmethod
    def train(
        cls,
        examples: Iterable[tuple],
        preset: str | Preset | None = None,
        minutes: float | None = None,
        steps: int | None = None,
        seed: int = 0,
        start: Self | None = None,
        device: Device = None,
        callback: Callback | None = None,
    ) -> Self:
        """Train a model that finds features like the labeled ones.

        Parameters
        ----------
        examples
            ``(sheet, labels)`` pairs, whose labels may lack any share of the features; or
            ``(sheet, labels, labeled_area)``, where every feature in that area is labeled and
            nothing outside it is used. A `label` column names the classes.
        preset
            The name of one of the kind's `PRESETS`, or one of them with changes. By default it is
            ``"fast"``, or that of `start`.
        minutes, steps
            Training stops at whichever comes first, by default after five minutes. With `steps`,
            the same `seed` gives the same weights. An interrupt stops it too, and still returns a model.
        start
            A model to fine-tune. It is left unchanged.
        device
            A torch device; by default a GPU if there is one.
        callback
            Called after each step with a report: `step`, `progress`, `loss` and the held-out `score`.
        """
        budget = Budget(_DEFAULT_MINUTES if minutes is None and steps is None else minutes, steps)
        where = choose_device(device)
        if start is not None and not isinstance(start, cls):
            raise ArgumentError(f"start must be a {cls.kind} model, not {type(start).__name__}. Use mapkit.load_model.")
        settings = cls._choose_preset(preset or (start.preset if start else "fast"))
        # Labels that name no class belong to the only class of the model that they fine-tune.
        unnamed = start.classes[0] if start and len(start.classes) == 1 else cls.default_class
        prepared = cls._prepare(examples, unnamed)
        rate = settings.optimization.learning_rate * (_FINE_TUNING_RATE if start else 1)
        optimization = dataclasses.replace(settings.optimization, learning_rate=rate)

        with reproducible(seed, exact=steps is not None and where.type != "cpu"):
            model = cls._untrained(settings, prepared, start)
            last = Report()
            if course := model._course(prepared, seed, fine_tuning=start is not None):
                with training_bar(callback) as report:
                    last = fit(*course, budget, optimization, where, report)
        model.network.cpu()
        model.threshold = last.threshold if last.score is not None or not start else start.threshold
        seen = ground_seen(prepared, start.training.get("seen", {}) if start else {})
        model.training = {"steps": last.step, "score": last.score, "interrupted": last.interrupted, "seen": seen}
        return model

    @property
    def name(self) -> str:
        """What results carry in their `model` column: the kind, the preset and a hash of the weights."""
        return f"{self.kind}-{self.preset.name}@{digest(self.network.state_dict())[:8]}"

    def inherit(self, parent: "Model") -> None:
        """Copy another model's weights. Its classes must come first here; further ones stay untrained."""
        if parent.preset.network != self.preset.network:
            raise ArgumentError(f"start is a {parent.preset.name!r} network, unlike this preset's. Leave preset= out.")
        own = self.network.state_dict()
        for name, weights in parent.network.state_dict().items():
            own[name][tuple(map(slice, weights.shape))] = weights

    def save(self, path: PathLike) -> None:
        """Write the model to one ``.safetensors`` file, which `mapkit.load_model` opens."""
        description = {
            "kind": self.kind,
            "preset": dataclasses.asdict(self.preset),
            "classes": self.classes,
            "dpi": self.dpi,
            "threshold": self.threshold,
            "training": self.training,
        }
        write_model(path, self.network.state_dict(), description)

    @classmethod
    def restore(cls, weights: dict[str, Any], description: dict[str, Any]) -> Self:
        """Rebuild a model from the contents of its file."""
        preset = cls.presets[description["preset"]["name"]].as_saved(description["preset"])
        model = cls(preset, description["classes"], description["dpi"])
        model.threshold, model.training = float(description["threshold"]), description["training"]
        model.network.load_state_dict(weights)
        model.network.eval()
        return model

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(self.classes)}; threshold {self.threshold:.2f}; dpi {self.dpi}>"

    def _ready(self, device: Device) -> Any:
        """Copy the network for extraction."""
        if not 0 < self.threshold < 1:
            raise ArgumentError(f"The model's threshold must lie between 0 and 1, not {self.threshold}.")
        return folded(self.network).to(choose_device(device), memory_format=torch.channels_last)

    def _windowed(
        self, objective: nn.Module, sampler: WindowSampler, batcher: Callable[[Sequence[Window]], Any]
    ) -> Course:
        """Make a course of a sampler's windows."""
        size = self.preset.batch
        batches = (batcher([sampler.draw() for _ in range(size)]) for _ in itertools.count())
        held_out = [batcher(sampler.held_out[at : at + size]) for at in range(0, len(sampler.held_out), size)]
        return Course(objective, batches, held_out)

    @classmethod
    def _choose_preset(cls, preset: str | Preset) -> Preset:
        known = cls.presets.get(preset.name if isinstance(preset, Preset) else str(preset))
        if known is None or (isinstance(preset, Preset) and type(preset.network) is not type(known.network)):
            raise ArgumentError(
                f"preset must be one of {list(cls.presets)}, or from {cls.kind}.PRESETS, not {preset!r}."
            )
        return preset if isinstance(preset, Preset) else known

    @staticmethod
    def _dpi_for(examples: Sequence[Example], start: "Model | None") -> float | None:
        stated = [example.frame.dpi for example in examples if example.frame.dpi]
        return start.dpi if start and start.dpi else statistics.median_low(stated) if stated else None

    @classmethod
    def _untrained(cls, preset: Preset, examples: Sequence[Example], start: Self | None) -> Self:
        named = {name for one in examples for name in one.classes[shapely.intersects(one.area, one.shapes)]}
        if not named and start is None:
            raise FeatureError(
                "There is no label to learn from: the examples have none, or every one is off the map, rejected, or "
                "outside the labeled area."
            )
        known = start.classes if start else ()
        classes = [*known, *sorted(named - set(known))]
        if len(classes) > MAX_CLASSES:
            raise FeatureError(
                f"The label column has {len(classes)} values, and a model learns at most {MAX_CLASSES} classes. "
                "If it holds names, not classes, rename or drop it."
            )
        model = cls(preset, classes, cls._dpi_for(examples, start))
        if start:
            model.inherit(start)
        else:
            model.network.load_pretrained()
        return model
