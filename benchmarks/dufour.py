"""The Dufour road tiles, and how they are scored."""

from dataclasses import dataclass
from pathlib import Path

import geopandas as gpd
import numpy as np
import xarray as xr

import mapkit
from mapkit import metrics


@dataclass(frozen=True)
class Tile:
    path: Path
    sheet: xr.DataArray
    guide: gpd.GeoDataFrame
    truth: gpd.GeoDataFrame

    @property
    def validates(self) -> bool:
        return int(self.path.stem) % 6 == 1


def load_tiles(data: Path) -> list[Tile]:
    paths = sorted((data / "dufour-roads").glob("[0-9][0-9].jpg"))
    if not paths:
        raise SystemExit(f"{data} has no dufour-roads/NN.jpg tiles.")
    return [
        Tile(
            path,
            mapkit.open_sheet(path),
            mapkit.read_features(path.with_suffix(".guide.gpkg")),
            mapkit.read_features(path.with_suffix(".truth.gpkg")),
        )
        for path in paths
    ]


def score(results: list[gpd.GeoDataFrame], truths: list[gpd.GeoDataFrame], buffer: float) -> metrics.LineScores:
    """Pool correctness and completeness by length; average APLS, at 7 px, over the tiles that have roads."""
    results = [found[found["on_map"]] if "on_map" in found else found for found in results]
    pairs = list(zip(results, truths, strict=True))
    found_lengths = [found.length.sum() + 1e-9 for found in results]
    true_lengths = [truth.length.sum() for truth in truths]
    return metrics.LineScores(
        np.average([metrics.correctness(*pair, buffer) for pair in pairs], weights=found_lengths),
        np.average([metrics.completeness(*pair, buffer) for pair in pairs], weights=true_lengths),
        np.mean([metrics.apls(found, truth, snap=7) for found, truth in pairs if len(truth)]),
    )
