"""The columns that every result carries."""

import hashlib
from collections import Counter
from collections.abc import Iterable
from typing import Any

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely

from mapkit.features.coverage import with_coverage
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
    shapes: np.ndarray,
    label: Iterable[str],
    confidence: np.ndarray,
    frame: Frame,
    model: str,
    measure: str,
    searched: shapely.Geometry | None = None,
) -> gpd.GeoDataFrame:
    """Turn shapes in pixels into results in the sheet's coordinates.

    `measure` is ``length_m`` or ``area_m2``. The results remember the ground that was `searched`.
    """
    geometry = gpd.GeoSeries(frame.to_world(np.asarray(shapes, object)), crs=frame.crs)
    results = results_in_place(geometry, label, confidence, frame.scan, model, measure)
    if frame.year is not None:
        results.insert(len(results.columns) - 1, "year", frame.year)
    if searched is None:
        return results
    pixel = gpd.GeoSeries([frame.to_world(shapely.box(0, 0, 1, 1))], crs=frame.crs)
    return with_coverage(
        results, {frame.scan: frame.to_world(searched)}, MEASURES["area_m2"](pixel)[0] ** 0.5 if frame.crs else 0
    )


def results_in_place(
    geometry: gpd.GeoSeries, label: Iterable[str], confidence: Any, sheet: Any, model: Any, measure: str
) -> gpd.GeoDataFrame:
    """`make_results` for shapes that are in their coordinates already. `sheet` and `model` may vary by row."""
    columns = {
        "label": list(label),
        "confidence": np.clip(np.asarray(confidence, float), 0, 1),
        "sheet": sheet,
        "model": model,
    }
    table = pd.DataFrame(columns, geometry.index).astype(dict.fromkeys(("label", "sheet", "model"), "string"))
    origins = table["sheet"].fillna("") + " " + table["model"].fillna("") + " " + table["label"]
    table.insert(0, "id", pd.Series(identify(geometry, origins), geometry.index, "string"))
    if geometry.crs is not None:
        table[measure] = MEASURES[measure](geometry)
    return gpd.GeoDataFrame(table, geometry=geometry)


def renewed(features: gpd.GeoDataFrame, changed: np.ndarray) -> gpd.GeoDataFrame:
    """Give results whose shapes have `changed` new ids and measures, in place."""
    shapes = features.geometry[changed]
    if changed.any() and {"id", "sheet"} <= set(features):
        features.loc[changed, "id"] = identify(shapes, features["id"][changed].astype(str))
    for name, measure in MEASURES.items():
        if changed.any() and name in features and features.crs:
            features.loc[changed, name] = measure(shapes)
    return features


def identify(geometry: gpd.GeoSeries, origins: Iterable[str]) -> list[str]:
    """Derive ids from content, so that a rerun gives the same ones and another sheet does not."""
    seen: Counter[bytes] = Counter()
    ids = []
    for shape, origin in zip(geometry.to_wkb(), origins, strict=True):
        content = origin.encode() + shape
        seen[content] += 1
        ids.append(hashlib.blake2b(content + b"%d" % seen[content], digest_size=10).hexdigest())
    return ids
