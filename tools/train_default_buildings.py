"""Make the weights of `buildings.default_model`, from synthetic sheets alone. A round takes 25 minutes on a core."""

from pathlib import Path

import numpy as np
import typer

import mapkit
from mapkit.buildings import PRESETS, train


def sheets(count: int, seed: int) -> list[tuple]:
    # Coarse scans, which are enlarged to be read, look unlike fine ones, which are shrunk.
    scales = np.exp(np.random.default_rng(seed).uniform(np.log(0.11), np.log(0.25), count))
    return [
        mapkit.samples.sanborn(1000 * (seed + 1) + number, min(round(170 / scale), 1024), scale, False).example
        for number, scale in enumerate(scales)
    ]


def main(
    output: Path = Path("mapkit/buildings/default.safetensors"),
    rounds: int = 3,
    steps: int = 13_000,
    seed: int = 0,
    start: Path | None = None,
) -> None:
    """Train from scratch, or go on from `start`. Each round has new sheets, as many as memory holds."""
    model = start and mapkit.load_model(start)
    for number in range(seed, seed + rounds):
        # Fine-tuning takes a quarter of the rate.
        preset = PRESETS["fast"].but(pretrained=False, learning_rate=1.2e-2 if model else 4e-3)
        if model:
            model.preset = preset
        model = train(sheets(130, number), preset, steps=steps, seed=number, start=model)
        model.preset, model.training["seen"] = PRESETS["fast"], {}
        model.save(output)
        print(model, model.training)


if __name__ == "__main__":
    typer.run(main)
