"""From a pixel mask to lines, by thinning: the route that segmentation networks take."""

import numpy as np
import shapely
from skimage.morphology import remove_small_holes, skeletonize

from mapkit.features.network import Network
from mapkit.lines.tracing import prune


def skeleton_network(mask: np.ndarray) -> Network:
    """Thin a mask, and link each remaining pixel to its neighbors."""
    thin = np.pad(skeletonize(remove_small_holes(mask, max_size=32)), 1)
    row, column = np.nonzero(thin)
    number = np.full(thin.shape, -1)
    number[row, column] = np.arange(len(row))
    edges = []
    for down, right in ((0, 1), (1, 0), (1, 1), (1, -1)):
        linked = thin[row + down, column + right]
        if down and right:  # a corner that two straight steps already turn would make a triangle
            linked &= ~thin[row + down, column] & ~thin[row, column + right]
        edges.append(np.column_stack([number[row, column], number[row + down, column + right]])[linked])
    pairs = np.vstack(edges)
    return Network(np.column_stack([column, row]) - 0.5, pairs, np.arange(len(pairs)))


def skeleton_lines(mask: np.ndarray, scale: float = 1) -> np.ndarray:
    """Trace a mask whose cells are `scale` pixels wide, with the same pruning that the decoder's lines get."""
    thin = skeleton_network(mask)
    network = prune(Network(thin.points * scale, thin.edges, thin.source), np.full(len(thin.edges), 0.5), unit=1)
    return shapely.simplify(network.chains().lines(network.points), scale)
