"""Whole-sheet speed and memory of area and symbol models, on sheets pieced together from what they were trained for."""

import tempfile
from pathlib import Path

import typer

import mapkit
from benchmarks.whole_sheet import run_command, seconds, write_mosaic, yardstick


def main(data: Path, mines: Path, tufts: Path, side: int = 7000) -> None:
    pieces = {
        mines: [mapkit.open_sheet(path).values for path in sorted(data.glob("surface-mines/?.png"))],
        tufts: [mapkit.samples.topographic(seed, collar=False).sheet.values for seed in range(4)],
    }
    bare = yardstick(side**2)
    for path, tiles in pieces.items():
        model = mapkit.load_model(path)
        with tempfile.TemporaryDirectory() as folder:
            sheet, larger = (write_mosaic(tiles, length, Path(folder, f"{length}.tif")) for length in (side, 3 * side))
            model.extract(mapkit.open_sheet(sheet).isel(x=slice(500), y=slice(500)))
            taken = seconds(lambda model=model, sheet=sheet: model.extract(mapkit.open_sheet(sheet)))
            print(f"{model.kind}: {taken:.1f} s, {bare / taken:.1f} times the yardstick")
            for scan in (sheet, larger):
                print(
                    f"  mapkit extract {scan.name}: {{:.1f}} s, peak {{:.2f}} GiB".format(
                        *run_command(path, scan, Path(folder, "out.gpkg"))
                    )
                )


if __name__ == "__main__":
    typer.run(main)
