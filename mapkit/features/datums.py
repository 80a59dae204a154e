"""How far a change of datum may misplace vectors."""

from typing import Any

import numpy as np
import pyproj

from mapkit.sheets.frame import Frame

_UNKNOWN = 100  # meters, where no transformation is known between different ellipsoids


def datum_error(source: Any, frame: Frame) -> float:
    """Give the stated error, in pixels, of the transformation that PROJ finds best at the sheet's middle."""
    if (
        not source
        or not frame.crs
        or not source.geodetic_crs
        or not frame.crs.geodetic_crs
        or source.datum == frame.crs.datum
    ):
        return 0
    middle = np.array([frame.width, frame.height]) / 2
    x, y = frame.transform @ tuple(np.array([middle, middle + 0.5**0.5]).T)  # a pixel apart
    transformer = pyproj.Transformer.from_crs(frame.crs, source.geodetic_crs, always_xy=True)
    pixel = source.get_geod().line_length(*transformer.transform(x, y))
    meters = (
        transformer.accuracy
        if transformer.definition != "unavailable until proj_trans is called"
        else transformer.get_last_used_operation().accuracy
    )
    if meters < 0:
        meters = _UNKNOWN * (abs(source.ellipsoid.semi_major_metre - frame.crs.ellipsoid.semi_major_metre) > 1)
    return meters / pixel
