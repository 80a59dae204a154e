"""Turn the network's chances of marks into a list of them, with how legible each is."""

from collections.abc import Sequence

import cv2
import numpy as np
import pandas as pd

from mapkit.buildings.findings import mark_table
from mapkit.buildings.targets import CELL_MIDDLES
from mapkit.engine.extraction import View
from mapkit.networks.plan_reader import MARK_CELL, MARKS, STORIES

_LEAST_PRESENCE = 0.25
_WORD_CELLS = 4
_CLEAR = (0.2, 0.5)  # shares of the usual contrast, from a smudge to a clear stroke
# Training shows rare marks often, so that they are learned at all.
_PRIORS = {"2.5": 0.5, "3": 0.5, "4": 0.2, "5": 0.1, "6": 0.1, "dwelling": 1.5, "flat": 0.5, "auto": 0.7}


def block_marks(chances: np.ndarray, inside: np.ndarray, wall: np.ndarray, view: View) -> np.ndarray:
    """Take each patch of marked cells for one mark, and name it by all of them. The last column is its contrast."""
    strokes = cv2.morphologyEx(np.ascontiguousarray(view.image[..., 1]), cv2.MORPH_BLACKHAT, np.ones((7, 7), np.uint8))
    inked = cv2.dilate(strokes * (wall < 0.2), np.ones((5, 5), np.uint8))[CELL_MIDDLES]
    indoors = cv2.dilate(inside, np.ones((5, 5), np.uint8))[CELL_MIDDLES] > 0.5  # it was never taught outdoors
    rows = []
    for first, own in ((0, chances[: len(STORIES)]), (len(STORIES), chances[len(STORIES) :])):
        presence = own.sum(axis=0) * indoors
        count, patch, stats, middles = cv2.connectedComponentsWithStats((presence > _LEAST_PRESENCE).view(np.uint8))
        marked = patch > 0
        votes = np.array([np.bincount(patch[marked], (one * presence)[marked], count) for one in own]).T[1:]
        strongest = np.zeros(count)
        np.maximum.at(strongest, patch[marked], presence[marked])
        centers = view.to_sheet((middles[1:] + 0.5) * MARK_CELL)
        sizes = (stats[1:, 2:4] + 1.5) * MARK_CELL / view.zoom
        votes = votes * [_PRIORS.get(name, 1) for name in MARKS[first : first + len(own)]]
        if first:  # words are longer than one letter, so a short mark is a letter or else illegible
            votes[:, -1] *= np.where(stats[1:, 2:4].max(axis=1) < _WORD_CELLS, 0.2, 1)
        sureness = votes.max(axis=1) / votes.sum(axis=1)
        ink = np.bincount(patch[marked], inked[marked], count)[1:] / stats[1:, cv2.CC_STAT_AREA]
        found = np.column_stack([centers, sizes, first + votes.argmax(axis=1), strongest[1:], sureness, ink])
        rows.append(found[view.block.owns(centers)])
    return np.vstack(rows)


def gathered_marks(blocks: Sequence[np.ndarray]) -> pd.DataFrame:
    """Put the blocks' marks in one table. The network names even a smudge, so one with no sharp stroke is doubted."""
    rows = np.vstack(blocks)
    marks, contrast = mark_table(rows[:, :-1], MARKS), pd.Series(rows[:, -1])
    return marks.assign(confidence=marks["confidence"] * np.interp(contrast / (contrast.median() or 1), _CLEAR, (0, 1)))
