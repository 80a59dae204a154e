import numpy as np
import pytest
import shapely
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.spatial import KDTree

from mapkit import metrics
from mapkit.lines.candidates import Candidates, merge_windows
from mapkit.lines.skeleton import skeleton_lines
from mapkit.lines.tracing import trace
from tests.helpers import layer

AREA = shapely.box(-100, -100, 1000, 1000)


def dots(start, stop):
    return np.linspace(start, stop, round(np.hypot(*np.subtract(stop, start)) / 10) + 1)


def candidates(points, strength=lambda middles: 0.95, reach=25):
    edges = KDTree(points).query_pairs(reach, output_type="ndarray")
    middles = points[edges].mean(axis=1)
    return Candidates(points, np.zeros(len(points), int), edges, np.ones(len(edges)) * strength(middles))


def traced(graph, area=AREA):
    return trace(graph, 0.5, area, unit=1)[0]


def test_redundant_edges_thin_to_one_junction():
    lines = traced(candidates(np.vstack([dots((0, 0), (400, 0)), dots((200, 10), (200, 200))])))
    assert shapely.length(lines).tolist() == pytest.approx([200] * 3)
    assert shapely.intersection_all(lines).equals(shapely.Point(200, 0))


@pytest.mark.parametrize(("gap", "pieces"), [(30, 1), (200, 2)])
def test_a_short_lapse_is_bridged_and_a_long_one_is_not(gap, pieces):
    graph = candidates(dots((0, 0), (600, 0)), lambda middles: np.where(abs(middles[:, 0] - 300) < gap / 2, 0.1, 0.95))
    assert len(traced(graph)) == pieces


@pytest.mark.parametrize(("strength", "kept"), [(0.98, 1), (0.6, 0)])
def test_a_small_lone_piece_must_be_sure(strength, kept):
    assert len(traced(candidates(dots((0, 0), (40, 0)), lambda middles: strength))) == kept


def test_a_ring_stays_closed():
    angles = np.linspace(0, 2 * np.pi, 40, endpoint=False)
    (ring,) = traced(candidates(60 * np.column_stack([np.cos(angles), np.sin(angles)])))
    assert ring.is_ring and ring.length == pytest.approx(120 * np.pi, rel=0.01)


def test_lines_reach_the_border_and_stop_there():
    (line,) = traced(candidates(dots((6, 50), (396, 50))), shapely.box(0, 0, 300, 100))
    assert line.bounds == (0, 50, 300, 50)


@given(st.integers(0, 1000))
@example(300)  # one window skips a node of the next
def test_overlapping_windows_merge_into_one_line(seed):
    rng, windows = np.random.default_rng(seed), []
    for left in range(0, 640, 128):
        x = np.linspace(left, left + 256, rng.integers(12, 16))
        points = np.column_stack([x, 0 * x]) + rng.normal(0, 0.7, (len(x), 2))
        steps = np.column_stack([np.arange(len(x) - 1), np.arange(1, len(x))])
        windows.append(Candidates(points, np.zeros(len(x), int), steps, np.full(len(steps), 0.9)))
    merged = merge_windows(windows, rng.random(sum(len(window.points) for window in windows)), radius=12)
    (line,) = traced(merged)
    assert line.length == pytest.approx(768, abs=30)


def test_the_skeleton_of_a_thick_fork():
    fork = layer([(10, 10), (100, 100)], [(100, 100), (190, 60)], [(100, 100), (90, 190)])
    y, x = np.mgrid[:200, :200] + 0.5
    lines = skeleton_lines(shapely.contains_xy(fork.buffer(4).union_all(), x, y))
    assert len(lines) == 3
    assert metrics.apls(layer(*lines), fork, snap=4) > 0.95


def test_the_neatline_is_not_traced():
    assert not len(traced(candidates(dots((1, 0), (1, 300))), shapely.box(0, 0, 300, 300)))
