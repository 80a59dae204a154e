"""Regions in the World Factbook's locator maps. They share seven base maps, so only altered copies are scored."""

import tempfile
from pathlib import Path

import cv2
import geopandas as gpd
import numpy as np
import pandas as pd
import shapely
import typer
from PIL import Image

import mapkit
from benchmarks.whole_sheet import seconds, yardstick
from mapkit import regions

PAGE = 1000
LEFT_OUT = "east_asia"  # its one region, Borneo, is on another base map too
COUNTRIES = {"madagascar": "Madagascar", "iceland": "Iceland", "australia": "Australia"}


def load(data: Path) -> tuple[list[tuple], pd.Series]:
    folder = data / "regions-factbook"
    base_maps = pd.read_csv(folder / "base-maps.csv", index_col=0)["base_map"]
    return sorted(regions.examples(folder / "boxes.csv", negatives=folder), key=lambda pair: pair[0].name), base_maps


def altered(examples: list[tuple], folder: Path, copies: int) -> tuple[list[Path], gpd.GeoDataFrame]:
    """Crop each picture to 50 to 90% a side, enlarge it 1 to 2.5 times, and put it anywhere on a page.

    A region counts if half of its box is left. Finding a smaller part of one is a false hit.
    """
    rng, paths, truths = np.random.default_rng(0), [], []
    for number, (sheet, boxes) in enumerate(examples * copies):
        whole, zoom = np.array(sheet.shape[:0:-1]), rng.uniform(1, 2.5)
        size = (whole * rng.uniform(0.5, 0.9, 2)).astype(int)
        x, y = corner = rng.integers(whole - size + 1)
        part = cv2.resize(sheet.values.transpose(1, 2, 0)[y : y + size[1], x : x + size[0]], None, fx=zoom, fy=zoom)
        left, top = spot = rng.integers(PAGE - np.array(part.shape[1::-1]) + 1)
        page = np.full((PAGE, PAGE, 3), 255 if number % 2 else rng.integers(200, 255, 3), np.uint8)
        page[top : top + part.shape[0], left : left + part.shape[1]] = part
        paths.append(folder / f"{sheet.name[:-4]}-{number}.png")
        Image.fromarray(page).save(paths[-1], compress_level=1)
        seen = boxes.intersection(shapely.box(*corner, *corner + size))
        moved = seen.affine_transform([zoom, 0, 0, zoom, *spot - zoom * corner])
        scan = mapkit.open_sheet(paths[-1]).attrs["scan"]
        truths.append(boxes.set_geometry(moved).assign(sheet=scan)[seen.area >= boxes.area / 2])
    return paths, pd.concat(truths, ignore_index=True)


def report(title: str, model: regions.RegionModel, examples: list[tuple], copies: int, output: Path) -> None:
    with tempfile.TemporaryDirectory() as folder:
        paths, truth = altered(examples, Path(folder), copies)
        found = model.extract_folder(paths)
        scores = mapkit.metrics.scores_by_class(found, truth[truth["label"].isin(model.classes)])
        print(f"{title}: {len(paths)} pictures\n{scores.round(3)}")
        mapkit.plots.contact_sheet(found.sort_values("confidence")).save(output / f"{title.replace(' ', '-')}.png")


def boxed(data: Path, minutes: float = 10, preset: str = "fast", output: Path = Path("benchmark-output")) -> None:
    """Train on the boxes of two thirds of the pictures of six base maps."""
    examples, base_maps = load(data)
    familiar = [pair for pair in examples if base_maps[pair[0].name] != LEFT_OUT]
    model = regions.train([pair for number, pair in enumerate(familiar) if number % 3], preset, minutes)
    model.save(output / f"regions-{preset}.safetensors")
    print(model, model.training["steps"])
    report("unseen pictures", model, familiar[::3], 6, output)
    report("unseen base map", model, [pair for pair in examples if base_maps[pair[0].name] == LEFT_OUT], 4, output)


def rendered(data: Path, minutes: float = 10, output: Path = Path("benchmark-output")) -> None:
    """Train on pictures drawn from Natural Earth, and on no real one."""
    world = mapkit.read_features(data / "natural-earth/ne_50m_admin_0_countries.geojson")
    model = regions.train(regions.render(world, COUNTRIES), minutes=minutes)
    model.save(output / "regions-rendered.safetensors")
    print(model, model.training["steps"])
    report("from rendered pictures", model, load(data)[0], 2, output)


def speed(data: Path, model: Path) -> None:
    """Time a folder of one-megapixel pictures, and an untrained cascade for as many regions on two of them."""
    fast = mapkit.load_model(model)
    cascade = regions.RegionModel(regions.PRESETS["paper"], fast.classes, None)
    with tempfile.TemporaryDirectory() as folder:
        paths, _ = altered(load(data)[0], Path(folder), 1)
        bare = yardstick(PAGE**2)
        for name, finder, some in (("fast", fast, paths), ("cascade", cascade, paths[:2])):
            taken = seconds(lambda finder=finder, some=some: finder.extract_folder(some)) / len(some)
            print(f"{name}: {1000 * taken:.0f} ms a picture, {bare / taken:.2f} times the yardstick")


if __name__ == "__main__":
    app = typer.Typer()
    for command in (boxed, rendered, speed):
        app.command()(command)
    app()
