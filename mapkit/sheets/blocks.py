"""The one tiler: cut a sheet into blocks with a halo, and map a function over them on dask."""

import itertools
import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import cv2
import dask
import dask.array as da
import numpy as np
import shapely
import xarray as xr
from tqdm.auto import tqdm

Result = TypeVar("Result")
Bounds = tuple[int, int, int, int]  # left, top, right, bottom

_REGION = 8192  # pixels


@dataclass(frozen=True)
class Block:
    """A `core` that the block answers for, and the larger `view` that it sees, both inside the sheet."""

    core: Bounds
    view: Bounds

    @property
    def origin(self) -> np.ndarray:
        """The (x, y) of the view's top-left corner."""
        return np.array(self.view[:2], float)

    def owns(self, points: np.ndarray) -> np.ndarray:
        """Tell which of the (N, 2) sheet points lie in the core. No point has two owners."""
        return np.all((points >= self.core[:2]) & (points < self.core[2:]), axis=1)


def cut_blocks(height: int, width: int, size: int, halo: int, touching: Any = None) -> list[Block]:
    """Cover a grid with cores of at most `size` pixels a side; keep those that touch the given geometries."""
    blocks = []
    for top, left in itertools.product(range(0, height, size), range(0, width, size)):
        right, bottom = min(left + size, width), min(top + size, height)
        view = (max(left - halo, 0), max(top - halo, 0), min(right + halo, width), min(bottom + halo, height))
        blocks.append(Block((left, top, right, bottom), view))
    if touching is None:
        return blocks
    cores = shapely.STRtree([shapely.box(*block.core) for block in blocks])
    _, hit = cores.query(np.atleast_1d(touching), predicate="intersects")
    return [blocks[index] for index in np.unique(hit)]


def map_blocks(
    function: Callable[[np.ndarray, Block], Result],
    sheet: xr.DataArray,
    blocks: Sequence[Block],
    progress: str | None = None,
) -> list[Result]:
    """Call `function(image, block)` with each block's view as (rows, columns, 3) uint8, and list the results in order.

    The work runs on the active `dask.distributed` client if there is one.
    """
    return [result for _, result in sorted(stream_blocks(function, sheet, blocks, progress), key=lambda pair: pair[0])]


def stream_blocks(
    function: Callable[[np.ndarray, Block], Result],
    sheet: xr.DataArray,
    blocks: Sequence[Block],
    progress: str | None = None,
    **scheduler_options: Any,
) -> Iterator[tuple[int, Result]]:
    """`map_blocks`, yielding each block's number and result, a region at a time. `progress` titles a bar."""
    tasks = _tasks(function, da.asarray(sheet.data), blocks)
    # Dask keeps chunks until their neighbors are done. On one machine, going region by region bounds that.
    regions = defaultdict(list)
    for number, block in enumerate(blocks):
        regions[None if has_scheduler() else (block.core[0] // _REGION, block.core[1] // _REGION)].append(number)
    keys, hidden = {task.key for task in tasks}, {} if progress else {"disable": True}
    with tqdm(total=len(tasks), desc=progress, unit="block", delay=1, leave=False, **hidden) as bar:
        # Passed to each call, not registered: that would be for all threads at once.
        counter = [(None, None, None, lambda key, *_: bar.update(key in keys), None)]
        for numbers in regions.values():
            options = scheduler_options if has_scheduler() else {"callbacks": counter, **scheduler_options}
            yield from zip(numbers, dask.compute(*(tasks[number] for number in numbers), **options), strict=True)


def has_scheduler() -> bool:
    """Tell whether the user has chosen where dask runs, as by starting a `dask.distributed` client."""
    return dask.config.get("scheduler", None) is not None


def read_overview(sheet: xr.DataArray, longest: int) -> tuple[np.ndarray, int]:
    """Shrink a sheet by a whole factor to at most `longest` pixels a side. Returns the picture and the factor."""
    _, height, width = sheet.shape
    factor = math.ceil(max(height, width) / longest)
    overview = np.empty((math.ceil(height / factor), math.ceil(width / factor), 3), np.uint8)

    def shrink(image: np.ndarray, _: Block) -> np.ndarray:
        rows, columns = (-side % factor for side in image.shape[:2])
        whole = cv2.copyMakeBorder(image, 0, rows, 0, columns, cv2.BORDER_REPLICATE)
        return cv2.resize(whole, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)

    blocks = cut_blocks(height, width, factor * math.ceil(1024 / factor), halo=0)
    for block, small in zip(blocks, map_blocks(shrink, sheet, blocks), strict=True):
        left, top = block.core[0] // factor, block.core[1] // factor
        overview[top : top + small.shape[0], left : left + small.shape[1]] = small
    return overview, factor


def _tasks(function: Callable[[np.ndarray, Block], Any], pixels: da.Array, blocks: Sequence[Block]) -> list[Any]:
    chunks = pixels.to_delayed()
    edges = [np.cumsum((0, *sizes)) for sizes in pixels.chunks[1:]]
    call, shared = dask.delayed(_call, pure=False), dask.delayed(function, pure=False, traverse=False)
    tasks = []
    for block in blocks:
        left, top, right, bottom = block.view
        rows, columns = _pieces(edges[0], top, bottom), _pieces(edges[1], left, right)
        # Slicing in a task of its own lets dask free a chunk while only its rim is still needed.
        parts = [[[_cut(band[row, column], ys, xs) for column, xs in columns] for row, ys in rows] for band in chunks]
        tasks.append(call(shared, parts, dask.delayed(block, pure=False, traverse=False)))
    return tasks


def _pieces(edges: np.ndarray, start: int, stop: int) -> list[tuple[int, slice]]:
    """List the chunks that `start:stop` crosses, each with the part of it that is wanted."""
    crossed = range(np.searchsorted(edges, start, "right") - 1, np.searchsorted(edges, stop))
    return [(index, slice(int(max(start - edges[index], 0)), int(stop - edges[index]))) for index in crossed]


@dask.delayed(pure=False)
def _cut(chunk: np.ndarray, rows: slice, columns: slice) -> np.ndarray:
    return np.ascontiguousarray(chunk[:, rows, columns])


def _call(function: Callable[[np.ndarray, Block], Result], parts: list, block: Block) -> Result:
    return function(cv2.merge(list(np.block(parts))), block)
