"""Decide which stretches of a network are real, from noisy evidence along it."""

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import breadth_first_order, maximum_flow

from mapkit.features.network import Network

_WHOLE = 20  # maximum_flow takes whole numbers


def supported_edges(network: Network, evidence: np.ndarray, ending: float, ending_at_junction: float) -> np.ndarray:
    """Keep the stretches whose points' `evidence` adds up to the most, less a cost for each end that this makes.

    A short lapse of evidence, as under lettering, costs less than two ends, and so is kept. The
    best choice is a minimum cut.
    """
    count, edges = len(network.points), network.edges
    source, sink, every = count, count + 1, np.arange(count)
    endings = np.where((network.degrees[edges] > 2).any(axis=1), ending_at_junction, ending)
    tails = np.r_[edges[:, 0], edges[:, 1], np.full(count, source), every]
    heads = np.r_[edges[:, 1], edges[:, 0], every, np.full(count, sink)]
    costs = np.r_[endings, endings, np.maximum(evidence, 0), np.maximum(-evidence, 0)]
    capacity = sparse.csr_array((np.rint(costs * _WHOLE).astype(np.int32), (tails, heads)), shape=(count + 2,) * 2)
    unused = (capacity - maximum_flow(capacity, source, sink).flow) > 0
    return np.all(np.isin(edges, breadth_first_order(unused, source, return_predecessors=False)), axis=1)
