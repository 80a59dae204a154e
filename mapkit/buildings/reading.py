"""The fast preset's pass over a sheet: one network for rooms and marks, and a color table for materials."""

from functools import partial

import cv2
import numpy as np
import pandas as pd
import shapely
import torch
import xarray as xr

from mapkit.buildings.colors import WHITE, look_up
from mapkit.buildings.findings import Findings, mark_table
from mapkit.buildings.labels import COLORS, MATERIALS
from mapkit.buildings.targets import FIGURE, WALL_WIDTH
from mapkit.engine.extraction import Tiling, View, map_views
from mapkit.engine.polygons import Pieces, outline_block, whole_polygons
from mapkit.networks.plan_reader import MARK_CELL, MARKS, STORIES, PlanReader
from mapkit.training.devices import best_precision

_TILING = Tiling(size=896, halo=64, stride=16)
_SMALLEST_ROOM = 6  # square pixels, as the network sees them
_PAPER_CELL, _PAPER_REACH = 8, 24  # pixels
_LEAST_PRESENCE = 0.25
_WORD_CELLS = 4
# Training shows rare marks often, so that they are learned at all.
_PRIORS = {"2.5": 0.5, "3": 0.5, "4": 0.2, "5": 0.1, "6": 0.1, "dwelling": 1.5, "flat": 0.5, "auto": 0.7}


def read_sheet(
    network: PlanReader, sheet: xr.DataArray, area: shapely.Geometry, zoom: float, paper: np.ndarray, threshold: float
) -> Findings:
    """Read the blocks that touch an area, at a zoom that suits the network."""
    rooms, compartments, marks = zip(
        *map_views(partial(_read_block, network, paper, threshold), sheet, area, zoom, _TILING), strict=True
    )
    floors, closed = (
        whole_polygons(part, area, _SMALLEST_ROOM / zoom**2, 0.2 / zoom) for part in (rooms, compartments)
    )
    confidence, crossed, wash = floors.means[:, 0], floors.means[:, 1], floors.means[:, 2:]
    table = pd.DataFrame({"geometry": floors.polygons, "confidence": confidence, "crossed": crossed})
    table["material"] = np.array(COLORS)[look_up(network.get_buffer("colors").cpu().numpy(), wash)]
    room, compartment = shapely.STRtree(closed.polygons).query(shapely.point_on_surface(floors.polygons), "intersects")
    table["compartment"] = -1 - table.index
    table.loc[room, "compartment"] = compartment
    washed = table[table["material"].isin(MATERIALS)].reset_index(drop=True)
    return Findings(washed, mark_table(list(marks), MARKS), FIGURE / zoom, WALL_WIDTH / zoom)


def _read_block(
    network: PlanReader, paper: np.ndarray, threshold: float, view: View
) -> tuple[Pieces, Pieces, np.ndarray]:
    image = torch.from_numpy(view.image).to(next(network.parameters()).device)
    with best_precision(image.device):
        reading = network(image[None])
    inside, wall, solid, crossed = reading.plans[0].sigmoid().cpu().numpy()
    # One gap in a wall would merge two rooms, so a doubtful wall counts for more than half.
    open_floor = inside * (1 - np.minimum(1.3 * wall, 1))
    rooms = outline_block(open_floor[None], threshold, view, [crossed, *cv2.split(_wash(view.image, inside, paper))])
    compartments = outline_block((inside * (1 - np.minimum(1.3 * solid, 1)))[None], threshold, view)
    return rooms, compartments, _marks(reading.marks[0].softmax(0)[1:].cpu().numpy(), view)


def _wash(image: np.ndarray, inside: np.ndarray, paper: np.ndarray) -> np.ndarray:
    """Give each pixel's color without its lettering, against the paper nearby. That browns more than a wash tints."""
    plain = cv2.morphologyEx(image, cv2.MORPH_CLOSE, np.ones((5, 5), np.uint8))
    colors, built = plain[::_PAPER_CELL, ::_PAPER_CELL].astype(np.float32), inside[::_PAPER_CELL, ::_PAPER_CELL]
    shares = colors / np.float32(paper)
    bare = ((built < 0.1) & (shares.min(axis=2) > 0.65) & (shares[..., 0] > shares[..., 2] - 0.03)).astype(np.float32)
    total, weight = (
        cv2.GaussianBlur(values, (0, 0), _PAPER_REACH / _PAPER_CELL) for values in (colors * bare[..., None], bare)
    )
    nearby = (total + 0.01 * np.float32(paper)) / (weight[..., None] + 0.01)
    return cv2.divide(plain, cv2.resize(np.rint(nearby).astype(np.uint8), image.shape[1::-1]), scale=WHITE)


def _marks(chances: np.ndarray, view: View) -> np.ndarray:
    """Take each patch of marked cells for one mark, and name it by all of them."""
    rows = []
    for first, own in ((0, chances[: len(STORIES)]), (len(STORIES), chances[len(STORIES) :])):
        presence = own.sum(axis=0)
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
        found = np.column_stack([centers, sizes, first + votes.argmax(axis=1), strongest[1:], sureness])
        rows.append(found[view.block.owns(centers)])
    return np.vstack(rows)
