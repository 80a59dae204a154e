"""The whole job on synthetic sheets: align, train, extract, score."""

from collections.abc import Callable
from pathlib import Path

from mapkit import lines, metrics, plots, samples
from mapkit.features.io import write_features
from mapkit.training.loop import Budget

_CLASSES = ("railroad", "stream")
_BUFFER_PIXELS = 7


def run_demo(folder: Path, minutes: float, say: Callable[[str], None]) -> None:
    """Write a model, a GeoPackage and a before-and-after picture into `folder`."""
    Budget(minutes)  # refuse a bad budget before any work
    say("Drawing two synthetic sheets.")
    taught = samples.topographic(seed=1, size=2560).only(*_CLASSES)
    unseen = samples.topographic(seed=2, size=1792).only(*_CLASSES)

    labels = lines.align(taught.sheet, taught.guide)
    right, down = labels.attrs["shift"]
    absent = labels.length[~labels["on_map"]].sum() / labels.length.sum()
    say(f"The modern layer was shifted by ({right:+.0f}, {down:+.0f}) px; {absent:.0%} of it is not on the map.")

    model = lines.train([(taught.sheet, labels)], minutes=minutes)
    model.save(folder / "lines.safetensors")
    found = model.extract(unseen.sheet)
    write_features(found, folder / "lines.gpkg")

    meters = abs(unseen.sheet.rio.resolution()[0])
    say(f"On the second sheet, which the model has not seen (within {_BUFFER_PIXELS} px):")
    by_class = {name: found[found["label"] == name] for name in _CLASSES}
    for name, own in by_class.items():
        say(f"  {name:9}{metrics.line_scores(own, unseen.only(name).truth, _BUFFER_PIXELS * meters, 50 * meters)}")
    panels = {"Before: the scan": (unseen.sheet, {}), "After: the extracted network": (unseen.sheet, by_class)}
    plots.side_by_side(panels).save(folder / "before-after.png")
    say(f"Wrote lines.gpkg, lines.safetensors and before-after.png to {folder}.")
