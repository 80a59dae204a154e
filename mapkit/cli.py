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
    sheets: Annotated[list[Path], typer.Argument(help="The scans.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A .gpkg, .geojson or .shp file.")],
    crs: Annotated[str | None, typer.Option(help="The CRS of georeferenced scans that state none.")] = None,
    dpi: Annotated[float | None, typer.Option(help="The scans' resolution, if their tags lack it.")] = None,
    within: Annotated[Path | None, typer.Option(help="Polygons to look in. Default: the map face.")] = None,
) -> None:
    """Run a model on scans.

    Scans with a CRS share one layer, in the first one's CRS. Of several scans without, each gets its own.
    """
    import pandas as pd

    from mapkit.features.io import check_format, write_layers
    from mapkit.sheets.frame import Frame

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
        results[layer] = pd.concat([one.to_crs(found[0].crs) if one.crs else one for one in found], ignore_index=True)
    write_layers(results, output)
    typer.echo(f"Wrote {sum(map(len, results.values()))} features to {output}.")


def main() -> None:
    """Run the command, and print bad input as one line."""
    try:
        app()
    except mapkit.MapkitError as error:
        sys.exit(f"mapkit: {' '.join(str(error).split())}")
