"""Collect every symbol that is like a few seeds."""

from dataclasses import replace
from typing import Any

import geopandas as gpd
import numpy as np
import shapely
import xarray as xr

from mapkit.engine.extraction import search_area
from mapkit.errors import ArgumentError
from mapkit.features.results import make_results
from mapkit.sheets.frame import Frame
from mapkit.symbols import guided, published
from mapkit.symbols.boxes import boxes_at, near_any, one_each
from mapkit.symbols.seeds import read_seeds
from mapkit.training.devices import Device, choose_device
from mapkit.training.loop import reproducible

_METHODS = {"fast": guided.cluster, "paper": published.cluster}


def collect(
    sheet: xr.DataArray, seeds: Any, within: Any = None, preset: str = "fast", seed: int = 0, device: Device = None
) -> gpd.GeoDataFrame:
    """Find a box for each symbol like the seeds, with the target-guided generative model (TGGM).

    Parameters
    ----------
    seeds
        One to five boxes, each drawn closely around a clean symbol. A `label` column makes
        several classes. Rejected rows mark look-alikes, which are left out.
    within
        Where to look: polygons, such as a modern layer of wetlands. By default the map face.
    preset
        ``"fast"``, or ``"paper"`` for TGGM as published.
    seed
        Seeds the random numbers.
    """
    if preset not in _METHODS:
        raise ArgumentError(f"preset must be one of {list(_METHODS)}, not {preset!r}.")
    frame, where = Frame.of(sheet), choose_device(device)
    by_class = read_seeds(seeds, frame)
    for own in by_class.values():
        for center in own.centers:  # a seed on blank paper is refused before the long work
            replace(own, centers=center[None]).ink(sheet, zoom=min(64 / own.size.max(), 1))
    area = search_area(sheet, within)

    found = []
    for label, own in by_class.items():
        with reproducible(seed):
            centers, chance = _METHODS[preset](sheet, own, area, np.random.default_rng(seed), where)
        wanted = (chance > 0.5) & ~near_any(centers, own.rejected, own.size)
        given = own.centers[shapely.intersects_xy(area, *own.centers.T)]
        centers, chance = np.vstack([given, centers[wanted]]), np.r_[np.ones(len(given)), chance[wanted]]
        found.append((centers, np.tile(own.size, (len(chance), 1)), chance, np.full(len(chance), label, object)))
    centers, sizes, chance, labels = map(np.concatenate, zip(*found, strict=True))
    kept = one_each(centers, chance, np.min([own.size for own in by_class.values()], axis=0))
    return make_results(
        boxes_at(centers[kept], sizes[kept]), labels[kept], chance[kept], frame, f"tggm-{preset}", "area_m2", area
    )
