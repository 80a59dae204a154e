"""Give training windows their true lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from scipy.spatial import KDTree

from mapkit.engine.examples import Example
from mapkit.engine.windows import Window
from mapkit.features.network import Network
from mapkit.features.selection import line_parts
from mapkit.networks.line_batch import Graphs, LineBatch
from mapkit.networks.objective import COMPLETE, INCOMPLETE, UNKNOWN

_SPACING = 3.0
_MARGIN = 12  # pixels of line kept beyond a window, for paths that leave it briefly
_REJECTED_CELLS = 6  # the width of sure background along a rejected line
_TOUCHING = 1.5  # labels drawn by hand do not meet exactly


@dataclass(frozen=True)
class _Lines:
    """Lines of one example, indexed so that a window's are found quickly."""

    network: Network
    tree: KDTree

    @classmethod
    def of(cls, shapes: np.ndarray, example: Example) -> "_Lines":
        shapes = shapely.clip_by_rect(shapes, *example.frame.box.bounds)
        network = Network.from_lines(line_parts(shapes)[0], _TOUCHING).resampled(_SPACING).without_repeats()
        return cls(network, KDTree(network.points[network.edges[:, 0]]))

    def seen_in(self, window: Window) -> Network:
        size, move = len(window.image), window.transform
        radius = (size / np.sqrt(2) + _MARGIN) / np.sqrt(abs(move.determinant))
        near = np.array(self.tree.query_ball_point(~move @ (size / 2, size / 2), radius), int)
        used, edges = np.unique(self.network.edges[near], return_inverse=True)
        x, y = self.network.points[used].T
        return Network(np.column_stack(move @ (x, y)), edges.reshape(-1, 2), np.zeros(len(near), int))


class Batcher:
    """Turns lists of windows into batches. With a `node_spacing`, they also hold graphs for node tokens."""

    def __init__(self, examples: Sequence[Example], classes: Sequence[str], node_spacing: float | None) -> None:
        self.node_spacing, self.classes = node_spacing, classes
        self.truths = [[_Lines.of(one.shapes[one.classes == name], one) for name in classes] for one in examples]
        self.rejected = [[_Lines.of(one.rejected_as(name, classes), one) for name in classes] for one in examples]

    def __call__(self, windows: Sequence[Window]) -> LineBatch:
        seen = [(truth.seen_in(window), window) for window in windows for truth in self.truths[window.example]]
        return LineBatch(
            images=np.stack([window.image for window in windows]),
            trust=np.array(
                [[self._trust(window, number) for number in range(len(self.classes))] for window in windows]
            ),
            lines=_stacked([network for network, _ in seen]),
            nodes=_stacked([_sparse(*pair, self.node_spacing) for pair in seen]) if self.node_spacing else None,
        )

    def _trust(self, window: Window, number: int) -> np.ndarray:
        """What the lack of a label of one class means, at each cell of a window."""
        trust, rejected = window.trust.copy(), self.rejected[window.example][number]
        if not len(self.truths[window.example][number].network.edges):
            trust[trust == INCOMPLETE] = UNKNOWN  # a guide to other classes says nothing about this one
        if len(rejected.network.edges):
            wrong = rejected.seen_in(window)
            cv2.polylines(
                trust, list((wrong.points[wrong.edges] // 2).astype(np.int32)), False, COMPLETE, _REJECTED_CELLS
            )
            trust[window.trust == UNKNOWN] = UNKNOWN
        return trust


def _sparse(network: Network, window: Window, spacing: float) -> Network:
    """Keep what the window shows, with nodes at its ends and junctions and evenly between them."""
    cells = np.floor(network.points / 2).astype(int)
    shown = ((cells >= 0) & (cells < len(window.trust))).all(axis=1)
    shown[shown] = window.trust[cells[shown, 1], cells[shown, 0]] != UNKNOWN
    inside = network.subset(shown[network.edges].all(axis=1))
    return inside.resampled(spacing).without_repeats()


def _stacked(networks: list[Network]) -> Graphs:
    counts = [len(network.points) for network in networks]
    starts = np.cumsum([0, *counts])
    return Graphs(
        points=np.vstack([network.points for network in networks]),
        layer=np.repeat(np.arange(len(networks)), counts),
        edges=np.vstack([network.edges + start for network, start in zip(networks, starts, strict=False)]),
    )
