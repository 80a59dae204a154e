"""A few drawn windows with known graphs. Needs nothing but the tensors layer."""

import numpy as np

from mapkit.networks.line_batch import Graphs, LineBatch
from mapkit.networks.objective import COMPLETE

# Each is a list of nodes, as shares of the window's side, and the edges between them.
GRAPHS = [
    ([(0.1, 0.2), (0.4, 0.3), (0.7, 0.5), (0.9, 0.85)], [(0, 1), (1, 2), (2, 3)]),
    ([(0.5, 0.5), (0.15, 0.2), (0.85, 0.25), (0.5, 0.9)], [(0, 1), (0, 2), (0, 3)]),
    ([(0.1, 0.3), (0.5, 0.35), (0.9, 0.3), (0.1, 0.6), (0.5, 0.65), (0.9, 0.6)], [(0, 1), (1, 2), (3, 4), (4, 5)]),
    ([], []),
]


def drawn_batch(side=64, copies=1):
    graphs = GRAPHS * copies
    images = np.full((len(graphs), side, side, 3), 235, np.uint8)
    points, layers, all_edges = [], [], []
    for window, (nodes, edges) in enumerate(graphs):
        places = side * np.array(nodes)
        for first, second in edges:
            x, y = np.linspace(places[first], places[second], 2 * side).astype(int).T
            images[window, y, x] = images[window, y + 1, x] = images[window, y, x + 1] = 20
        all_edges += [np.add(edge, len(points)) for edge in edges]
        points += list(places)
        layers += [window] * len(nodes)
    truth = Graphs(np.array(points), np.array(layers), np.array(all_edges))
    return LineBatch(images, np.full((len(graphs), 1, side // 2, side // 2), COMPLETE, np.uint8), truth, truth)
