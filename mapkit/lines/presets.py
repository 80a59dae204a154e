"""The settings that line models are built and trained with."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from torch import nn

from mapkit.engine.preset import Preset, by_name
from mapkit.engine.windows import Augmentation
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

    network: Callable[[Any, int], nn.Module]
    objective: Callable[[Any, bool], LineObjective]
    predict: Callable[..., Candidates]


ARCHITECTURES = {
    "fast": Architecture(TwoStageLDTR, TwoStageObjective, predictors.predict_two_stage),
    "paper": Architecture(OneStageLDTR, OneStageObjective, predictors.predict_one_stage),
    "deeplab": Architecture(DeepLab, DeepLabObjective, predictors.predict_deeplab),
}


PRESETS = by_name(
    Preset("fast", TwoStageSettings(), Optimization(4e-3, 0.05, muon=True), Augmentation(overprint=0.5), 160, 8),
    Preset("paper", OneStageSettings(), Optimization(1e-4, 0), Augmentation(), 256, 8),
    Preset("deeplab", DeepLabSettings(), Optimization(3e-4, 1e-4), Augmentation(), 256, 8),
)
