"""The comparisons of Duan (2023), chapters 3 and 4, on Dufour roads and on synthetic railroads and streams.

By default the published networks are cut down to what two CPU cores can train; ``--full`` uses
the presets as they are, and is meant for a GPU. Every run gets the same steps and windows.
"""

import time
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

import geopandas as gpd
import numpy as np
import typer
import xarray as xr

import mapkit
from benchmarks.attention import draw_attention
from benchmarks.dufour import load_tiles, score
from mapkit.engine.preset import Preset
from mapkit.lines import PRESETS
from mapkit.plots import Picture


@dataclass(frozen=True)
class Task:
    taught: list[tuple[xr.DataArray, gpd.GeoDataFrame]]  # with guides
    unseen: list[tuple[xr.DataArray, gpd.GeoDataFrame]]  # with truths


def dufour(data: Path) -> Task:
    tiles = load_tiles(data)
    taught = [(tile.sheet, tile.guide.assign(label="road")) for tile in tiles if not tile.validates]
    return Task(taught, [(tile.sheet, tile.truth.assign(label="road")) for tile in tiles if tile.validates])


def synthetic() -> Task:
    sheets = [
        mapkit.samples.topographic(seed, georeferenced=False).only("railroad", "stream") for seed in range(10, 17)
    ]
    return Task([(one.sheet, one.guide) for one in sheets[:4]], [(one.sheet, one.truth) for one in sheets[4:]])


def variants(full: bool) -> dict[str, tuple[Preset, dict]]:
    """Each run's preset, and how it departs from aligned labels and seed 0."""
    fast, paper, deeplab = PRESETS["fast"], PRESETS["paper"], PRESETS["deeplab"]
    if not full:
        small = {"window": 128, "batch": 4}
        fast = fast.but(**small)
        deeplab = deeplab.but(**small, backbone="resnet18.a1_in1k", channels=64, learning_rate=2e-3)
        paper = paper.but(
            **small, backbone="resnet18.a1_in1k", width=64, hidden=128, heads=4, layers=2, tokens=20, learning_rate=1e-3
        )
    cut, tokens = deeplab.but(cut_weight=0.1), paper.network.tokens
    return {
        "DeepLabv3+, raw labels": (deeplab, {"raw": True}),
        "DeepLabv3+, raw labels, cut loss": (cut, {"raw": True}),
        "DeepLabv3+": (deeplab, {}),
        "DeepLabv3+, cut loss": (cut, {}),
        "fast LDTR, raw labels": (fast, {"raw": True}),
        **{f"fast LDTR, N = {hops}": (fast.but(hops=hops), {}) for hops in (0, 3, 5, 7)},
        "fast LDTR, N = 5, another seed": (fast, {"seed": 1}),
        "published LDTR, N = 0": (paper.but(hops=0), {}),
        **{
            f"published LDTR, {count} tokens": (paper.but(tokens=count), {})
            for count in (tokens, 2 * tokens, 4 * tokens)
        },
    }


def save_attention(models: dict[str, mapkit.lines.LineModel], task: Task, path: Path) -> None:
    picture = Picture(figsize=(12, 4.2 * len(models)), dpi=90, layout="constrained")
    for row, (name, model) in zip(picture.subplots(len(models), 3, squeeze=False), models.items(), strict=True):
        for axes, (sheet, truth) in zip(row, task.unseen, strict=False):
            side, longest = model.preset.window, truth.geometry[truth.length.idxmax()]
            middle = np.array(longest.interpolate(0.5, normalized=True).coords[0], int)
            left, top = np.clip(middle - side // 2, 0, np.array(sheet.shape[:0:-1]) - side)
            draw_attention(axes, model, sheet[:, top : top + side, left : left + side].values.transpose(1, 2, 0).copy())
            axes.set_title(name)
    picture.save(path)


def compare(task_name: str, task: Task, steps: int, full: bool, only: str, output: Path) -> None:
    aligned = [(sheet, mapkit.lines.align(sheet, guide)) for sheet, guide in task.taught]
    published = {}
    for name, (preset, options) in variants(full).items():
        if only not in name:
            continue
        start = time.perf_counter()
        examples = task.taught if options.get("raw") else aligned
        model = mapkit.lines.train(examples, preset, steps=steps, seed=options.get("seed", 0))
        taken, results = time.perf_counter() - start, [model.extract(sheet) for sheet, _ in task.unseen]
        for label in model.classes:
            found, truths = (
                [one[one["label"] == label] for one in many] for many in (results, [truth for _, truth in task.unseen])
            )
            print(f"{task_name} {label}s | {name} | {score(found, truths, buffer=7)} | {taken:.0f} s", flush=True)
        if preset.name == "paper" and len(published) < 2:
            published[name] = model
    if published:
        save_attention(published, task, output / f"attention-{task_name}.png")


def main(
    data: Annotated[Path | None, typer.Argument(help="Without it, Dufour is left out.")] = None,
    steps: int = 1000,
    full: bool = False,
    task: Annotated[str, typer.Option(help="dufour or synthetic; by default both.")] = "",
    only: Annotated[str, typer.Option(help="Run only the variants whose name holds this.")] = "",
    output: Path = Path("benchmark-output"),
) -> None:
    print(f"Budget: {steps} steps a run, {'full-size' if full else 'reduced'} networks.")
    if data and task in ("", "dufour"):
        compare("dufour", dufour(data), steps, full, only, output)
    if task in ("", "synthetic"):
        compare("synthetic", synthetic(), steps, full, only, output)


if __name__ == "__main__":
    typer.run(main)
