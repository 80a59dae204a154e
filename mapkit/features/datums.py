"""How far a change of datum may misplace vectors."""

from typing import Any

import numpy as np
import pyproj

from mapkit.sheets.frame import Frame

_UNKNOWN = 100  # meters, where no transformation is known between different ellipsoids


def datum_error(source: Any, frame: Frame) -> float:
    """Give the stated error, in pixels, of the transformation that PROJ finds best at the sheet's middle."""
    if not all(crs and crs.geodetic_crs for crs in (source, frame.crs)):
        return 0
    own: Any = frame.crs
    if source.datum == own.datum:
        return 0
    middle = np.array([frame.width, frame.height]) / 2
    x, y = frame.transform @ tuple(np.array([middle, middle + 0.5**0.5]).T)  # a pixel apart
    transformer = pyproj.Transformer.from_crs(own, source.geodetic_crs, always_xy=True)
    pixel = source.get_geod().line_length(*transformer.transform(x, y))
    meters = (
        transformer.accuracy
        if transformer.definition != "unavailable until proj_trans is called"
        else transformer.get_last_used_operation().accuracy
    )
    if meters < 0:
        meters = _UNKNOWN * (abs(source.ellipsoid.semi_major_metre - own.ellipsoid.semi_major_metre) > 1)
    return meters / pixel
