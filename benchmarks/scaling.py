"""Time the public calls and widgets on an input, and on one ten times as large."""

import contextlib
import itertools
import tempfile
from collections.abc import Callable
from pathlib import Path

import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import typer

import mapkit
from benchmarks.whole_sheet import seconds
from mapkit import accuracy, areas, buildings, charts, lines, metrics, plots, regions, samples, symbols, widgets
from mapkit.features.coverage import with_coverage

Calls = dict[str, Callable[[], object]]
CORNER, CRS = np.array([500_000, 4_600_000]), 32616
new_path = map("{}.gpkg".format, itertools.count()).__next__


def on_sheets(size: float, models: Path) -> Calls:
    """A synthetic sheet of two megapixels, times `size`."""
    side = round(1414 * size**0.5)
    sample, town = samples.topographic(77, side), samples.sanborn(77, side)
    sheet, streams = sample.sheet, sample.only("stream")
    sheet.rio.to_raster(path := f"{side}.tif")
    roads, tufts, mines = (mapkit.load_model(models / f"{name}.safetensors") for name in ("itasca", "tufts", "mines"))
    reader, labels, points = buildings.default_model(), lines.align(sheet, streams.guide), samples.control_points(sheet)
    return {
        "open_sheet, find_face": lambda: mapkit.find_face(mapkit.open_sheet(path)),
        "georeference": lambda: mapkit.georeference(sheet, points),
        "lines.align": lambda: lines.align(sheet, streams.guide),
        "lines.train, setting up": lambda: lines.train([(sheet, labels)], steps=1),
        "lines: extract": lambda: roads.extract(sheet),
        "symbols.collect": lambda: symbols.collect(sheet, sample.symbols.iloc[[20]]),
        "symbols.train, setting up": lambda: symbols.train([(sheet, sample.symbols)], steps=1),
        "symbols: extract": lambda: tufts.extract(sheet),
        "areas.train, setting up": lambda: areas.train([(sheet, sample.area_guide)], steps=1),
        "areas: extract": lambda: mines.extract(sheet),
        "areas: write_probability": lambda: mines.write_probability(sheet, "chance.tif"),
        "buildings: extract": lambda: reader.extract(town.sheet),
        "buildings.train, setting up": lambda: buildings.train([town.example], steps=1),
        "accuracy.by_sheet": lambda: accuracy.by_sheet(mines, [(sheet, sample.only("mine").areas)]),
        "accuracy.draw_windows": lambda: accuracy.draw_windows(sheet, mines, 4, 256),
        "plots.overlay": lambda: plots.overlay(sheet, {"labels": labels}).save("plot.jpg"),
        "show": lambda: mapkit.show(sheet, labels).picture(),
        "BasemapView": lambda: widgets.BasemapView(sheet, labels),
        "SeedLabeler": lambda: widgets.SeedLabeler(sheet, path=new_path()),
        "LabelInspector": lambda: widgets.LabelInspector(sheet, labels, new_path()),
        "SymbolGallery": lambda: widgets.SymbolGallery(sheet, sample.symbols, path=new_path()),
        "Georeferencer": lambda: widgets.Georeferencer(sheet, points, sheet, new_path()),
        "carry_over": lambda: mapkit.carry_over(sheet, labels, labels[::2].assign(review="accepted")),
    }


def town_plan(count: int, seed: int) -> tuple[gpd.GeoDataFrame, gpd.GeoDataFrame]:
    """A grid of `count` streets, and as many houses. Each seed drafts them anew, and leaves out a tenth."""
    rng, side = np.random.default_rng(seed), round((count / 1.8) ** 0.5)
    nodes = (
        np.mgrid[: side + 1, : side + 1].transpose(1, 2, 0) * 120.0 + CORNER + rng.normal(0, 3, (side + 1, side + 1, 2))
    )
    ends = [np.stack(pair, 2).reshape(-1, 2, 2) for pair in ((nodes[:-1], nodes[1:]), (nodes[:, :-1], nodes[:, 1:]))]
    lots = (
        np.mgrid[:side, : 2 * side].reshape(2, -1).T * (120.0, 60) + CORNER + 20 + rng.normal(0, 0.7, (2 * side**2, 2))
    )
    layers = shapely.linestrings(np.vstack(ends)), shapely.box(*lots.T, *(lots + (14, 10)).T)  # noqa: RUF005
    return tuple(
        gpd.GeoDataFrame({"confidence": rng.random(len(shapes))}, geometry=shapes, crs=CRS).sample(
            frac=0.9, random_state=rng
        )
        for shapes in layers
    )


