"""Faults from ten roughly clicked lines each, and how well such lines snap to the ink."""

import time
from pathlib import Path

import geopandas as gpd
import numpy as np
import shapely
import typer
import xarray as xr

import mapkit
from benchmarks.dufour import load_tiles, score

FAULTS = ("thrust", "scarp")
CORNER_CUT, HAND_SHAKE = 10, 3  # pixels


def clicked(lines: gpd.GeoDataFrame, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """What a hurried hand makes of true lines: a click at each end and each clear bend, a few pixels off."""
    corners = lines.simplify(CORNER_CUT).segmentize(200)
    return lines.set_geometry(shapely.transform(corners.values, lambda xy: xy + rng.normal(0, HAND_SHAKE, xy.shape)))


def snapped(sheet: xr.DataArray, rough: gpd.GeoDataFrame) -> gpd.GeoDataFrame:
    return rough.set_geometry([mapkit.lines.snap(sheet, line) for line in rough.geometry])


def report_snapping(name: str, pairs: list[tuple[xr.DataArray, gpd.GeoDataFrame]], buffer: float) -> None:
    rng, truths = np.random.default_rng(0), [truth for _, truth in pairs]
    rough = [clicked(truth, rng) for truth in truths]
    start = time.perf_counter()
    fitted = [snapped(sheet, lines) for (sheet, _), lines in zip(pairs, rough, strict=True)]
    each = (time.perf_counter() - start) / sum(map(len, rough))
    before, after = (score(layers, truths, buffer).correctness for layers in (rough, fitted))
    print(
        f"{name}: within {buffer} px of the truth, {before:.2f} as clicked and {after:.2f} snapped; {each:.2f} s a line"
    )


def main(data: Path, minutes: float = 3, output: Path = Path("benchmark-output")) -> None:
    taught, unseen = (mapkit.samples.topographic(seed, 3840, georeferenced=False) for seed in (11, 12))
    for name in (*FAULTS, "stream", "railroad"):
        report_snapping(name, [(taught.sheet, taught.only(name).truth.loc[lambda lines: lines.length > 100])], 2)
    roads = [(tile.sheet, tile.truth[tile.truth.length > 100]) for tile in load_tiles(data) if tile.validates]
    report_snapping("Dufour roads", roads, 4)
    if not minutes:
        return

    rough = clicked(taught.only(*FAULTS).truth.groupby("label").head(10), np.random.default_rng(0))
    print(rough["label"].value_counts().to_dict(), f"lines, {rough.count_coordinates().sum()} clicks")
    model = mapkit.lines.train([(taught.sheet, snapped(taught.sheet, rough))], minutes=minutes)
    found = model.extract(unseen.sheet)
    for name in FAULTS:
        print(name, mapkit.metrics.line_scores(found[found["label"] == name], unseen.only(name).truth))
    layers = {name: found[found["label"] == name] for name in FAULTS}
    mapkit.plots.overlay(unseen.sheet, layers).save(output / "faults.png")


if __name__ == "__main__":
    typer.run(main)
