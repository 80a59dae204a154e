"""Choose a move for every point of a network at once.

A move is a whole (x, y) offset, not a sideways one, so that a junction has a single move and a
bend keeps its shape. Along a chain the best moves come from Viterbi; chains agree on their
junctions by max-product belief propagation.
"""

import numba
import numpy as np

from mapkit.features.network import Chains

_SLIDE = 2  # pixels by which the move may change, each way, from one point to the next
_compile = numba.njit(cache=True, nogil=True, fastmath=True)


def straying(distance: np.ndarray) -> np.ndarray:
    """The cost of moving so many pixels from the guide. It flattens, so that clear evidence far off still wins."""
    return np.log1p((distance / 3) ** 2)


def best_moves(
    chains: Chains, gains: np.ndarray, across: np.ndarray, stiffness: float, tether: float, rounds: int
) -> np.ndarray:
    """Return (N, 2) moves that maximize the points' gains less the cost of bending and of straying.

    `gains` is (N, 2 R + 1): what a point earns at each offset in its direction `across`. With no
    `rounds` of belief propagation the chains are solved apart, which is quicker.
    """
    radius = gains.shape[1] // 2
    steps = np.arange(-radius, radius + 1)
    distance = np.hypot(*np.meshgrid(steps, steps))
    prior = np.where(distance <= radius, -tether * straying(distance), -1e3).astype(np.float32)
    slides = np.arange(_SLIDE + 1)
    bending = (stiffness * (slides + slides**2) / 2).astype(np.float32)
    _, junction = np.unique(chains.ends, return_inverse=True)
    terms = np.ascontiguousarray(gains, np.float32), np.ascontiguousarray(across, np.float32), prior, bending
    return _solve(chains.nodes, chains.starts, junction.reshape(-1, 2), terms, rounds) - radius


@_compile
def _solve(nodes: np.ndarray, starts: np.ndarray, junction: np.ndarray, terms: tuple, rounds: int) -> np.ndarray:
    gains, _, prior, bending = terms
    side, count = len(prior), len(junction)
    trail = np.empty((np.diff(starts).max(), side, side), np.float32)
    messages = np.zeros((count if rounds else 0, 2, side, side), np.float32)  # from each chain to its two ends
    beliefs = np.zeros((junction.max() + 1 if rounds else 0, side, side), np.float32)
    for sweep in range(rounds):
        for turn in range(count):
            chain = count - 1 - turn if sweep % 2 else turn
            for end in range(2):
                path = nodes[starts[chain] : starts[chain + 1]][:: 2 * end - 1]
                _run(path, beliefs[junction[chain, 1 - end]] - messages[chain, 1 - end], terms, trail)
                # Damping keeps the evidence in a loop of streets from being counted again and again.
                fresh = np.float32(0.85) * (trail[len(path) - 1] - trail[len(path) - 1].max())
                beliefs[junction[chain, end]] += fresh - messages[chain, end]
                messages[chain, end] = fresh

    moves = np.full((len(gains), 2), -1)
    for chain in np.argsort(-np.diff(starts), kind="mergesort"):  # long chains know best, so they choose first
        path = nodes[starts[chain] : starts[chain + 1]]
        opinions = np.zeros((2, side, side), np.float32)
        for end in range(2 if rounds else 0):
            x, y = moves[path[-end]]
            opinions[end] = beliefs[junction[chain, end]] - messages[chain, end] if x < 0 else _pin(x, y, side)
        _run(path, opinions[0], terms, trail)
        y, x = divmod((trail[len(path) - 1] + opinions[1]).argmax(), side)
        for step in range(len(path) - 1, -1, -1):
            if moves[path[step], 0] < 0:
                moves[path[step]] = x, y
            if step:
                x, y = _best_before(trail[step - 1], x, y, bending)
    return moves


@_compile
def _run(path: np.ndarray, first: np.ndarray, terms: tuple, trail: np.ndarray) -> None:
    """Fill ``trail[i]`` with the best total up to point i, for each of its moves."""
    gains, across, prior, bending = terms
    side, radius = len(prior), len(prior) // 2
    wide = np.full((side, side + 2 * _SLIDE), -1e9, np.float32)
    trail[0] = first
    for step in range(1, len(path)):
        before, here = trail[step - 1], trail[step]
        for y in range(side):
            row = wide[y, _SLIDE:]
            up, down = before[max(y - 1, 0)], before[min(y + 1, side - 1)]
            far_up, far_down = before[max(y - 2, 0)], before[min(y + 2, side - 1)]
            for x in range(side):
                row[x] = max(before[y, x], max(up[x], down[x]) - bending[1], max(far_up[x], far_down[x]) - bending[2])
        gain, (nx, ny) = gains[path[step]], across[path[step]]
        for y in range(side):
            row = wide[y]
            for x in range(side):
                slid = max(row[x + 2], max(row[x + 1], row[x + 3]) - bending[1], max(row[x], row[x + 4]) - bending[2])
                here[y, x] = slid + prior[y, x]
            if step < len(path) - 1:  # an end has no direction of its own
                start = np.float32(radius + 0.5 + (y - radius) * ny - radius * nx)
                for x in range(side):
                    sideways = min(max(start + np.float32(x) * nx, np.float32(0)), np.float32(side - 1))
                    here[y, x] += gain[np.uint32(sideways)]


@_compile
def _pin(x: int, y: int, side: int) -> np.ndarray:
    """A steep cone about a move that is already settled."""
    steps = np.arange(side)
    return (-50 * (np.abs(steps - y)[:, None] + np.abs(steps - x)[None, :])).astype(np.float32)


@_compile
def _best_before(totals: np.ndarray, x: int, y: int, bending: np.ndarray) -> tuple[int, int]:
    best, choice = -1e30, (x, y)
    for row in range(max(y - _SLIDE, 0), min(y + _SLIDE + 1, len(totals))):
        for column in range(max(x - _SLIDE, 0), min(x + _SLIDE + 1, len(totals))):
            total = totals[row, column] - bending[abs(row - y)] - bending[abs(column - x)]
            if total > best:
                best, choice = total, (column, row)
    return choice
