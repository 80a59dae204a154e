"""The fast preset's pass over a sheet: one network for rooms and marks, and a color table for materials."""

from functools import partial

import numpy as np
import pandas as pd
import shapely
import torch
import xarray as xr

from mapkit.buildings.colors import look_up
from mapkit.buildings.findings import Findings
from mapkit.buildings.labels import COLORS, MATERIALS
from mapkit.buildings.marks import block_marks, gathered_marks
from mapkit.buildings.targets import FIGURE, WALL_WIDTH
from mapkit.buildings.washes import washes
from mapkit.engine.extraction import Tiling, View, map_views
from mapkit.engine.polygons import Pieces, outline_block, whole_polygons
from mapkit.networks.plan_reader import PlanReader
from mapkit.training.devices import best_precision

_TILING = Tiling(size=896, halo=64, stride=16)
_SMALLEST_ROOM = 6  # square pixels, as the network sees them
_IN_A_TINT = 0.4  # a room with more of its surroundings tinted is a block of a key map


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
    (confidence, crossed, tinted), wash = floors.means[:, :3].T, floors.means[:, 3:]
    table = pd.DataFrame({"geometry": floors.polygons, "confidence": confidence, "crossed": crossed})
    table["material"] = np.array(COLORS)[look_up(network.get_buffer("colors").cpu().numpy(), wash)]
    room, compartment = shapely.STRtree(closed.polygons).query(shapely.point_on_surface(floors.polygons), "intersects")
    table["compartment"] = -1 - table.index
    table.loc[room, "compartment"] = compartment
    washed = table[table["material"].isin(MATERIALS) & (tinted < _IN_A_TINT)].reset_index(drop=True)
    return Findings(washed, gathered_marks(marks), FIGURE / zoom, WALL_WIDTH / zoom)


def _read_block(
    network: PlanReader, paper: np.ndarray, threshold: float, view: View
) -> tuple[Pieces, Pieces, np.ndarray]:
    image = torch.from_numpy(view.image).to(next(network.parameters()).device)
    with best_precision(image.device):
        reading = network(image[None])
    inside, wall, solid, crossed = reading.plans[0].sigmoid().cpu().numpy()
    # One gap in a wall would merge two rooms, so a doubtful wall counts for more than half.
    open_floor = inside * (1 - np.minimum(1.3 * wall, 1))
    rooms = outline_block(open_floor[None], threshold, view, [crossed, *washes(view.image, inside, paper)])
    compartments = outline_block((inside * (1 - np.minimum(1.3 * solid, 1)))[None], threshold, view)
    return rooms, compartments, block_marks(reading.marks[0].softmax(0)[1:].cpu().numpy(), inside, wall, view)
