"""The published loss of LDTR: equation 4.1 of Duan (2023), after Hungarian matching."""

import numpy as np
import torch
from scipy.optimize import linear_sum_assignment
from torch import Tensor
from torch.nn import functional as F

from mapkit.networks.line_batch import Graphs, LineBatch
from mapkit.networks.line_objective import LineObjective
from mapkit.networks.losses import GraphLossWeights, weighted_mean
from mapkit.networks.one_stage import OneStageLDTR, Tokens

NODE_FLOOR = 0.3  # the probability at which a token counts as a node
_WEIGHTS = GraphLossWeights()


class OneStageObjective(LineObjective):
    """Node classification for every token; position, edge and N-hop losses for the matched ones."""

    def __init__(self, network: OneStageLDTR, warm: bool) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: LineBatch, progress: float) -> Tensor:
        tokens = self.network(self.tensor(batch.images))
        assert batch.nodes is not None
        with torch.autocast(tokens.nodes.device.type, enabled=False):
            return self._loss(tokens, batch, batch.nodes)

    def detect(self, batch: LineBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        tokens = self.network(self.tensor(batch.images))
        classes, _, pairs, strength = (part.cpu().numpy() for part in self.network.graph(tokens, NODE_FLOOR))
        points = tokens.points.flatten(0, 1).cpu().numpy() * batch.images.shape[1]
        layer = pairs[:, 0] // self.network.settings.tokens * batch.trust.shape[1] + classes[pairs[:, 0]]
        steps = np.linspace(0, 1, 4)[:, None]
        along = points[pairs[:, :1]] * (1 - steps) + points[pairs[:, 1:]] * steps
        return along.reshape(-1, 2), layer.repeat(len(steps)), strength.repeat(len(steps))

    def _loss(self, tokens: Tokens, batch: LineBatch, truth: Graphs) -> Tensor:
        (windows, count, classes), side = tokens.logits.shape, batch.images.shape[1]
        token, node = _match(tokens, truth, side)
        points = tokens.points.flatten(0, 1)

        is_node = np.zeros((windows * count, classes), np.float32)
        is_node[token, truth.layer[node] % classes] = 1
        # Outside the labeled area a token is neither right nor wrong.
        layers = np.arange(windows * classes).reshape(windows, 1, classes).repeat(count, 1).ravel()
        known = batch.is_known(points.detach().cpu().numpy().repeat(classes, 0) * side, layers) | (is_node.ravel() > 0)
        losses = F.binary_cross_entropy_with_logits(
            tokens.logits.flatten(), self.tensor(is_node.ravel()), reduction="none"
        )
        node_loss = weighted_mean(losses, self.tensor(known))
        wanted = self.tensor((truth.points[node] / side).astype(np.float32))
        position_loss = (points.index_select(0, self.tensor(token)) - wanted).abs().sum() / max(len(token), 1)

        layer = truth.layer[node]
        pairs = np.argwhere(np.triu(layer[:, None] == layer, 1))
        pairs = np.where(torch.rand(len(pairs), 1).numpy() < 0.5, pairs, pairs[:, ::-1])  # an edge has no direction
        hops, ends, decoder = self.network.settings.hops, self.tensor(token[pairs]), self.network.decoder
        apart = self.tensor(truth.path_lengths(node[pairs], max(hops, 1), hops=True).astype(np.float32))

        def pair_loss(logits: Tensor, joined: Tensor) -> Tensor:
            return F.binary_cross_entropy_with_logits(logits, joined.float(), reduction="sum") / max(len(pairs), 1)

        edge_loss = pair_loss(decoder.edge_logits(tokens.nodes, tokens.edge, ends), apart == 1)
        hop_loss = (
            pair_loss(decoder.hop_logits(tokens.nodes, ends), apart <= hops) if hops else torch.zeros_like(edge_loss)
        )
        return _WEIGHTS.total(node_loss, position_loss, edge_loss, hop_loss)


def _match(tokens: Tokens, truth: Graphs, side: int) -> tuple[np.ndarray, np.ndarray]:
    """Pair tokens, numbered across the batch, one to one with true nodes, at the least cost in class and position."""
    probability, points = tokens.logits.detach().sigmoid().cpu().numpy(), tokens.points.detach().cpu().numpy()
    windows, count, classes = probability.shape
    matches = []
    for window in range(windows):
        own = np.flatnonzero(truth.layer // classes == window)
        distance = np.abs(points[window][:, None] - truth.points[own] / side).sum(axis=2)
        cost = _WEIGHTS.position * distance - _WEIGHTS.node * probability[window][:, truth.layer[own] % classes]
        token, node = linear_sum_assignment(cost)
        matches.append((window * count + token, own[node]))
    token, node = np.hstack(matches)
    return token, node
