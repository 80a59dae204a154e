"""The settings that symbol models are built and trained with."""

from mapkit.engine.preset import Preset, by_name
from mapkit.engine.windows import Augmentation
from mapkit.networks.dense import DenseSettings
from mapkit.networks.window_classifier import VGGSettings
from mapkit.training.optimization import Optimization

# Symbols stand upright, and mirrored they may mean something else.
PRESETS = by_name(
    Preset(
        "fast",
        DenseSettings(widths=(24, 32, 48, 64), depths=(2, 2, 1)),
        Optimization(4e-3, 0.05, muon=True),
        Augmentation(turn=False, mirror=False, scale=0.2, overprint=0.7),
        128,
        8,
    ),
    Preset(
        "paper", VGGSettings(), Optimization(1e-4, 0), Augmentation(turn=False, mirror=False, scale=0, color=0), 128, 8
    ),
)
