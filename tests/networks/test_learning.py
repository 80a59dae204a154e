"""Each network, through the shared loop, on the CPU and on a GPU where there is one."""

import itertools
from dataclasses import replace

import numpy as np
import pytest
import torch

from mapkit.networks.deeplab import DeepLab, DeepLabObjective, DeepLabSettings
from mapkit.networks.one_stage import OneStageLDTR, OneStageSettings
from mapkit.networks.one_stage_loss import OneStageObjective
from mapkit.networks.two_stage import TwoStageLDTR, TwoStageSettings
from mapkit.networks.two_stage_loss import TwoStageObjective
from mapkit.training.loop import Budget, fit, reproducible
from mapkit.training.optimization import Optimization
from tests.devices import on_each_device
from tests.networks.windows import drawn_batch

SMALL = OneStageSettings("test_resnet", pretrained=False, width=32, hidden=64, heads=4, layers=2, tokens=12, hops=2)


def trained(make, steps, device, rate=3e-3):
    with reproducible(0, exact=device != "cpu"):
        objective = make()
        fit(
            objective,
            itertools.repeat(drawn_batch()),
            [],
            Budget(steps=steps),
            Optimization(rate, 0),
            torch.device(device),
        )
    return objective


@on_each_device
def test_the_published_ldtr_fits_a_few_graphs_exactly(device):
    batch = drawn_batch()
    objective = trained(lambda: OneStageObjective(OneStageLDTR(SMALL, 1), warm=False), 500, device)
    with torch.no_grad():
        tokens = objective.network(objective.tensor(batch.images))
        _, probability, pairs, strength = (part.cpu().numpy() for part in objective.network.graph(tokens, 0.5))
        hops = objective.network.decoder.hop_logits(tokens.nodes, objective.tensor(pairs)).cpu().numpy()
    points = 64 * tokens.points.flatten(0, 1).cpu().numpy()
    node = batch.nodes.match(points, np.arange(len(points)) // SMALL.tokens, within=1.5)

    assert sorted(node[probability > 0.5]) == list(range(len(batch.nodes.points)))
    assert sorted(map(sorted, node[pairs[strength > 0.5]].tolist())) == batch.nodes.edges.tolist()
    apart = {tuple(sorted(pair)) for pair in node[pairs[hops < 0]].tolist()}
    assert apart == {(0, 3), *itertools.product((8, 9, 10), (11, 12, 13))}  # three hops, and separate lines


def test_without_hops_the_hop_head_gets_no_gradient():
    objective = OneStageObjective(OneStageLDTR(replace(SMALL, hops=0), 1), warm=False)
    objective(drawn_batch(), 0.5).backward()
    untouched = {name.split(".")[2] for name, weights in objective.named_parameters() if weights.grad is None}
    assert untouched == {"hop_head"}


def test_the_published_sizes():
    network = OneStageLDTR(OneStageSettings(), 1).eval()
    seen = []
    network.encoder[0].register_forward_hook(lambda _, inputs, memory: seen.append(memory.shapes.tolist()))
    with torch.no_grad():
        assert network(torch.zeros(1, 128, 128, 3, dtype=torch.uint8)).points.shape == (1, 60, 2)
    assert seen == [[[128 // stride] * 2 for stride in (4, 8, 16, 32)]]
    assert (len(network.encoder), len(network.decoder.layers), network.to_tokens[-1][0].in_channels) == (3, 3, 2048)


@on_each_device
def test_the_fast_ldtr_learns_and_repeats_itself(device):
    first, again = (
        trained(lambda: TwoStageObjective(TwoStageLDTR(TwoStageSettings(), 1), warm=True), 40, device) for _ in range(2)
    )
    assert all(map(torch.equal, first.parameters(), again.parameters()))
    with torch.no_grad():
        heat = first.network(first.tensor(drawn_batch().images)).heat().cpu().numpy()
    distances = drawn_batch().distances(8)
    assert heat[distances < 1].mean() > 5 * heat[distances == 8].mean()


def test_deeplab_learns_with_the_cut_loss():
    pytest.importorskip("segmentation_models_pytorch")
    settings = DeepLabSettings("resnet10t", pretrained=False, channels=32, cut_weight=0.1)
    objective = trained(lambda: DeepLabObjective(DeepLab(settings, 1), warm=False), 120, "cpu", rate=1e-2)
    with torch.no_grad():
        found = objective.network(torch.from_numpy(drawn_batch().images)).numpy() > 0
    wanted = drawn_batch().distances(8) <= 3.5
    assert (found & wanted).sum() / (found | wanted).sum() > 0.7
