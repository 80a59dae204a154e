"""Choose a clean network from scored candidate edges. Lengths are the model's pixels, each `unit` of the sheet's."""

import numpy as np
import shapely

from mapkit.features.network import Network, group_linked
from mapkit.features.selection import clipped, line_parts
from mapkit.lines import routes
from mapkit.lines.candidates import Candidates
from mapkit.lines.stretches import supported_edges

_CONSIDERED = 0.5  # of the threshold; an edge this weak may still be carried by its neighbors
_ENDING, _ENDING_AT_JUNCTION = 15, 1
_BRIDGE_BUDGET = 100  # the sum over a bridge of length times -log(strength)
_RIM = 2  # an edge that stays this near the border is the neatline, or the scan's own edge
_SPUR = 14
_SURE_PIECE, _DOUBTFUL_PIECE = 24, 150  # the shortest lone piece that is kept
_TO_BORDER = 10  # the last node of a line stands up to one spacing short of its end


def trace(
    candidates: Candidates, threshold: float, area: shapely.Geometry, unit: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return LineStrings from junction to junction inside `area`, with their classes and confidences."""
    inside = shapely.contains_xy(area.buffer(-_RIM * unit), *candidates.points.T)[candidates.edges].any(axis=1)
    strength = candidates.strength[inside]
    every = Network(candidates.points, candidates.edges[inside], np.arange(len(strength)))
    considered = np.flatnonzero(strength >= _CONSIDERED * threshold)
    order = considered[np.argsort(every.lengths[considered] / strength[considered], kind="stable")]
    chosen = routes.thin(every, order, stretch=2.0, slack=12.0 * unit)

    thinned = every.subset(chosen)
    gains = (strength[chosen] - threshold) * thinned.lengths / unit
    evidence = thinned.at_points(gains / 2)
    chosen[thinned.source] = supported_edges(thinned, evidence, _ENDING, _ENDING_AT_JUNCTION)

    costs = every.lengths / unit * np.maximum(-np.log(strength), 0.05)
    chosen = routes.bridge(every, chosen, costs, _BRIDGE_BUDGET, stretch=3.0, slack=45.0 * unit)
    network = _reach_border(prune(every.subset(chosen), strength, unit), area, _TO_BORDER * unit)

    chains = network.chains()
    confidence = chains.total(strength[network.source] * network.lengths) / chains.total(network.lengths)
    classes = candidates.classes[every.edges[network.source[chains.first_edges], 0]]
    lines, chain = line_parts(clipped(chains.lines(network.points), area))
    return lines, classes[chain], confidence[chain]


def prune(network: Network, strength: np.ndarray, unit: float) -> Network:
    """Drop short spurs, then small pieces that join nothing. `strength` is that of each edge's source."""
    for _ in range(2):
        chains = network.chains()
        degrees = np.sort(network.degrees[chains.ends], axis=1)
        spur = (degrees[:, 0] == 1) & (degrees[:, 1] > 2) & (chains.total(network.lengths) < _SPUR * unit)
        network = network.subset(~spur[chains.of_edge])
    piece = group_linked(len(network.points), network.edges)[network.edges[:, 0]]
    length = np.bincount(piece, network.lengths)[piece]
    mean_strength = np.bincount(piece, network.lengths * strength[network.source])[piece] / np.maximum(length, 1e-9)
    return network.subset(length >= unit * np.interp(mean_strength, (0.5, 0.95), (_DOUBTFUL_PIECE, _SURE_PIECE)))


def _reach_border(network: Network, area: shapely.Geometry, reach: float) -> Network:
    """Carry on the loose ends that are about to leave the area, so that they meet the next sheet's."""
    edge, side = np.nonzero(network.degrees[network.edges] == 1)
    ends, before = network.edges[edge, side], network.edges[edge, 1 - side]
    heading = (network.points[ends] - network.points[before]) / np.maximum(network.lengths[edge, None], 1e-9)
    beyond = network.points[ends] + reach * heading
    leaves = ~shapely.contains_xy(area, *beyond.T)
    added = np.column_stack([ends[leaves], len(network.points) + np.arange(leaves.sum())])
    points, edges = np.vstack([network.points, beyond[leaves]]), np.vstack([network.edges, added])
    return Network(points, edges, np.r_[network.source, network.source[edge[leaves]]])
