"""Seeded synthetic sheets with their truth, for tests, tutorials and the demo."""

from mapkit.samples.sanborn_sheets.sheet import SanbornSample, sanborn
from mapkit.samples.survey import control_points
from mapkit.samples.tiles import write_tiles
from mapkit.samples.topographic_sheet import Sample, topographic
from mapkit.samples.world import countries

__all__ = ["Sample", "SanbornSample", "control_points", "countries", "sanborn", "topographic", "write_tiles"]
