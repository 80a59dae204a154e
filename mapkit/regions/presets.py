"""The settings that region models are built and trained with."""

from mapkit.engine.preset import Preset, by_name
from mapkit.engine.windows import Augmentation
from mapkit.networks.detectors import RetinaNetSettings
from mapkit.networks.region_finder import RegionFinderSettings
from mapkit.training.optimization import Optimization

# A region is never mirrored, and north is about up. The published preset sees whole pictures, not windows.
PRESETS = by_name(
    Preset("fast", RegionFinderSettings(), Optimization(4e-3, 0.1, muon=True), Augmentation(mirror=False), 128, 16),
    Preset("paper", RetinaNetSettings(), Optimization(1e-4, 1e-4), Augmentation(False, False, 0, 0), 128, 1),
)
