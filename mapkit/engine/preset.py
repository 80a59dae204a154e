"""The settings that a model is built and trained with."""

from dataclasses import dataclass, replace
from typing import Any, Self

from mapkit.engine.windows import Augmentation
from mapkit.errors import ArgumentError
from mapkit.training.optimization import Optimization

_PARTS = ("network", "optimization", "augmentation")


@dataclass(frozen=True)
class Preset:
    """A network and how to train it, on `batch` windows of `window` pixels a step. `name` is its architecture."""

    name: str
    network: Any
    optimization: Optimization
    augmentation: Augmentation
    window: int
    batch: int

    def __post_init__(self) -> None:
        if self.window < 64 or self.window % 32 or self.batch < 1:
            raise ArgumentError("window must be a multiple of 32, from 64 up, and batch at least 1.")

    def but(self, **changes: Any) -> Self:
        """Copy the preset with some settings changed, wherever they live: ``PRESETS["paper"].but(batch=4)``."""
        parts = {}
        for name in _PARTS:
            part = getattr(self, name)
            parts[name] = replace(part, **{key: changes.pop(key) for key in list(changes) if key in vars(part)})
        if unknown := set(changes) - {"window", "batch"}:
            raise ArgumentError(f"The {self.name!r} preset has no setting {sorted(unknown)}. Print it to see them all.")
        return replace(self, **parts, **changes)

    def as_saved(self, saved: dict[str, Any]) -> Self:
        """Take the settings that a model file holds for a preset of this name."""
        parts = {}
        for name in _PARTS:
            fields = {key: tuple(value) if isinstance(value, list) else value for key, value in saved[name].items()}
            parts[name] = type(getattr(self, name))(**fields)
        return replace(self, **parts, window=saved["window"], batch=saved["batch"])


def by_name(*presets: Preset) -> dict[str, Preset]:
    """Make a kind's table of presets."""
    return {preset.name: preset for preset in presets}
