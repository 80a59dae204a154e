"""Collect marsh tufts from one seed: on the Everglades piece, and on synthetic sheets through to wetland polygons."""

import time
from pathlib import Path

import cv2
import numpy as np
import shapely
import typer

import mapkit
from mapkit import metrics, symbols
from mapkit.sheets.opening import sheet_from_array

SCORED = shapely.box(70, 40, 1566, 1700)
SEEDS = (3, 20, 37, 54, 60, 66)  # rows of the truth; the last lies under a black dash


def everglades(data: Path, preset: str = "fast", count: int = 6, output: Path = Path("benchmark-output")) -> None:
    picture = mapkit.open_sheet(data / "usgs-sheets/everglades.png").values.transpose(1, 2, 0)
    tufts = mapkit.read_features(data / "usgs-sheets/everglades.tufts.gpkg")
    for scale in (1, 1 / 3):
        sheet = sheet_from_array(cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA), "piece")
        truth = tufts.set_geometry(tufts.scale(scale, scale, origin=(0, 0)))[["geometry"]]
        for row in SEEDS[:count]:
            center, half = np.array(truth.geometry[row].coords[0]), scale * np.array([68, 28])
            start = time.perf_counter()
            boxes = symbols.collect(sheet, shapely.box(*center - half, *center + half), preset=preset)
            taken = time.perf_counter() - start
            scored = boxes[boxes.centroid.scale(1 / scale, 1 / scale, origin=(0, 0)).within(SCORED)]
            print(f"scale {scale:.2f}, seed {row}: {metrics.object_scores(scored, truth)}; {taken:.0f} s")
    mapkit.plots.overlay(sheet, {"collected": boxes}).save(output / f"everglades-{preset}.png")


def itasca(data: Path, output: Path = Path("benchmark-output")) -> None:
    """Draw what three seeds collect on a coarse, dithered scan. There is no truth."""
    sheet = mapkit.open_sheet(data / "itasca-usgs/drgncimq1942.tif", georeferenced=False)
    boxes = symbols.collect(
        sheet, [shapely.box(x, y, x + 14, y + 8) for x, y in ((2203, 1652), (2219, 1789), (1982, 1607))]
    )
    parts = {"sheet": sheet, "detail": sheet.isel(x=slice(1900, 2350), y=slice(1550, 1900))}
    mapkit.plots.side_by_side({name: (part, {"tufts": boxes}) for name, part in parts.items()}).save(
        output / "marsh.png"
    )


def wetlands(minutes: float = 1, output: Path = Path("benchmark-output")) -> None:
    taught, *others = (mapkit.samples.topographic(seed, 2560).only("marsh") for seed in (21, 22, 23, 24))
    inside = taught.symbols[taught.symbols.within(taught.area_guide.union_all())]
    print("modern polygons against the print:", metrics.area_scores(taught.area_guide, taught.areas))
    boxes = symbols.collect(taught.sheet, inside.iloc[[len(inside) // 2]], within=taught.area_guide)
    print("collected, against all the sheet's tufts:", metrics.object_scores(boxes, taught.symbols))
    model = symbols.train([(taught.sheet, boxes)], minutes=minutes)
    model.save(output / "tufts.safetensors")
    for unseen in others:
        found = model.extract(unseen.sheet)
        polygons = symbols.outline(found)
        print(f"unseen tufts: {metrics.object_scores(found, unseen.symbols)}")
        print(f"  wetlands: {metrics.area_scores(polygons, unseen.areas)}")
    mapkit.plots.overlay(unseen.sheet, {"found": polygons, "truth": unseen.areas}).save(output / "wetlands.png")


if __name__ == "__main__":
    app = typer.Typer()
    for command in (everglades, itasca, wetlands):
        app.command()(command)
    app()
