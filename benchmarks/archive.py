"""Many sheets: a batch with broken scans, seams between real sheets, and real editions."""

import shutil
import tempfile
from pathlib import Path

import geopandas as gpd
import networkx as nx
import pandas as pd
import shapely
import typer
from geopandas.testing import assert_geodataframe_equal

import mapkit
from benchmarks.whole_sheet import seconds
from mapkit.plots import overlay, side_by_side
from mapkit.sheets.opening import blank_sheet
from mapkit.tutorials import write_tutorials


def batch(data: Path, model: Path, count: int = 100) -> None:
    """Run the Dufour tiles, over and over, with five broken files among them. Then rerun, and do without a batch."""
    tiles = sorted((data / "dufour-roads").glob("[0-9][0-9].jpg"))
    with tempfile.TemporaryDirectory() as temporary:
        root = Path(temporary)
        write_tutorials(root)
        (scans := root / "scans").mkdir()
        good = [shutil.copy(tiles[number % len(tiles)], scans / f"{number}.jpg") for number in range(count - 5)]
        whole = tiles[0].read_bytes()
        broken = {
            "empty.tif": b"",
            "cut.jpg": whole[:50_000],
            "page.png": b"<html>",
            "bad.pdf": b"%PDF",
            "lost.jpg": whole,
        }
        for name, content in (broken | {"lost.jgw": b"not numbers"}).items():
            (scans / name).write_bytes(content)

        def run() -> gpd.GeoDataFrame:
            return mapkit.batch.run(root / "one-sheet.ipynb", scans, root / "out", {"model_path": model.absolute()})

        first, table = seconds(run), run()
        print(table.attrs["summary"], *table["error"].dropna(), sep="\n")
        print(f"the batch: {first:.0f} s; a rerun, which tries the broken ones again: {seconds(run):.0f} s")

        loaded, alone = mapkit.load_model(model), []
        taken = seconds(lambda: alone.extend(loaded.extract(mapkit.open_sheet(path)) for path in good))
        print(f"one process: {taken:.0f} s, so the overhead is {(first - taken) / count:.1f} s a sheet")
        for path, found in zip(good, alone, strict=True):
            stored = mapkit.read_features(root / f"out/sheets/{path.stem}/found.gpkg")
            assert_geodataframe_equal(stored, found, check_dtype=False)
        print("Both gave the same features.")


def seams(data: Path, dufour_model: Path, itasca_model: Path, output: Path = Path("benchmark-output")) -> None:
    """Join the lines of two Solothurn tiles, and of two Itasca sheets."""
    pairs = {
        "solothurn": (dufour_model, sorted(data.glob("dufour-roads/solothurn*.tif")), None),
        "itasca": (itasca_model, sorted(data.glob("itasca-usgs/*.tif")), "EPSG:26915"),
    }
    for name, (model, paths, crs) in pairs.items():
        sheets = [mapkit.open_sheet(path, crs) for path in paths]
        results = [mapkit.load_model(model).extract(sheet) for sheet in sheets]
        joined = mapkit.mosaic(results)
        for state, lines in (("apart", pd.concat(results)), ("joined", joined)):
            networks = nx.number_connected_components(mapkit.to_networkx(lines))
            print(f"{name}, {state}: {len(lines)} lines, {lines['length_m'].sum() / 1000:.1f} km, {networks} networks")
        one, other = map(mapkit.find_face, sheets)
        seam = one.buffer(one.length / 60).intersection(other.buffer(one.length / 60)).centroid.buffer(one.length / 16)
        layers = {"joined": joined[~joined["at_edge"]], "stops at an edge": joined[joined["at_edge"]]}
        near = [sheet.rio.clip_box(*seam.bounds) for sheet in sheets]
        side_by_side({part.name: (part, layers) for part in near}).save(output / f"{name}-seam.png")


def editions(data: Path, output: Path = Path("benchmark-output")) -> None:
    """Follow railroads and wetlands through four editions each."""
    for theme in ("railroads", "wetlands"):
        paths = sorted(data.glob(f"edition-vectors/{theme}-*.shp"))
        layers = {int(path.stem[-4:]): mapkit.read_features(path) for path in paths}
        history = mapkit.timeline(layers).to_crs(next(iter(layers.values())).estimate_utm_crs())
        story = history.filter(like="in_").agg(lambda states: "".join(state[0] for state in states), axis=1)
        amount = history.length / 1e3 if shapely.get_dimensions(history.geometry).max() == 1 else history.area / 1e6
        print(f"{theme} {list(layers)}, by present, absent or unmapped:\n{amount.groupby(story).sum().round(1)}")
        paper = blank_sheet(history.total_bounds, history.crs)
        overlay(paper, dict(list(history.groupby(story)))).save(output / f"{theme}.png")


if __name__ == "__main__":
    app = typer.Typer()
    for command in (batch, seams, editions):
        app.command()(command)
    app()
