import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist
from torch.nn import functional as F

from mapkit.networks.decoder import Neighborhoods, TokenAttention
from mapkit.networks.losses import incomplete_cross_entropy, normalized_cut
from mapkit.networks.peaks import find_peaks
from mapkit.networks.trunk import Trunk, folded


@given(st.floats(0, np.pi), st.floats(-1, 1))
def test_peaks_follow_a_ridge_evenly(angle, offset):
    y, x = 2 * np.mgrid[:40, :40] + 1.0 - 40
    across = np.array([np.cos(angle), np.sin(angle)])
    heat = np.exp(-0.5 * ((x * across[0] + y * across[1] - offset) / 2) ** 2).astype(np.float32)
    points = find_peaks(heat[None, None], floor=0.05, spacing=7).points[0] - 40
    inner = points[np.abs(points).max(axis=1) < 36]
    assert np.abs(inner @ across - offset).max() < 0.7
    assert pdist(points).min() > 5 and np.diff(np.sort(points @ [-across[1], across[0]])).max() < 18


def test_neighbors_stay_in_their_window_and_class():
    heat = np.zeros((2, 2, 20, 20), np.float32)
    heat[0, :, 10], heat[1, 0, 10, :8] = 1, 1
    peaks = find_peaks(heat, 0.5, 7)
    index, found = peaks.neighbors(8, reach=100)
    _, layer = peaks.flattened(2)
    assert (layer[index] == layer.reshape(2, -1, 1))[found].all()
    assert (found.sum(axis=2)[peaks.real] == np.bincount(layer[peaks.real.ravel()])[layer[peaks.real.ravel()]]).all()


def test_neighborhoods_that_hold_every_node_give_full_attention():
    torch.manual_seed(0)
    attention, nodes, edge = TokenAttention(16, 4), torch.randn(2, 5, 16), torch.randn(2, 1, 16)
    everyone = torch.arange(10).view(2, 1, 5).expand(2, 5, 5)
    around = Neighborhoods(F.pad(everyone, (0, 1)), F.pad(everyone >= 0, (0, 1)), torch.zeros(2, 5, 6, 32))
    full = attention(torch.cat([nodes, edge], 1), None)
    local = attention(torch.cat([nodes, edge.expand(2, 5, 16)], 1), around)
    torch.testing.assert_close(local, torch.cat([full[:, :5], full[:, 5:].expand(2, 5, 16)], 1))


def test_folding_batch_norms_changes_nothing():
    torch.manual_seed(0)
    trunk, images = Trunk((8, 8, 16, 16), (1, 1, 1)), torch.randint(256, (2, 32, 48, 3), dtype=torch.uint8)
    trunk(images)
    torch.testing.assert_close(folded(trunk)(images), trunk.eval()(images))


@pytest.mark.parametrize("share", [0.3, 1.0])
def test_the_incomplete_loss_is_cross_entropy_of_the_label(share):
    logits = torch.linspace(-6, 6, 9, dtype=torch.float64)
    target = torch.linspace(0, 1, 9, dtype=torch.float64).flip(0)
    wanted = F.binary_cross_entropy(share * logits.sigmoid(), target, reduction="none")
    torch.testing.assert_close(incomplete_cross_entropy(logits, target, logits.new_tensor(share)), wanted)


def test_the_cut_loss_is_least_along_a_color_edge():
    images = torch.zeros(1, 32, 32, 3, dtype=torch.uint8)
    images[:, :, 16:] = 255
    along = (torch.arange(16) >= 8).float().expand(1, 1, 16, 16)
    assert normalized_cut(along, images) < 1e-3
    assert normalized_cut(along.mT, images) > 0.9
    assert normalized_cut(torch.full_like(along, 0.3), images) == pytest.approx(1, abs=1e-3)
