"""Train on thirty Dufour tiles from their guides alone, and score the other ten."""

from pathlib import Path

import geopandas as gpd
import numpy as np
import torch
import typer

import mapkit
from benchmarks.dufour import Tile, load_tiles, score
from mapkit.lines.skeleton import skeleton_lines


def thinned(guide: gpd.GeoDataFrame, removed: float, rng: np.random.Generator) -> gpd.GeoDataFrame:
    """Remove a share of a guide's lines at random, but never all."""
    return guide.iloc[np.sort(rng.permutation(len(guide))[: max(round((1 - removed) * len(guide)), 1)])]


@torch.inference_mode()
def heat_map(model: mapkit.lines.LineModel, tile: Tile) -> np.ndarray:
    _, height, width = tile.sheet.shape
    padding = (0, -height % 16), (0, -width % 16), (0, 0)
    image = np.pad(tile.sheet.values.transpose(1, 2, 0), padding, constant_values=255)
    return model.network(torch.from_numpy(np.ascontiguousarray(image))[None]).heat()[0, 0].numpy()


def main(
    data: Path, minutes: float = 10, removed: float = 0, seed: int = 0, output: Path = Path("benchmark-output")
) -> None:
    tiles, rng = load_tiles(data), np.random.default_rng(seed)
    taught = [tile for tile in tiles if not tile.validates]
    examples = [(tile.sheet, mapkit.lines.align(tile.sheet, thinned(tile.guide, removed, rng))) for tile in taught]
    model = mapkit.lines.train(examples, minutes=minutes, seed=seed)
    name = f"dufour-{round(100 * removed)}-removed"
    model.save(output / f"{name}.safetensors")
    print(model, model.training)

    held_out = [tile for tile in tiles if tile.validates]
    truths, results = [tile.truth for tile in held_out], [model.extract(tile.sheet) for tile in held_out]
    print(f"decoder: {score(results, truths, buffer=7)}")
    heats = [heat_map(model, tile) for tile in held_out]
    for threshold in (0.1, 0.2, 0.3, 0.4, 0.5):
        skeletons = [gpd.GeoDataFrame(geometry=skeleton_lines(heat > threshold, scale=2)) for heat in heats]
        print(f"skeleton of the heat map above {threshold}: {score(skeletons, truths, buffer=7)}")
    for tile, found in zip(held_out, results, strict=True):
        picture = mapkit.plots.overlay(tile.sheet, {"found": found, "truth": tile.truth})
        picture.save(output / f"{name}-{tile.path.stem}.png")


if __name__ == "__main__":
    typer.run(main)
