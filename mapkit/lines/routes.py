"""Short searches through a graph of candidate edges, to thin it and to mend it."""

import heapq

import numba
import numpy as np

from mapkit.features.network import Network

Adjacency = tuple[np.ndarray, np.ndarray, np.ndarray]  # each node's first slot; each slot's neighbor and edge

_compile = numba.njit(cache=True, nogil=True)


def thin(network: Network, order: np.ndarray, stretch: float, slack: float) -> np.ndarray:
    """Take the edges in `order`, but skip one whose ends are already joined by a path nearly as short.

    A path is nearly as short if it measures at most ``stretch * length + slack``.
    """
    chosen = np.zeros(len(network.edges), bool)
    _thin(_adjacency(network), network.edges.astype(np.int64), network.lengths, order, chosen, stretch, slack)
    return chosen


def bridge(
    network: Network, chosen: np.ndarray, costs: np.ndarray, budget: float, stretch: float, slack: float
) -> np.ndarray:
    """Join each loose end of the chosen edges to the rest by the cheapest path, if that saves a long way around."""
    chosen, graph = chosen.copy(), _adjacency(network)
    for share in (0.25, 0.5, 1):  # sure bridges first: they make doubtful ones needless
        _bridge(graph, network.lengths, costs.astype(float), chosen, float(budget * share), stretch, slack)
    return chosen


def _adjacency(network: Network) -> Adjacency:
    half_edges = np.argsort(network.edges.ravel(), kind="stable")
    return (
        np.r_[0, np.cumsum(network.degrees)],
        network.edges.ravel()[half_edges ^ 1].astype(np.int64),
        half_edges // 2,
    )


@_compile
def _search(graph: Adjacency, costs: np.ndarray, chosen: np.ndarray, along: bool, start: int, limit: float) -> dict:
    """Dijkstra's search. Maps each node within `limit`, nearest first, to the node and edge that led there.

    It goes either `along` the chosen edges, or across the others until it meets a chosen one.
    """
    slots, neighbors, edges = graph
    reached = {}
    queue = [(0.0, start, start, -1)]
    while queue:
        distance, node, previous, edge = heapq.heappop(queue)
        if node not in reached:
            reached[node] = previous, edge
            if not along and node != start and _degree(graph, chosen, node):
                continue
            for slot in range(slots[node], slots[node + 1]):
                onward = distance + costs[edges[slot]]
                if chosen[edges[slot]] == along and onward <= limit and neighbors[slot] not in reached:
                    heapq.heappush(queue, (onward, neighbors[slot], node, edges[slot]))
    return reached


@_compile
def _degree(graph: Adjacency, chosen: np.ndarray, node: int) -> int:
    slots, _, edges = graph
    count = 0
    for slot in range(slots[node], slots[node + 1]):
        count += chosen[edges[slot]]
    return count


@_compile
def _thin(
    graph: Adjacency,
    ends: np.ndarray,
    lengths: np.ndarray,
    order: np.ndarray,
    chosen: np.ndarray,
    stretch: float,
    slack: float,
) -> None:
    for edge in order:
        chosen[edge] = ends[edge, 1] not in _search(
            graph, lengths, chosen, True, ends[edge, 0], stretch * lengths[edge] + slack
        )


@_compile
def _bridge(
    graph: Adjacency,
    lengths: np.ndarray,
    costs: np.ndarray,
    chosen: np.ndarray,
    budget: float,
    stretch: float,
    slack: float,
) -> None:
    for end in range(len(graph[0]) - 1):
        if _degree(graph, chosen, end) != 1:
            continue
        reached = _search(graph, costs, chosen, False, end, budget)
        for target in reached:
            if target == end or not _degree(graph, chosen, target):
                continue
            node, edge = reached[target]
            path, length = [edge], lengths[edge]
            while node != end:
                node, edge = reached[node]
                path.append(edge)
                length += lengths[edge]
            if target not in _search(graph, lengths, chosen, True, end, stretch * length + slack):
                for edge in path:
                    chosen[edge] = True
                break
