"""From a block of a sheet to candidate edges, for each architecture."""

import itertools
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn

from mapkit.engine.extraction import View
from mapkit.lines.candidates import Candidates, merge_windows
from mapkit.networks.deeplab import DeepLab
from mapkit.networks.one_stage import OneStageLDTR
from mapkit.networks.one_stage_loss import NODE_FLOOR
from mapkit.networks.peaks import HEAT_STRIDE
from mapkit.networks.two_stage import TwoStageLDTR
from mapkit.training.devices import best_precision

_HOPELESS = 0.02  # edges less likely than this are dropped at once
_WINDOWS_AT_ONCE = 4


def predict_two_stage(network: TwoStageLDTR, window: int, threshold: float, view: View) -> Candidates:
    """One pass over the whole block: the network is convolutional, and its decoder local."""
    with best_precision(_device(network)):
        dense = network(torch.from_numpy(view.image)[None].to(_device(network)))
    heat = dense.heat()
    graph = network.connect(dense, heat, network.propose(heat))
    real, strength = graph.peaks.real[0], graph.edge_probabilities()
    likely = strength > _HOPELESS
    return Candidates(
        graph.points[0].cpu().numpy()[real], graph.peaks.classes[0][real], graph.pairs[likely], strength[likely]
    )


def predict_one_stage(network: OneStageLDTR, window: int, threshold: float, view: View) -> Candidates:
    """A graph for each window, merged into one."""
    graphs, centrality = [], []
    for corners, images in _windows(view.image, window, network):
        with best_precision(images.device):
            tokens = network(images)
        classes, probability, pairs, strength = (part.cpu().numpy() for part in network.graph(tokens, NODE_FLOOR))
        places = tokens.points.cpu().numpy()
        points = (places * window + corners[:, None]).reshape(-1, 2)
        graphs.append(Candidates(points, classes, pairs[strength > _HOPELESS], strength[strength > _HOPELESS]))
        centrality.append(probability * (0.51 - np.abs(places - 0.5).max(axis=2).ravel()))
    return merge_windows(graphs, np.concatenate(centrality), 0.6 * network.settings.node_spacing)


def predict_deeplab(network: DeepLab, window: int, threshold: float, view: View) -> Candidates:
    """The skeleton of the windows' blended probabilities."""
    from mapkit.lines.skeleton import skeleton_network  # scikit-image is slow to import

    side = window // HEAT_STRIDE
    taper = np.outer(*[np.hanning(side + 2)[1:-1]] * 2)
    shape = np.maximum(view.image.shape[:2], window) // HEAT_STRIDE
    sums, weights = np.zeros((network.classes, *shape)), np.zeros(shape)
    for corners, images in _windows(view.image, window, network):
        with best_precision(images.device):
            batch = network(images).sigmoid().cpu().numpy()
        for (left, top), probability in zip(corners // HEAT_STRIDE, batch, strict=True):
            sums[:, top : top + side, left : left + side] += taper * probability
            weights[top : top + side, left : left + side] += taper

    graphs = []
    for number, probability in enumerate(sums / weights):
        thin = skeleton_network(probability >= threshold).resampled(network.settings.node_spacing / HEAT_STRIDE)
        strength = probability[tuple(thin.points.astype(int).T[::-1])][thin.edges].mean(axis=1).clip(min=threshold)
        graphs.append(Candidates(thin.points * HEAT_STRIDE, np.full(len(thin.points), number), thin.edges, strength))
    return Candidates.stack(graphs)


def _windows(image: np.ndarray, size: int, network: nn.Module) -> Iterator[tuple[np.ndarray, Tensor]]:
    """Yield batches of half-overlapping windows with their (x, y) corners. These networks know one size only."""
    image = np.pad(image, [*((0, max(size - side, 0)) for side in image.shape[:2]), (0, 0)], constant_values=255)
    starts = [sorted({*range(0, side - size, size // 2), side - size}) for side in image.shape[1::-1]]
    corners = np.array(list(itertools.product(*starts)))
    for first in range(0, len(corners), _WINDOWS_AT_ONCE):
        some = corners[first : first + _WINDOWS_AT_ONCE]
        windows = np.stack([image[top : top + size, left : left + size] for left, top in some])
        yield some, torch.from_numpy(windows).to(_device(network))


def _device(network: nn.Module) -> torch.device:
    return next(network.parameters()).device
