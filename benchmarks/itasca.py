"""Train on one Itasca sheet and extract from the other. There is no truth, so look at the pictures."""

from pathlib import Path

import pandas as pd
import typer

import mapkit

CRS = "EPSG:26915"
LAYERS = {"road": "majrdln3.shp", "stream": "dlgstln2.shp"}


def main(data: Path, minutes: float = 4, output: Path = Path("benchmark-output")) -> None:
    folder = data / "itasca-usgs"
    taught, unseen = (mapkit.open_sheet(folder / f"drgncimq{number}.tif", crs=CRS) for number in (1942, 1926))
    guides = {name: mapkit.read_features(folder / file, crs=CRS).assign(label=name) for name, file in LAYERS.items()}
    guide = pd.concat(guides.values())
    model = mapkit.lines.train([(taught, mapkit.lines.align(taught, guide))], minutes=minutes)
    model.save(output / "itasca.safetensors")
    found, labels = model.extract(unseen), mapkit.lines.align(unseen, guide)

    by_class = {name: found[found["label"] == name] for name in LAYERS}
    for name, own in by_class.items():
        covered = mapkit.metrics.completeness(own, labels[labels["label"] == name], buffer=3 * 50.8)
        print(f"{name}: {own['length_m'].sum() / 1000:.0f} km; covers {covered:.0%} of the unseen sheet's own labels")
    mapkit.plots.overlay(unseen, by_class).save(output / "itasca.png")
    for left in (300, 1300, 2200):
        part = unseen.isel(x=slice(left, left + 800), y=slice(700, 1500))
        mapkit.plots.side_by_side({"scan": (part, {}), "found": (part, by_class)}).save(output / f"itasca-{left}.png")


if __name__ == "__main__":
    typer.run(main)
