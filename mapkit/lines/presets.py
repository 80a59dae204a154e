"""The settings that line models are built and trained with."""

from dataclasses import dataclass

from mapkit.engine.windows import Augmentation
from mapkit.errors import ArgumentError
from mapkit.networks.two_stage import TwoStageSettings
from mapkit.training.loop import Optimization


@dataclass(frozen=True)
class LinePreset:
    """A network, and how to train it. Lengths are pixels at the model's resolution."""

    name: str
    network: TwoStageSettings
    optimization: Optimization
    augmentation: Augmentation
    window: int
    batch: int
    hops: int


PRESETS = {
    "fast": LinePreset(
        name="fast",
        network=TwoStageSettings(),
        optimization=Optimization(learning_rate=4e-3, weight_decay=0.05),
        augmentation=Augmentation(overprint=0.5),
        window=160,
        batch=8,
        hops=5,
    ),
}


def choose_preset(preset: str | LinePreset) -> LinePreset:
    """Look a preset up by name, or pass one through."""
    if isinstance(preset, LinePreset):
        return preset
    if preset not in PRESETS:
        raise ArgumentError(f"preset must be a LinePreset or one of {list(PRESETS)}, not {preset!r}.")
    return PRESETS[preset]
