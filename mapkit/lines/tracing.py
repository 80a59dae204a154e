"""Choose a clean network from scored candidate edges."""

import heapq

import numba
import numpy as np
import shapely

from mapkit.features.network import Network, group_linked
from mapkit.features.selection import line_parts
from mapkit.lines.candidates import Candidates

P = dict(spur=14, island=50, detour=2.0, slack=12, budget=60, edge=10, power=1.0, bdetour=4, bslack=60)


def trace(
    candidates: Candidates, threshold: float, area: shapely.Geometry, unit: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return LineStrings from junction to junction inside `area`, with their classes and confidences."""
    strength = candidates.strength
    every = Network(candidates.points, candidates.edges, np.arange(len(strength)))
    strong = np.flatnonzero(strength >= threshold)
    order = strong[np.argsort(every.lengths[strong] / strength[strong] ** P["power"], kind="stable")]
    graph = _adjacency(every)
    chosen = np.zeros(len(strength), bool)
    _add_unless_near(graph, every.edges, every.lengths, order, chosen, P["detour"], P["slack"] * unit)
    if P["budget"]:
        cost = every.lengths * np.maximum(-np.log(strength), 0.05)
        _bridge(graph, every.lengths, cost, chosen, P["budget"] * unit, P["bdetour"], P["bslack"] * unit)
    network = prune(every.subset(chosen), area, unit)
    chains = network.chains()
    confidence = chains.total(strength[network.source] * network.lengths) / chains.total(network.lengths)
    lines = chains.lines(network.points)
    lines = _reach_border(lines, network, chains, area, unit)
    lines, source = line_parts(shapely.intersection(lines, area))
    return lines, candidates.classes[chains.ends[source, 0]], confidence[source]


def _reach_border(lines, network, chains, area, unit):
    if not P["edge"]: return lines
    out = []
    for line, ends in zip(lines, chains.ends):
        xy = shapely.get_coordinates(line)
        for side, node in ((0, ends[0]), (-1, ends[1])):
            if network.degrees[node] == 1:
                d = xy[side] - xy[1 if side == 0 else -2]; far = xy[side] + d / np.hypot(*d) * P["edge"] * unit
                if not shapely.contains_xy(area, *far):
                    xy = np.vstack([far, xy] if side == 0 else [xy, far])
        out.append(shapely.LineString(xy))
    return np.array(out, object)


def prune(network: Network, area: shapely.Geometry, unit: float) -> Network:
    """Drop short spurs, then small pieces that join nothing."""
    for _ in range(2):
        chains = network.chains()
        degrees = np.sort(network.degrees[chains.ends], axis=1)
        spur = (degrees[:, 0] == 1) & (degrees[:, 1] > 2) & (chains.total(network.lengths) < P["spur"] * unit)
        network = network.subset(~spur[chains.of_edge])
    piece = group_linked(len(network.points), network.edges)[network.edges[:, 0]]
    return network.subset(np.bincount(piece, network.lengths)[piece] >= P["island"] * unit)


def _adjacency(network: Network) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    half = np.argsort(network.edges.ravel(), kind="stable")
    return np.r_[0, np.cumsum(network.degrees)], network.edges.ravel()[half ^ 1].astype(np.int64), half // 2


@numba.njit(cache=True, nogil=True)
def _search(graph, cost, usable, start, limit):
    """Dijkstra: reached nodes in order, as {node: (distance, previous node, edge)}."""
    offsets, neighbors, edges = graph
    reached = {start: (0.0, -1, -1)}
    reached.clear()
    queue = [(0.0, start, -1, -1)]
    while queue:
        distance, node, previous, edge = heapq.heappop(queue)
        if node in reached:
            continue
        reached[node] = (distance, previous, edge)
        for slot in range(offsets[node], offsets[node + 1]):
            onward = distance + cost[edges[slot]]
            if usable[edges[slot]] and onward <= limit and neighbors[slot] not in reached:
                heapq.heappush(queue, (onward, neighbors[slot], node, edges[slot]))
    return reached


@numba.njit(cache=True, nogil=True)
def _add_unless_near(graph, ends, lengths, order, chosen, detour, slack):
    for edge in order:
        chosen[edge] = ends[edge, 1] not in _search(graph, lengths, chosen, ends[edge, 0], detour * lengths[edge] + slack)


@numba.njit(cache=True, nogil=True)
def _bridge(graph, lengths, cost, chosen, budget, detour, slack):
    offsets, _, edges = graph
    everything = np.ones(len(cost), np.bool_)
    for share in (0.25, 0.5, 1.0):
      for end in range(len(offsets) - 1):
        if chosen[edges[offsets[end] : offsets[end + 1]]].sum() != 1:
            continue
        paths = _search(graph, cost, everything, end, budget * share)
        routes = _search(graph, lengths, chosen, end, 600.0)
        for target in paths:
            if target == end or not chosen[edges[offsets[target] : offsets[target + 1]]].any():
                continue
            path = []
            node, length, clear = target, 0.0, True
            while node != end:
                _, node, edge = paths[node]
                path.append(edge)
                length += lengths[edge]
                clear &= node == end or not chosen[edges[offsets[node] : offsets[node + 1]]].any()
            if clear and (target not in routes or routes[target][0] > detour * length + slack):
                for edge in path:
                    chosen[edge] = True
                break
