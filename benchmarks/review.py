"""One round of review on Dufour, with the truth standing in for the reviewer."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer

import mapkit
from benchmarks.dufour import Tile, load_tiles, score
from mapkit.review.reviewing import ACCEPTED, REJECTED, Review
from mapkit.review.worksheet import FEATURES
from mapkit.sheets.frame import Frame

BUFFER, SHARE = 7, 0.2


def review_first_fifth(model: mapkit.lines.LineModel, tiles: list[Tile], folder: Path) -> list[Review]:
    """Judge the first fifth of the tiles' joint queue: a line that is mostly wrong is rejected, any other accepted."""
    reviews, queues = [], []
    for number, tile in enumerate(tiles):
        reviews.append(Review(Frame.of(tile.sheet), model.extract(tile.sheet), folder / f"{tile.path.stem}.gpkg"))
        lines = reviews[-1].rows.geometry
        wrong = lines.difference(tile.truth.buffer(BUFFER).union_all()).length
        queues.append(reviews[-1].doubts.assign(tile=number, length=lines.length, wrong=wrong))
    queue = pd.concat(queues).sort_values("doubt", ascending=False)
    first = queue.head(round(SHARE * len(queue)))
    print(
        f"{len(tiles)} tiles: the first {len(first)} of {len(queue)} lines hold "
        f"{first['wrong'].sum() / queue['wrong'].sum():.0%} of the wrong length, "
        f"and {first['length'].sum() / queue['length'].sum():.0%} of all length"
    )
    verdicts = np.where(first["wrong"] > first["length"] / 2, REJECTED, ACCEPTED)
    for (number, verdict), rows in first.groupby(["tile", verdicts]):
        reviews[number].decide(rows.index, verdict)
    return reviews


def main(data: Path, model: Path, minutes: float = 2) -> None:
    tiles, first = load_tiles(data), mapkit.load_model(model)
    new, taught = ([tile for tile in tiles if tile.validates == side] for side in (True, False))

    def report(name: str, layers: list) -> None:
        kept = [layer[layer["review"].fillna("") != REJECTED] if "review" in layer else layer for layer in layers]
        print(f"{name}: {score(kept, [tile.truth for tile in new], BUFFER)}")

    with tempfile.TemporaryDirectory() as folder:
        on_new, on_taught = (
            [review.worksheet.saved(FEATURES) for review in review_first_fifth(first, some, Path(folder))]
            for some in (new, taught)
        )
    report("before", [first.extract(tile.sheet) for tile in new])
    report("decisions alone", on_new)
    for name, some, reviewed in (("the other thirty tiles", taught, on_taught), ("these tiles", new, on_new)):
        examples = [(tile.sheet, features) for tile, features in zip(some, reviewed, strict=True)]
        found = list(map(mapkit.lines.train(examples, start=first, minutes=minutes).extract, (t.sheet for t in new)))
        report(f"retrained on the review of {name}", found)
    report("and with decisions carried over", list(map(mapkit.carry_over, (t.sheet for t in new), found, on_new)))


if __name__ == "__main__":
    typer.run(main)
