"""What either form of ALG makes of a guide, and which stretches of it the sheet has."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from mapkit.features.network import Network

POINT_SPACING = 4  # pixels between the points of a guide's network
# The evidence that it takes to end a stretch. A line is more likely to stop at a junction than between two.
_BREAK, _BREAK_AT_JUNCTION = 11.0, 6.0
_WHOLE = 20  # maximum_flow takes whole numbers


@dataclass(frozen=True)
class Placement:
    """For each point of a guide's network: where it is printed, how wide, and the `evidence` (about -1 to 1) that it is."""

    points: np.ndarray
    width: np.ndarray
    evidence: np.ndarray


def printed_points(network: Network, evidence: np.ndarray) -> np.ndarray:
    """Split the points into printed and absent stretches by a minimum cut.

    A short lapse of evidence, as under lettering, costs less than two breaks, and so is kept.
    """
    count = len(network.points)
    source, sink, every = count, count + 1, np.arange(count)
    breaks = np.where((network.degrees[network.edges] > 2).any(axis=1), _BREAK_AT_JUNCTION, _BREAK)
    tails = np.r_[network.edges[:, 0], network.edges[:, 1], np.full(count, source), every]
    heads = np.r_[network.edges[:, 1], network.edges[:, 0], every, np.full(count, sink)]
    costs = np.r_[breaks, breaks, np.maximum(evidence, 0), np.maximum(-evidence, 0)]
    capacity = sparse.csr_array((np.rint(costs * _WHOLE).astype(np.int32), (tails, heads)), shape=(count + 2,) * 2)
    unused = (capacity - maximum_flow(capacity, source, sink).flow) > 0
    return np.isin(every, breadth_first_order(unused, source, return_predecessors=False))
