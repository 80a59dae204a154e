"""Leave out the polygons of a modern layer that an old sheet does not show."""

import logging
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import shapely
from affine import Affine
from rasterio.features import geometry_mask, rasterize

from mapkit.engine.examples import Example
from mapkit.sheets.blocks import read_overview

_log = logging.getLogger(__name__)
_OVERVIEW = 2000
_PLAIN = 12  # gray levels; a polygon whose mean color is this near the sheet's may be bare
_SHARE = 0.3  # of the contrast that its class usually has


def without_unprinted(examples: Sequence[Example]) -> list[Example]:
    """Drop each polygon that has its sheet's usual color, if the others of its class stand out clearly.

    A network would otherwise learn whatever happens to lie there. Complete labels are trusted.
    """
    contrasts = [_contrasts(example) for example in examples]
    table = pd.concat(
        pd.DataFrame({"contrast": own, "size": shapely.area(example.shapes)}, example.classes)
        for example, own in zip(examples, contrasts, strict=True)
    ).dropna()
    limits = {
        name: min(_PLAIN, _SHARE * np.quantile(own["contrast"], 0.75, weights=own["size"], method="inverted_cdf"))
        for name, own in table.groupby(level=0)
    }
    cleaned = []
    for example, own in zip(examples, contrasts, strict=True):
        bare = (own < [limits.get(name, 0) for name in example.classes]) & (not example.complete)
        if bare.any():
            _log.info("%d polygons are left out, since %s shows nothing there.", bare.sum(), example.frame.name)
        cleaned.append(replace(example, shapes=example.shapes[~bare], classes=example.classes[~bare]))
    return cleaned


def _contrasts(example: Example) -> np.ndarray:
    """How far each polygon's mean color is from that of the unlabeled ground. NaN if either is too small to tell."""
    count = len(example.shapes)
    if not count:
        return np.zeros(0)
    overview, factor = read_overview(example.sheet, _OVERVIEW)
    grid = overview.shape[:2], Affine.scale(factor)
    seen = ~geometry_mask([example.area], *grid)
    numbers = rasterize(
        zip(example.shapes, range(1, count + 1), strict=True), grid[0], transform=grid[1], dtype="int32"
    )
    means = pd.DataFrame(overview[seen]).groupby(numbers[seen]).mean().reindex(range(count + 1)).to_numpy()
    return np.abs(means[1:] - means[0]).max(axis=1)
