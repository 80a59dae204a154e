"""Store a small model of each kind and a label file of each widget, as this version writes them.

Run it when a format's version goes up. The samples of earlier versions stay, and the tests open them all.
"""

from pathlib import Path

import shapely

from mapkit import areas, buildings, lines, regions, samples, symbols, widgets
from mapkit.review import label_file
from mapkit.training import model_file

FOLDER = Path(__file__).parents[1] / "tests/formats"
TINY = {"widths": (4, 8, 8, 8), "depths": (1, 1, 1)}


def write_models(folder: Path) -> None:
    sample = samples.topographic(seed=1, size=1024)
    world = samples.countries()
    runs = {
        lines: ([(sample.sheet, sample.only("stream", "road").truth)], {"token_width": 8}),
        symbols: ([(sample.sheet, sample.symbols)], {}),
        areas: ([(sample.sheet, sample.areas)], {}),
        buildings: ([samples.sanborn().example], {"pretrained": False}),
        regions: (regions.render(world, world["name"][2], count=4), {}),
    }
    for kind, (examples, changes) in runs.items():
        model = kind.train(examples, kind.PRESETS["fast"].but(**TINY, **changes), steps=3)
        model.save(folder / f"{model.kind}.safetensors")


def write_labels(folder: Path) -> None:
    sample = samples.topographic(seed=1, size=1024)
    labeler = widgets.SeedLabeler(sample.sheet, ["Röhricht"], folder / "drawn.gpkg")
    for key, corners in (("b", [(100, 200), (130, 220)]), ("e", [(90, 90), (400, 90), (400, 400)])):
        labeler.press(key)
        for corner in corners:
            labeler.view.on_pointer("click", shapely.Point(corner))
        labeler.press("enter")
    inspector = widgets.LabelInspector(sample.sheet, sample.truth.head(3), folder / "reviewed.gpkg")
    for key in "ar":
        inspector.press(key)
    widgets.Georeferencer(sample.sheet, samples.control_points(sample.sheet), path=folder / "control.gpkg")


if __name__ == "__main__":
    for write, name in (
        (write_models, f"models-{model_file.FORMAT_VERSION}"),
        (write_labels, f"labels-{label_file.FORMAT_VERSION}"),
    ):
        if not (FOLDER / name).exists():
            write(FOLDER / name)
