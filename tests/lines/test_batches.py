import numpy as np
import pytest
from affine import Affine

from mapkit.engine.examples import prepare_examples
from mapkit.engine.windows import Window
from mapkit.lines.batches import Batcher
from mapkit.networks.objective import COMPLETE, INCOMPLETE, UNKNOWN
from tests.helpers import blank_sheet, layer

WINDOW = Window(
    0, np.zeros((96, 96, 3), np.uint8), np.full((48, 48), INCOMPLETE, np.uint8), Affine.translation(-100, 0)
)


def batch_of(labels, classes, node_spacing=None):
    return Batcher(prepare_examples([(blank_sheet(), labels)], "line"), classes, node_spacing)([WINDOW])


def test_a_rejected_line_is_background_for_its_own_class_only():
    rows = [[(0, y), (400, y)] for y in (10, 30, 70)]
    labels = layer(*rows, label=["rail", "road", "rail"], review=[None, None, "rejected"])
    rail, road, canal = batch_of(labels, ["rail", "road", "canal"]).trust[0]
    assert (rail[35] == COMPLETE).all() and (rail[:30] == INCOMPLETE).all()
    assert (road == INCOMPLETE).all() and (canal == UNKNOWN).all()


def test_distances_are_measured_from_cell_centers():
    distances = batch_of(layer([(0, 21), (400, 21)]), ["line"]).distances(8)[0, 0, :, 5]
    assert distances == pytest.approx(np.minimum(np.abs(np.arange(1, 96, 2) - 21), 8), abs=1e-5)


def test_node_graphs_stay_inside_the_window_and_keep_the_junction():
    nodes = batch_of(layer([(0, 20), (400, 20)], [(150, 20), (150, 300)]), ["line"], node_spacing=20).nodes
    degrees = np.bincount(nodes.edges.ravel())
    assert nodes.points[degrees == 3].tolist() == [[50, 20]] and (degrees == 1).sum() == 3
    assert nodes.points.min() >= 0 and nodes.points.max() < 96
    lengths = np.linalg.norm(np.diff(nodes.points[nodes.edges], axis=1), axis=2)
    assert lengths.min() > 13 and lengths.max() <= 20
