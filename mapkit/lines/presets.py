"""The settings that line models are built and trained with."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, Self

from torch import nn

from mapkit.engine.windows import Augmentation
from mapkit.errors import ArgumentError
from mapkit.lines import predictors
from mapkit.lines.candidates import Candidates
from mapkit.networks.deeplab import DeepLab, DeepLabObjective, DeepLabSettings
from mapkit.networks.line_objective import LineObjective
from mapkit.networks.one_stage import OneStageLDTR, OneStageSettings
from mapkit.networks.one_stage_loss import OneStageObjective
from mapkit.networks.two_stage import TwoStageLDTR, TwoStageSettings
from mapkit.networks.two_stage_loss import TwoStageObjective
from mapkit.training.optimization import Optimization


@dataclass(frozen=True)
class Architecture:
    """The parts that differ between presets. All else, from windows to tracing, is shared."""

    settings: type
    network: Callable[[Any, int], nn.Module]
    objective: Callable[[Any, bool], LineObjective]
    predict: Callable[..., Candidates]


ARCHITECTURES = {
    "fast": Architecture(TwoStageSettings, TwoStageLDTR, TwoStageObjective, predictors.predict_two_stage),
    "paper": Architecture(OneStageSettings, OneStageLDTR, OneStageObjective, predictors.predict_one_stage),
    "deeplab": Architecture(DeepLabSettings, DeepLab, DeepLabObjective, predictors.predict_deeplab),
}


@dataclass(frozen=True)
class LinePreset:
    """A network and how to train it, on `batch` windows of `window` pixels a step. `name` is its architecture."""

    name: str
    network: TwoStageSettings | OneStageSettings | DeepLabSettings
    optimization: Optimization
    augmentation: Augmentation
    window: int
    batch: int

    def __post_init__(self) -> None:
        if self.window < 64 or self.window % 32 or self.batch < 2:
            raise ArgumentError("window must be a multiple of 32, from 64 up, and batch at least 2.")

    @property
    def architecture(self) -> Architecture:
        """The code that goes with the network's settings."""
        return ARCHITECTURES[self.name]

    def but(self, **changes: Any) -> Self:
        """Copy the preset with some settings changed, wherever they live: ``PRESETS["paper"].but(hops=7)``."""
        parts = {}
        for name in ("network", "optimization", "augmentation"):
            part = getattr(self, name)
            parts[name] = replace(part, **{key: changes.pop(key) for key in list(changes) if key in vars(part)})
        if unknown := set(changes) - {"window", "batch"}:
            raise ArgumentError(f"The {self.name!r} preset has no setting {sorted(unknown)}. Print it to see them all.")
        return replace(self, **parts, **changes)

    @classmethod
    def from_dict(cls, saved: dict[str, Any]) -> Self:
        """Undo ``dataclasses.asdict`` and a trip through JSON."""
        network = {key: tuple(value) if isinstance(value, list) else value for key, value in saved["network"].items()}
        return cls(
            saved["name"],
            ARCHITECTURES[saved["name"]].settings(**network),
            Optimization(**saved["optimization"]),
            Augmentation(**saved["augmentation"]),
            saved["window"],
            saved["batch"],
        )


PRESETS = {
    preset.name: preset
    for preset in (
        LinePreset(
            "fast", TwoStageSettings(), Optimization(4e-3, 0.05, muon=True), Augmentation(overprint=0.5), 160, 8
        ),
        LinePreset("paper", OneStageSettings(), Optimization(1e-4, 0), Augmentation(), 256, 8),
        LinePreset("deeplab", DeepLabSettings(), Optimization(3e-4, 1e-4), Augmentation(), 256, 8),
    )
}


def choose_preset(preset: str | LinePreset) -> LinePreset:
    """Look a preset up by name, or pass one through."""
    if isinstance(preset, LinePreset):
        return preset
    if preset not in PRESETS:
        raise ArgumentError(f"preset must be a LinePreset or one of {list(PRESETS)}, not {preset!r}.")
    return PRESETS[preset]
