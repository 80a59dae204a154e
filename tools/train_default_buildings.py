"""Make the weights that `buildings.default_model` opens, from synthetic sheets alone."""

from pathlib import Path

import numpy as np
import typer

import mapkit
from mapkit.buildings import PRESETS, train


def main(
    output: Path = Path("mapkit/buildings/default.safetensors"),
    sheets: int = 110,
    steps: int = 12_000,
    seed: int = 0,
    start: Path | None = None,
) -> None:
    """Train from scratch, or go on from `start` with the new sheets of another `seed`."""
    rng = np.random.default_rng(seed)
    # Coarse scans, which are enlarged to be read, look unlike fine ones, which are shrunk.
    scales = np.exp(rng.uniform(np.log(0.11), np.log(0.25), sheets))
    examples = [
        mapkit.samples.sanborn(
            1000 * (seed + 1) + number, min(round(170 / scale), 1024), scale, georeferenced=False
        ).example
        for number, scale in enumerate(scales)
    ]
    preset, parent = PRESETS["fast"].but(pretrained=False, learning_rate=1.2e-2 if start else 4e-3), None
    if start:  # fine-tuning takes a quarter of the rate
        parent = mapkit.load_model(start)
        parent.preset = preset
    model = train(examples, preset, steps=steps, seed=seed, start=parent)
    model.preset, model.training["seen"] = PRESETS["fast"], {}
    model.save(output)
    print(model, model.training)


if __name__ == "__main__":
    typer.run(main)
