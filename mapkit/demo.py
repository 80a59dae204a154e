"""The whole job on synthetic sheets: align, train, extract, score."""

from collections.abc import Callable
from pathlib import Path

from mapkit import lines, metrics, plots, samples
from mapkit.features.io import write_features
from mapkit.training.loop import Budget

_BUFFER_PIXELS = 7


def run_demo(folder: Path, minutes: float, say: Callable[[str], None]) -> None:
    """Write a model, a GeoPackage and a before-and-after picture into `folder`."""
    Budget(minutes)  # refuse a bad budget before any work
    say("Drawing two synthetic sheets, on which only the ticks tell a railroad from a road.")
    taught = samples.topographic(seed=1, size=2560).only("railroad")
    unseen = samples.topographic(seed=2, size=1792).only("railroad")

    labels = lines.align(taught.sheet, taught.guide)
    right, down = labels.attrs["shift"]
    absent = labels.length[~labels["on_map"]].sum() / labels.length.sum()
    say(f"The modern layer was shifted by ({right:+.0f}, {down:+.0f}) px; {absent:.0%} of it is not on the map.")

    model = lines.train([(taught.sheet, labels)], minutes=minutes)
    model.save(folder / "railroads.safetensors")
    found = model.extract(unseen.sheet)
    write_features(found, folder / "railroads.gpkg")

    meters = abs(unseen.sheet.rio.resolution()[0])
    scores = metrics.line_scores(found, unseen.truth, buffer=_BUFFER_PIXELS * meters, spacing=50 * meters)
    say(f"On the second sheet, which the model has not seen, within {_BUFFER_PIXELS} px: {scores}")
    panels = {"Before: the scan": (unseen.sheet, {}), "After: its railroads": (unseen.sheet, {"extracted": found})}
    plots.side_by_side(panels).save(folder / "before-after.png")
    say(f"Wrote railroads.gpkg, railroads.safetensors and before-after.png to {folder}.")
