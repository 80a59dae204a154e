"""Read control points from a table, a CSV file or a QGIS ``.points`` file."""

import re
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import pyproj

from mapkit.errors import CoordinateError
from mapkit.files import PathLike
from mapkit.sheets.frame import choose_crs
from mapkit.tables import read_table

ControlPoints: TypeAlias = PathLike | pd.DataFrame

_PLAIN = {
    "x": ("pixel_x", "column", "col"),
    "y": ("pixel_y",),
    "lon": ("longitude", "long", "lng"),
    "lat": ("latitude",),
}
_QGIS = {"sourceX": ("pixelX",), "sourceY": ("pixelY",), "mapX": (), "mapY": ()}


def read_control_points(source: ControlPoints, crs: Any = None) -> pd.DataFrame:
    """Return `x` and `y` in the scan's pixels, and `lon` and `lat` in WGS 84, indexed by row number.

    `crs` is that of the ground coordinates, where they are not WGS 84 and the file states none.
    """
    if not isinstance(source, pd.DataFrame) and Path(source).suffix.lower() == ".points":
        table = read_table(source, _QGIS, {"enable": ()})
        if "enable" in table.cells:
            table = table.only(table.cells.index[table.numbers("enable") != 0])
        stated = re.search(r"^#CRS:\s*(\S.*)", table.preamble, re.MULTILINE)
        ground_crs = choose_crs(stated and stated[1], crs, source)
        x, upward, east, north = (table.numbers(column) for column in _QGIS)
        y = -upward
    else:
        table, ground_crs = read_table(source, _PLAIN), choose_crs(None, crs, "the control points")
        x, y = table.numbers("x"), table.numbers("y")
        east, north = (table.numbers(column, unambiguous=crs is not None) for column in ("lon", "lat"))
    if ground_crs is not None:
        east, north = pyproj.Transformer.from_crs(ground_crs, "EPSG:4326", always_xy=True).transform(east, north)
    points = pd.DataFrame({"x": x, "y": y, "lon": east, "lat": north}, index=table.cells.index.rename("row"))
    _check_on_earth(points, table.name)
    return points


def _check_on_earth(points: pd.DataFrame, name: str) -> None:
    lon, lat = np.abs(points["lon"]), np.abs(points["lat"])
    if (impossible := ~((lon <= 360) & (lat <= 90))).any():
        row, point = next(points[impossible].iterrows())
        swapped = abs(point["lon"]) <= 90 and abs(point["lat"]) <= 180
        fix = "They look swapped: longitude comes first." if swapped else "If they are in another CRS, give crs=."
        raise CoordinateError(
            f"{name}, row {row}: lon {point['lon']:.7g}, lat {point['lat']:.7g} is no place on Earth. {fix}"
        )
