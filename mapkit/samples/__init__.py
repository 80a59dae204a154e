"""Seeded synthetic sheets with their truth, for tests, tutorials and the demo."""

from mapkit.samples.survey import control_points
from mapkit.samples.topographic_sheet import Sample, topographic

__all__ = ["Sample", "control_points", "topographic"]
