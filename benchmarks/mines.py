"""Train on three mosaics of surface mines, and score the fourth. Then outline the Itasca lakes."""

from pathlib import Path

import typer

import mapkit


def load(data: Path, name: str) -> tuple:
    folder = data / "surface-mines"
    return mapkit.open_sheet(folder / f"{name}.png"), mapkit.read_features(folder / f"{name}.truth.gpkg")


def mines(data: Path, minutes: float = 5, preset: str = "fast", output: Path = Path("benchmark-output")) -> None:
    model = mapkit.areas.train([load(data, name) for name in "abc"], preset, minutes)
    model.save(output / "mines.safetensors")
    sheet, truth = load(data, "d")
    found = model.extract(sheet)
    print(model, model.training["steps"], mapkit.metrics.area_scores(found, truth, mapkit.find_face(sheet)))
    mapkit.plots.overlay(sheet, {"found": found, "truth": truth}).save(output / "mines.png")


def lakes(data: Path, minutes: float = 2, output: Path = Path("benchmark-output")) -> None:
    folder, crs = data / "itasca-usgs", "EPSG:26915"
    taught, other = (mapkit.open_sheet(folder / f"drgncimq{number}.tif", crs=crs) for number in (1942, 1926))
    polygons = mapkit.read_features(folder / "lakespy2.shp", crs=crs)
    model = mapkit.areas.train([(taught, polygons)], minutes=minutes)
    found = model.extract(other)
    parts = {"unseen sheet": other, "detail": other.isel(x=slice(1800, 2500), y=slice(1700, 2400))}
    mapkit.plots.side_by_side({name: (part, {"lakes": found}) for name, part in parts.items()}).save(
        output / "lakes.png"
    )


if __name__ == "__main__":
    app = typer.Typer()
    for command in (mines, lakes):
        app.command()(command)
    app()
