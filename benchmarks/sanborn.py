"""The default building model on real Sanborn sheets."""

from pathlib import Path

import geopandas as gpd
import pandas as pd
import typer

import mapkit
from benchmarks.whole_sheet import run_command, seconds, yardstick
from mapkit import buildings


def plainfield(data: Path, output: Path = Path("benchmark-output")) -> None:
    """Score the two 1893 panels, and compare 1893 with 1912."""
    folder, model, found, truths = data / "sanborn-plainfield", buildings.default_model(), [], []
    for panel in ("1893-1c", "1893-1a"):
        sheet = mapkit.open_sheet(folder / f"{panel}.png")
        truth = mapkit.read_features(folder / f"{panel}.buildings.gpkg").rename(columns={"storeys": "stories"})
        truths.append(
            truth.assign(use=truth["use"].replace({"D": "dwelling", "none": None}), sheet=sheet.attrs["scan"])
        )
        found.append(model.extract(sheet))
        mapkit.plots.overlay(sheet, {"found": found[-1], "truth": truth}).save(output / f"{panel}.png")
    print(buildings.scores(pd.concat(found), pd.concat(truths)).round(3))

    old, new = (
        mapkit.georeference(mapkit.open_sheet(folder / f"{name}.png"), folder / f"{name}.gcps.csv")
        for name in ("1893-1c", "1912-4")
    )
    changes = mapkit.compare(model.extract(old), model.extract(new))
    print(mapkit.change.summary(changes))
    layers = dict(list(changes.groupby("change")))
    mapkit.plots.side_by_side({"1893": (old, layers), "1912": (new, layers)}).save(output / "plainfield-changes.png")
    buildings.Scene(model.extract(old, parts=True), changes).save(output / "plainfield.html")


def new_iberia(data: Path, output: Path = Path("benchmark-output")) -> None:
    """Draw the three whole sheets, and time them."""
    paths, model = sorted((data / "sanborn-new-iberia").glob("*_p?.jpg")), buildings.default_model()
    bare = yardstick(6450 * 7650)
    for path in paths:
        results: list[gpd.GeoDataFrame] = []
        taken = seconds(lambda path=path, results=results: results.append(model.extract(mapkit.open_sheet(path))))
        print(f"{path.name}: {len(results[0])} buildings in {taken:.1f} s, {bare / taken:.1f} times the yardstick")
        mapkit.plots.overlay(mapkit.open_sheet(path), dict(list(results[0].groupby("material")))).save(
            output / f"{path.stem}.png"
        )
    model.save(output / "buildings.safetensors")
    print(
        "mapkit extract: {:.1f} s, peak {:.2f} GiB".format(
            *run_command(output / "buildings.safetensors", paths[0], output / "p1.gpkg")
        )
    )


if __name__ == "__main__":
    app = typer.Typer()
    for command in (plainfield, new_iberia):
        app.command()(command)
    app()
