"""The columns that every result carries."""

import hashlib
from collections import Counter
from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.sheets.frame import Frame

RESULT_COLUMNS = ("id", "label", "confidence", "sheet", "model", "length_m", "area_m2")


def rename_clashes(table: pd.DataFrame, reserved: Iterable[str]) -> pd.DataFrame:
    """Rename each column that is a reserved name, in any letter case, to ``source_NAME``."""
    reserved = set(reserved)
    taken = reserved | {str(name).lower() for name in table.columns}
    renames = {}
    for name in table.columns:
        if str(name).lower() in reserved:
            new = str(name)
            while new.lower() in taken:
                new = f"source_{new}"
            taken.add(new.lower())
            renames[name] = new
    return table.rename(columns=renames)


def line_results(
    lines: np.ndarray, label: Iterable[str], confidence: np.ndarray, frame: Frame, model: str
) -> gpd.GeoDataFrame:
    """Turn LineStrings in pixels into results in the sheet's coordinates."""
    geometry = gpd.GeoSeries(frame.to_world(np.asarray(lines, object)), crs=frame.crs)
    classes = pd.Series(list(label), dtype="string")
    results = gpd.GeoDataFrame(
        {
            "id": pd.Series(_identify(geometry, classes, f"{frame.scan} {model}"), dtype="string"),
            "label": classes,
            "confidence": np.clip(np.asarray(confidence, float), 0, 1),
            "sheet": pd.Series([frame.scan] * len(geometry), dtype="string"),
            "model": pd.Series([model] * len(geometry), dtype="string"),
        },
        geometry=geometry,
    )
    if frame.crs is not None:
        results.insert(5, "length_m", _geodesic_lengths(geometry))
    return results


def _identify(geometry: gpd.GeoSeries, classes: pd.Series, origin: str) -> list[str]:
    """Derive ids from content, so that a rerun gives the same ones and another sheet does not."""
    seen: Counter[bytes] = Counter()
    ids = []
    for shape, label in zip(geometry.to_wkb(), classes, strict=True):
        content = f"{origin} {label}".encode() + shape
        seen[content] += 1
        ids.append(hashlib.blake2b(content + b"%d" % seen[content], digest_size=10).hexdigest())
    return ids


def _geodesic_lengths(lines: gpd.GeoSeries) -> np.ndarray:
    geod = lines.crs.get_geod()
    if geod is None:  # a local CRS has no ellipsoid
        return lines.length.to_numpy() * lines.crs.axis_info[0].unit_conversion_factor
    geographic = lines.crs.geodetic_crs
    points, line = shapely.get_coordinates(lines.to_crs(geographic).values, return_index=True)
    lon, lat = np.degrees(points * geographic.axis_info[0].unit_conversion_factor).T  # some datums use grads
    steps = geod.inv(lon[:-1], lat[:-1], lon[1:], lat[1:])[2]
    return np.bincount(line[1:], steps * (line[1:] == line[:-1]), minlength=len(lines)).astype(float)
