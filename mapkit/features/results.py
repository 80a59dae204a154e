"""The columns that every result carries."""

import hashlib
from collections import Counter
from collections.abc import Iterable

import geopandas as gpd
import numpy as np
import pandas as pd

from mapkit.features.measures import MEASURES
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


def make_results(
    shapes: np.ndarray, label: Iterable[str], confidence: np.ndarray, frame: Frame, model: str, measure: str
) -> gpd.GeoDataFrame:
    """Turn shapes in pixels into results in the sheet's coordinates. `measure` is ``length_m`` or ``area_m2``."""
    geometry = gpd.GeoSeries(frame.to_world(np.asarray(shapes, object)), crs=frame.crs)
    classes = pd.Series(list(label), dtype="string")
    results = gpd.GeoDataFrame(
        {
            "id": pd.Series(identify(geometry, classes, f"{frame.scan} {model}"), dtype="string"),
            "label": classes,
            "confidence": np.clip(np.asarray(confidence, float), 0, 1),
            "sheet": pd.Series([frame.scan] * len(geometry), dtype="string"),
            "model": pd.Series([model] * len(geometry), dtype="string"),
        },
        geometry=geometry,
    )
    if frame.crs is not None:
        results.insert(5, measure, MEASURES[measure](geometry))
    return results


def identify(geometry: gpd.GeoSeries, classes: Iterable[str], origin: str) -> list[str]:
    """Derive ids from content, so that a rerun gives the same ones and another sheet does not."""
    seen: Counter[bytes] = Counter()
    ids = []
    for shape, label in zip(geometry.to_wkb(), classes, strict=True):
        content = f"{origin} {label}".encode() + shape
        seen[content] += 1
        ids.append(hashlib.blake2b(content + b"%d" % seen[content], digest_size=10).hexdigest())
    return ids
