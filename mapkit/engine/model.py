"""The base class of every kind's model."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar, Self

import geopandas as gpd
import xarray as xr
from torch import nn

from mapkit.errors import ArgumentError
from mapkit.files import PathLike
from mapkit.training.model_file import digest, write_model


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
        How training went: its `steps`, its held-out `score`, and whether it was `interrupted`.
    """

    kind: ClassVar[str]

    def __init__(self, preset: Any, classes: Sequence[str], dpi: float | None) -> None:
        self.preset, self.classes, self.dpi = preset, tuple(classes), dpi
        self.threshold = 0.5
        self.training: dict[str, Any] = {}
        self.network: Any = self._build_network()

    @abc.abstractmethod
    def extract(self, sheet: xr.DataArray, within: Any = None) -> gpd.GeoDataFrame:
        """Find this model's features on a sheet."""

    @abc.abstractmethod
    def _build_network(self) -> nn.Module:
        """Make an untrained network for the preset and classes."""

    @classmethod
    @abc.abstractmethod
    def _read_preset(cls, settings: dict[str, Any]) -> Any:
        """Rebuild a preset from its saved fields."""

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
        model = cls(cls._read_preset(description["preset"]), description["classes"], description["dpi"])
        model.threshold, model.training = float(description["threshold"]), description["training"]
        model.network.load_state_dict(weights)
        model.network.eval()
        return model

    def __repr__(self) -> str:
        return f"<Model {self.name}: {', '.join(self.classes)}; threshold {self.threshold:.2f}; dpi {self.dpi}>"