def in_sheets(features: gpd.GeoDataFrame) -> list[gpd.GeoDataFrame]:
    """Cut a layer into overlapping sheets of a fixed size."""
    left, bottom, right, top = features.total_bounds
    corners = np.mgrid[left:right:3000, bottom:top:3000].reshape(2, -1).T
    return [
        with_coverage(features.clip(ground, keep_geom_type=True).assign(sheet=str(number)), {str(number): ground}, 1)
        for number, ground in enumerate(shapely.box(*corners.T, *(corners + 3150).T))
    ]


def on_features(size: float, models: Path) -> Calls:
    """Ten thousand features, times `size`."""
    (streets, houses), (later_streets, later_houses) = (town_plan(round(10_000 * size), seed) for seed in (1, 2))
    street_sheets, house_sheets = in_sheets(streets), in_sheets(houses)
    history, world = mapkit.timeline({1900: streets, 1950: later_streets}), samples.countries()
    pictures = regions.write_examples(regions.render(world, world["name"][2], count=round(20 * size)), f"maps-{size}")
    finder = mapkit.load_model(models / "regions-fast.safetensors")
    return {
        "write_features, read_features": lambda: (
            mapkit.write_features(streets, path := new_path()) or mapkit.read_features(path)
        ),
        "mosaic, lines": lambda: mapkit.mosaic(street_sheets),
        "mosaic, polygons": lambda: mapkit.mosaic(house_sheets),
        "compare, lines": lambda: mapkit.compare(streets, later_streets),
        "compare, polygons": lambda: mapkit.compare(houses, later_houses),
        "timeline, lines": lambda: mapkit.timeline({1900: streets, 1950: later_streets}),
        "TimeSlider": lambda: widgets.TimeSlider(history),
        "to_networkx": lambda: mapkit.to_networkx(streets),
        "symbols.outline": lambda: symbols.outline(houses.set_geometry(houses.buffer(15).envelope)),
        "buildings.Scene": lambda: buildings.Scene(houses).save("town.glb"),
        "metrics.correctness": lambda: metrics.correctness(streets, later_streets),
        "metrics.apls": lambda: metrics.apls(streets, later_streets, snap=10),
        "metrics.object_scores": lambda: metrics.object_scores(houses, later_houses),
        "metrics.area_scores": lambda: metrics.area_scores(houses, later_houses),
        "charts.precision_recall": lambda: charts.precision_recall(streets, later_streets).save("chart.png"),
        "regions.render, 20 pictures": lambda: regions.render(world, world["name"][2], count=round(20 * size)),
        "regions.examples, likewise": lambda: regions.examples(pictures),
        "regions: extract_folder, likewise": lambda: finder.extract_folder(pictures.parent),
    }


def main(models: Path, only: str = "") -> None:
    """`models` is the folder that the benchmarks itasca, tufts, mines and factbook wrote their models to."""
    models = models.absolute()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for prepare in (on_features, on_sheets):
            small, large = (prepare(size, models) for size in (1, 10))
            for name in pd.Series(list(small))[lambda names: names.str.contains(only)]:
                small[name]()  # imports, and compiled code
                quick, slow = seconds(small[name]), seconds(large[name])
                print(f"| {name} | {quick:.2f} | {slow:.2f} | {slow / quick:.1f} |", flush=True)


if __name__ == "__main__":
    typer.run(main)
