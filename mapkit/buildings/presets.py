"""The settings that building models are built and trained with."""

from mapkit.engine.preset import Preset, by_name
from mapkit.engine.windows import Augmentation
from mapkit.networks.detectors import MaskRCNNSettings
from mapkit.networks.plan_reader import PlanReaderSettings
from mapkit.training.optimization import Optimization

# Lettering stands at any angle, but never mirrored.
PRESETS = by_name(
    Preset(
        "fast",
        PlanReaderSettings(),
        Optimization(1e-3, 0.05, muon=True),
        Augmentation(mirror=False, scale=0.4),
        96,
        16,
    ),
    Preset("paper", MaskRCNNSettings(), Optimization(1e-4, 1e-4), Augmentation(mirror=False), 320, 2),
)
