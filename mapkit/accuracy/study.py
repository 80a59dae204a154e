"""Would more labels help? The sample-size study of Maxwell and others (2020), for any kind."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import pandas as pd
import shapely

from mapkit import charts
from mapkit.accuracy.scoring import by_sheet
from mapkit.engine.examples import prepare_examples
from mapkit.engine.model import Model
from mapkit.errors import ArgumentError


class Study(charts.Chart):
    """A chart of the kind's first score against the number of sheets. `table` has every score of every run."""

    def __init__(self, table: pd.DataFrame) -> None:
        super().__init__(charts.spread(table, "sheets", table.columns[2]).element)
        self.table = table


def sample_size_study(
    train: Callable[..., Model],
    examples: Sequence[tuple],
    validation: Sequence[tuple],
    sizes: Sequence[int] | None = None,
    repeats: int = 3,
    seed: int = 0,
    **options: Any,
) -> Study:
    """Train on random subsets of the examples, and score each model on the `validation` sheets.

    `train` is a kind's, such as ``mapkit.areas.train``, and gets the `options`; each run takes a
    minute unless they say otherwise. `sizes` are numbers of examples, by default 1, 2, 4 and so on
    up to all. As in the paper, a sheet's chance of being drawn goes with how much is labeled on it.
    """
    amounts = np.array([np.nansum(_amount(one.shapes)) for one in prepare_examples(examples, "")])
    sizes = sizes or sorted({min(2**power, len(amounts)) for power in range(len(amounts).bit_length() + 1)})
    if repeats < 1 or not all(1 <= size <= len(amounts) for size in sizes):
        raise ArgumentError(f"sizes must be from 1 to {len(amounts)}, the number of examples, and repeats at least 1.")
    if not {"minutes", "steps"} & set(options):
        options["minutes"] = 1
    rng, odds, rows = np.random.default_rng(seed), amounts + 1e-9, []
    for size in sizes:
        for repeat in range(repeats):
            chosen = rng.choice(len(amounts), size, replace=False, p=odds / odds.sum())
            model = train([examples[number] for number in chosen], seed=seed + repeat, **options)
            rows.append({"sheets": size, "repeat": repeat, **by_sheet(model, validation).mean()})
    return Study(pd.DataFrame(rows))


def _amount(shapes: np.ndarray) -> np.ndarray:
    return np.where(shapely.area(shapes) > 0, shapely.area(shapes), shapely.length(shapes))
