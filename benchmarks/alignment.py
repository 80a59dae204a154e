"""ALG on all forty Dufour tiles, and the APLS reference value."""

import time
from pathlib import Path

import numpy as np
import typer

import mapkit
from benchmarks.dufour import load_tiles, score


def main(data: Path) -> None:
    pair = [mapkit.read_features(data / f"apls-reference/test0.{name}.geojson") for name in ("found", "truth")]
    print(f"APLS of the reference pair: {mapkit.metrics.apls(*pair, snap=5, spacing=50):.5f} (published: 0.63092)")

    tiles = load_tiles(data)
    truths = [tile.truth for tile in tiles]
    print(f"raw guide: {score([tile.guide for tile in tiles], truths, buffer=5)}")
    mapkit.lines.align(tiles[0].sheet, tiles[0].guide)  # loads the compiled code
    for preset, further in (("fast", 0), ("fast", 50), ("paper", 0)):
        angles = np.random.default_rng(0).uniform(0, 2 * np.pi, len(tiles))
        guides = [
            tile.guide.set_geometry(tile.guide.translate(further * np.cos(angle), further * np.sin(angle)))
            for tile, angle in zip(tiles, angles, strict=True)
        ]
        start = time.perf_counter()
        labels = [mapkit.lines.align(tile.sheet, guide, preset) for tile, guide in zip(tiles, guides, strict=True)]
        each = (time.perf_counter() - start) / len(tiles)
        print(f"{preset}, guides moved {further} px further: {score(labels, truths, buffer=5)}; {each:.2f} s a tile")


if __name__ == "__main__":
    typer.run(main)
