"""The settings that area models are built and trained with."""

from mapkit.engine.preset import Preset, by_name
from mapkit.engine.windows import Augmentation
from mapkit.networks.dense import DenseSettings
from mapkit.networks.unet import UNetSettings
from mapkit.training.optimization import Optimization

# A few polygons are soon learned by heart, hence the small network and the strong weight decay.
PRESETS = by_name(
    Preset("fast", DenseSettings(), Optimization(4e-3, 0.2, muon=True), Augmentation(scale=0.4), 96, 16),
    Preset(
        "paper",
        UNetSettings(),
        Optimization(2e-3, 0, adamax=True, patience=5),
        Augmentation(turn=False, scale=0, color=0.5),
        128,
        32,
    ),
)
