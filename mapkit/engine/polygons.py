"""The one way from a map of probabilities to polygons, block by block and whole across the blocks' edges."""

from collections.abc import Sequence
from dataclasses import dataclass

import contourpy
import cv2
import numpy as np
import shapely

from mapkit.engine.extraction import View
from mapkit.features.network import group_linked
from mapkit.features.selection import clipped, polygon_parts

_DETAIL = 0.06  # cells


@dataclass(frozen=True)
class Pieces:
    """`polygons` in the sheet's pixels, their `classes`, and (N, K) `means` over each: of its probability first."""

    polygons: np.ndarray
    classes: np.ndarray
    means: np.ndarray

    @classmethod
    def stack(cls, parts: Sequence["Pieces"]) -> "Pieces":
        """Put several together."""
        return cls(*(np.concatenate(field) for field in zip(*(vars(part).values() for part in parts), strict=True)))

    def with_shapes(self, shapes: np.ndarray) -> "Pieces":
        """Give each piece another shape, which may fall into several polygons or none."""
        polygons, source = polygon_parts(shapes)
        return Pieces(polygons, self.classes[source], self.means[source])


def outline_block(probability: np.ndarray, threshold: float, view: View, others: Sequence[np.ndarray] = ()) -> Pieces:
    """Trace where each of a view's (classes, rows, columns) maps crosses the threshold, and keep the block's core.

    The `others` are further maps on the same grid, whose means are wanted.
    """
    cell = view.image.shape[0] / probability.shape[1]
    parts = []
    for number, own in enumerate(probability):
        polygons, means = np.empty(0, object), np.empty((0, 1 + len(others)))
        if (marked := own > threshold).any():
            polygons = _contours(own, threshold)
            _, patch = cv2.connectedComponents(marked.view(np.uint8), connectivity=4)
            members = patch[marked]
            sums = np.array([np.bincount(members, values[marked]) for values in (marked, own, *others)]).T
            means = (sums[:, 1:] / np.maximum(sums[:, :1], 1))[_patch_of(polygons, patch)]
        parts.append(Pieces(polygons, np.full(len(polygons), number), means))
    pieces = Pieces.stack(parts)
    # Contours have a vertex in every cell, and all blocks' are held at once.
    pieces = pieces.with_shapes(shapely.simplify(pieces.polygons, _DETAIL, preserve_topology=False))
    on_sheet = shapely.transform(pieces.polygons, lambda points: view.to_sheet(points * cell))
    return pieces.with_shapes(clipped(on_sheet, shapely.box(*view.block.core)))


def whole_polygons(blocks: Sequence[Pieces], area: shapely.Geometry, min_size: float, tolerance: float) -> Pieces:
    """Weld the blocks' pieces, cut them to an area, drop polygons and holes under `min_size`, and simplify."""
    pieces = Pieces.stack(blocks)
    block = np.repeat(np.arange(len(blocks)), [len(one.polygons) for one in blocks])
    first, second = shapely.STRtree(pieces.polygons).query(pieces.polygons)
    pairs = np.column_stack([first, second])[
        (block[first] < block[second]) & (pieces.classes[first] == pieces.classes[second])
    ]
    group = group_linked(len(block), pairs[shapely.intersects(*pieces.polygons[pairs.T])])
    _, leaders, sizes = np.unique(group, return_index=True, return_counts=True)
    welded = pieces.polygons[leaders]
    for number in np.flatnonzero(sizes > 1):
        welded[number] = shapely.union_all(pieces.polygons[group == number])
    weights = shapely.area(pieces.polygons)
    means = np.array([np.bincount(group, weights * values) for values in pieces.means.T]) / np.bincount(group, weights)
    whole = Pieces(welded, pieces.classes[leaders], means.T).with_shapes(welded)
    tidy = shapely.simplify(without_small_holes(whole.polygons, min_size), tolerance, preserve_topology=False)
    whole = whole.with_shapes(clipped(tidy, area))
    return whole.with_shapes(np.where(shapely.area(whole.polygons) >= min_size, whole.polygons, shapely.Polygon()))


def without_small_holes(polygons: np.ndarray, min_size: float) -> np.ndarray:
    """Fill the Polygons' holes that are smaller than `min_size`."""
    if not len(polygons):
        return polygons
    rings, owner = shapely.get_rings(polygons, return_index=True)
    keep = (np.diff(owner, prepend=-1) != 0) | (shapely.area(shapely.polygons(rings)) >= min_size)
    return shapely.polygons(rings[keep], indices=owner[keep])


def _patch_of(polygons: np.ndarray, patch: np.ndarray) -> np.ndarray:
    """Find each polygon's patch of cells. One of the four cells about a point inside it is among them."""
    corner = np.floor(shapely.get_coordinates(shapely.point_on_surface(polygons)) - 0.5).astype(int)
    around = (corner[:, None] + [(0, 0), (0, 1), (1, 0), (1, 1)]).clip(0, np.subtract(patch.shape[::-1], 1))
    return patch[around[..., 1], around[..., 0]].max(axis=1, initial=0)


def _contours(values: np.ndarray, level: float) -> np.ndarray:
    """Polygons in cell units. The rim is repeated, so that they reach the sheet's edge."""
    padded = np.pad(values, 1, "edge")
    x, y = (np.arange(side) - 0.5 for side in padded.shape[::-1])
    tracer = contourpy.contour_generator(x, y, padded, fill_type=contourpy.FillType.ChunkCombinedOffsetOffset)
    (points,), (rings,), (outers,) = tracer.filled(level, 2)  # type: ignore[misc]
    return polygon_parts(shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, (rings, outers)))[0]
