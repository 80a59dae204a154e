import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from mapkit.features.network import Network, group_linked

STEPS = st.sampled_from([(10, 0), (0, 10), (-10, 0), (0, -10)])
walks = st.lists(st.lists(STEPS, min_size=1, max_size=9), min_size=1, max_size=5).map(
    lambda all_steps: shapely.linestrings(
        np.vstack([np.cumsum([(10 * n, 0), *steps], axis=0) for n, steps in enumerate(all_steps)]),
        indices=np.repeat(range(len(all_steps)), [len(steps) + 1 for steps in all_steps]),
    )
)


def pieces(*lines, tolerance=1e-6):
    network = Network.from_lines(np.array([shapely.LineString(line) for line in lines]), tolerance)
    return group_linked(len(network.points), network.edges).max() + 1, len(network.chains())


def test_what_makes_a_junction():
    across = [(0, 0), (10, 0)]
    assert pieces(across, [(10, 0), (20, 5)]) == (1, 1)
    assert pieces(across, [(4, 0), (4, 9)]) == (1, 3)
    assert pieces(across, [(4, -5), (4, 9)]) == (2, 2)
    assert pieces([(0, 0), (4, 0), (10, 0)], [(4, -5), (4, 0), (4, 9)]) == (1, 4)
    assert pieces(across, [(4, 0.3), (4, 9)]) == (2, 2)
    assert pieces(across, [(4, 0.3), (4, 9)], [(7, -0.3), (7, -9)], tolerance=0.5) == (1, 5)


@given(walks)
def test_chains_use_each_edge_once_and_stop_only_at_junctions(lines):
    network = Network.from_lines(lines)
    chains = network.chains()
    drawn = chains.lines(network.points)
    assert sorted(chains.edges[chains.edges >= 0]) == list(range(len(network.edges)))
    assert shapely.length(drawn).sum() == pytest.approx(shapely.length(lines).sum())
    assert shapely.union_all(drawn).equals(shapely.union_all(lines))
    open_ends = chains.ends[chains.ends[:, 0] != chains.ends[:, 1]]
    assert (network.degrees[open_ends] != 2).all()


@given(walks, st.floats(0.5, 30))
def test_resampling_keeps_junctions_and_stays_on_the_lines(lines, spacing):
    network = Network.from_lines(lines)
    even = network.resampled(spacing)

    def junctions(graph):
        return sorted(
            (*point, degree) for point, degree in zip(graph.points, graph.degrees, strict=True) if degree != 2
        )

    assert junctions(even) == junctions(network)
    assert even.lengths.max() <= spacing + 1e-9
    assert shapely.distance(shapely.points(even.points[even.edges[:, 0]]), lines[even.source]).max() < 1e-9
