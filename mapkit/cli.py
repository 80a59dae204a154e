"""The ``mapkit`` command. Heavy imports wait until a command runs, so that ``--help`` is instant."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import mapkit

app = typer.Typer(
    help="Turn scanned historical maps into GIS data.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
)


@app.command()
def demo(
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to.")] = Path("mapkit-demo"),
    minutes: Annotated[float, typer.Option(help="How long to train.")] = 2.5,
) -> None:
    """Learn railroads from one synthetic sheet, and trace them on another."""
    from mapkit.demo import run_demo

    run_demo(output, minutes, typer.echo)


@app.command()
def extract(
    model: Annotated[Path, typer.Argument(help="A .safetensors file that model.save() wrote.")],
    sheets: Annotated[list[Path], typer.Argument(help="The scans, or folders of them.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .gpkg, .geojson, .shp or .parquet file.")],
    crs: Annotated[str | None, typer.Option(help="The CRS of georeferenced scans that state none.")] = None,
    dpi: Annotated[float | None, typer.Option(help="The scans' resolution, if their tags lack it.")] = None,
    within: Annotated[Path | None, typer.Option(help="Polygons to look in. Default: the map face.")] = None,
) -> None:
    """Run a model on scans.

    Scans with a CRS share one layer, in the first one's CRS. Of several scans without, each gets its own.
    A region model can also write one table of all the pictures, to a .csv or COCO .json file.
    """
    from mapkit.features.coverage import stacked
    from mapkit.features.io import check_format, write_layers
    from mapkit.sheets.frame import Frame
    from mapkit.sheets.opening import list_scans

    sheets = [scan for path in sheets for scan in (list_scans(path) if path.is_dir() else [path])]
    if output.suffix.lower() in (".csv", ".json"):
        return _search_pictures(model, sheets, output)
    # Whatever can be refused is refused before the long work starts.
    opened = [mapkit.open_sheet(path, crs=crs, dpi=dpi) for path in sheets]
    layers: dict[str | None, dict[str, Any]] = {}
    for sheet in opened:
        frame = Frame.of(sheet)
        layers.setdefault(frame.scan if frame.crs is None and len(opened) > 1 else None, {})[frame.scan] = sheet
    check_format(output, all(sheet.rio.crs for sheet in opened), len(layers))
    area = mapkit.read_features(within) if within else None
    loaded = mapkit.load_model(model)

    results = {}
    for layer, members in layers.items():
        found = [loaded.extract(sheet, within=area) for sheet in members.values()]
        results[layer] = stacked(found)
    write_layers(results, output)
    typer.echo(f"Wrote {sum(map(len, results.values()))} features to {output}.")
    return None


def _search_pictures(model: Path, pictures: list[Path], output: Path) -> None:
    if not isinstance(finder := mapkit.load_model(model), mapkit.regions.RegionModel):
        raise mapkit.errors.WriteError(f"{output}: a table of boxes is for region models. End the name with .gpkg.")
    table = finder.extract_folder(pictures)
    mapkit.regions.write_boxes(table, output)
    for cause in table["error"].dropna():
        typer.echo(cause, err=True)
    typer.echo(f"Wrote {table['label'].count()} boxes from {len(pictures)} pictures to {output}.")


@app.command()
def batch(
    notebook: Annotated[Path, typer.Argument(help="A notebook with the parameters sheet_path and output.")],
    sheets: Annotated[
        Path, typer.Argument(help="A folder of scans, or a CSV table of sheet_path and other parameters.")
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="The folder to write to, and to resume in.")],
    parameter: Annotated[
        list[str] | None, typer.Option("--parameter", "-p", help="NAME=VALUE, for every sheet.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Local processes. Default: as cores and memory allow.")] = None,
    scheduler: Annotated[str | None, typer.Option(help="A dask cluster's address, to use instead.")] = None,
    minutes: Annotated[float | None, typer.Option(help="The longest that one cell may run.")] = None,
) -> None:
    """Run a notebook on each sheet. A rerun does only what is missing or has changed."""
    from mapkit.batch.jobs import typed

    if bad := [text for text in parameter or () if "=" not in text]:
        raise mapkit.errors.ArgumentError(f"Give a parameter as -p NAME=VALUE, not {bad[0]!r}.")
    shared = {name: typed(value) for name, value in (text.split("=", 1) for text in parameter or ())}
    table = mapkit.batch.run(notebook, sheets, output, shared, workers, scheduler, minutes)
    for failed in table[table["error"].notna()].itertuples():
        typer.echo(f"{failed.name}: {' '.join(failed.error.split())}", err=True)
    typer.echo(f"{table.attrs['summary']} {table.attrs['ran']} were run now. See {output / 'report.html'}.")
    raise typer.Exit(int(table["error"].notna().any()))


@app.command()
def notebooks(folder: Annotated[Path, typer.Argument(help="The folder to write to.")]) -> None:
    """Write out the tutorials. Those that are there already are left as they are."""
    from mapkit.tutorials import write_tutorials

    typer.echo(f"Wrote {write_tutorials(folder)} notebooks to {folder}. Open them with: jupyter lab {folder}")


def main() -> None:
    """Run the command, and print bad input as one line."""
    try:
        app()
    except mapkit.MapkitError as error:
        sys.exit(f"mapkit: {' '.join(str(error).split())}")
