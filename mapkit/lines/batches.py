"""Give training windows their true lines."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from scipy.spatial import KDTree

from mapkit.engine.examples import Example
from mapkit.engine.windows import Window
from mapkit.features.network import Network
from mapkit.features.selection import line_parts
from mapkit.networks.line_batch import INCOMPLETE, UNKNOWN, LineBatch

_SPACING = 3.0
_MARGIN = 12  # pixels of line kept beyond a window, for paths that leave it briefly
_TOUCHING = 1.5


@dataclass(frozen=True)
class _Truth:
    """One class of one example."""

    network: Network
    tree: KDTree

    @classmethod
    def of(cls, example: Example, name: str) -> "_Truth":
        lines, _ = line_parts(shapely.clip_by_rect(example.shapes[example.classes == name], *example.frame.box.bounds))
        network = Network.from_lines(lines, _TOUCHING).resampled(_SPACING)
        _, once = np.unique(np.sort(network.edges, axis=1), axis=0, return_index=True)
        network = network.subset(once)
        return cls(network, KDTree(network.points[network.edges[:, 0]]))

    def seen_in(self, window: Window) -> tuple[np.ndarray, np.ndarray]:
        size, move = len(window.image), window.transform
        radius = (size / np.sqrt(2) + _MARGIN) / np.sqrt(abs(move.determinant))
        near = np.array(self.tree.query_ball_point(~move @ (size / 2, size / 2), radius), int)
        used, edges = np.unique(self.network.edges[near], return_inverse=True)
        return np.column_stack(move @ tuple(self.network.points[used].T)), edges.reshape(-1, 2)


class Batcher:
    """Turns lists of windows into batches."""

    def __init__(self, examples: Sequence[Example], classes: Sequence[str]) -> None:
        self.truths = [[_Truth.of(example, name) for name in classes] for example in examples]
        # A sheet whose guide held other classes only says nothing about this one.
        self.silent = np.array([[len(example.classes) and name not in example.classes for name in classes] for example in examples], bool)

    def __call__(self, windows: Sequence[Window]) -> LineBatch:
        parts = [truth.seen_in(window) for window in windows for truth in self.truths[window.example]]
        counts = [len(points) for points, _ in parts]
        starts = np.cumsum([0, *counts])
        trust = np.stack([window.trust for window in windows])[:, None]
        silent = self.silent[[window.example for window in windows]][:, :, None, None]
        return LineBatch(
            images=np.stack([window.image for window in windows]),
            trust=np.where(silent & (trust == INCOMPLETE), np.uint8(UNKNOWN), trust),
            points=np.vstack([points for points, _ in parts]),
            layer=np.repeat(np.arange(len(parts)), counts),
            edges=np.vstack([edges + start for (_, edges), start in zip(parts, starts, strict=False)]),
        )
