"""Place a scan, or a panel of one, on the ground from control points."""

from mapkit.georeferencing.control_points import read_control_points
from mapkit.georeferencing.placing import georeference, residuals

__all__ = ["georeference", "read_control_points", "residuals"]
