"""What the fast LDTR is trained to do."""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from mapkit.networks.line_batch import LineBatch
from mapkit.networks.line_objective import MATCH, LineObjective
from mapkit.networks.losses import GraphLossWeights, assumed_labeled_share, incomplete_cross_entropy, weighted_mean
from mapkit.networks.objective import INCOMPLETE, UNKNOWN
from mapkit.networks.two_stage import Dense, Graph, TwoStageLDTR

_NEAR = 4.0  # pixels from a label within which a line is present
_FAR = 8.0
_RIDGE_WIDTH = 2.0
_MOST_NODES = 64
_DECODER_STARTS = 0.4  # of the budget; before that the peaks are mostly noise
_CENTRAL_WEIGHT = 0.2
_WEIGHTS = GraphLossWeights(node=0.05, position=0.02, edge=0.15, hop=0.05)


class TwoStageObjective(LineObjective):
    """The heat map's loss, and the decoder's on the heat map's own peaks. A `warm` network is already trained."""

    def __init__(self, network: TwoStageLDTR, warm: bool) -> None:
        super().__init__()
        self.network = network
        self.decoder_starts = 0 if warm else _DECODER_STARTS
        self.step = math.inf if warm else 0

    def forward(self, batch: LineBatch, progress: float) -> Tensor:
        dense = self.network(self.tensor(batch.images))
        distances, trust = self.tensor(batch.distances(_FAR)), self.tensor(batch.trust)
        self.step += 1
        share, known = torch.where(trust == INCOMPLETE, assumed_labeled_share(self.step), 1.0), trust != UNKNOWN
        present = (_NEAR + 1 - distances).mul_(0.5).clamp_(0, 1)
        central = (distances / _RIDGE_WIDTH).square_().mul_(-0.5).exp_()
        presence_loss = weighted_mean(incomplete_cross_entropy(dense.presence, present, share), known)
        central_loss = F.binary_cross_entropy_with_logits(dense.centrality, central, reduction="none")
        loss = presence_loss + _CENTRAL_WEIGHT * weighted_mean(central_loss, known & (distances < _FAR))
        if progress < self.decoder_starts:
            return loss
        with torch.autocast(loss.device.type, enabled=False):
            return loss + self._graph_loss(batch, self._decode(dense, _MOST_NODES), share.flatten())

    def detect(self, batch: LineBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        graph = self._decode(self.network(self.tensor(batch.images)), None)
        points, layer = graph.peaks.flattened(batch.trust.shape[1])
        strength = np.zeros(len(points))
        np.maximum.at(strength, graph.pairs, graph.edge_probabilities()[:, None])
        return points, layer, strength

    def _decode(self, dense: Dense, most: int | None) -> Graph:
        heat = dense.heat()
        return self.network.connect(dense, heat, self.network.propose(heat, most))

    def _graph_loss(self, batch: LineBatch, graph: Graph, share: Tensor) -> Tensor:
        settings, pairs, truth = self.network.settings, graph.pairs, batch.lines
        points, layer = graph.peaks.flattened(batch.trust.shape[1])
        match = truth.match(points, layer, MATCH)
        share = share[self.tensor(batch.cells(points, layer))]
        known = self.tensor(batch.is_known(points, layer) & graph.peaks.real.ravel())
        on_line = self.tensor(match >= 0)
        node = weighted_mean(incomplete_cross_entropy(graph.node_logits.flatten(), on_line.float(), share), known)
        nearest = self.tensor(np.vstack([truth.points, [0, 0]])[match].astype(np.float32))
        position = weighted_mean((graph.points.flatten(0, 1) - nearest).abs().sum(1), on_line & known)

        hop_reach = settings.hops * 1.5 * settings.node_spacing
        lengths = truth.path_lengths(match[pairs], max(hop_reach, 1.5 * settings.reach))
        chords = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
        ends = self.tensor(pairs)
        # Between two labeled lines, a link is less likely to be missing from the labels.
        pair_share = torch.where(on_line[ends].all(1), share[ends].amin(1).sqrt(), share[ends].amin(1))

        def pair_loss(logits: Tensor, joined: np.ndarray) -> Tensor:
            losses = incomplete_cross_entropy(logits, self.tensor(joined).float(), pair_share)
            return weighted_mean(losses, known[ends].all(1))

        # Any two nodes that the line runs straight between count, so that one lost node breaks nothing.
        edge = pair_loss(graph.edge_logits, lengths <= 1.15 * chords + 4)
        hop = torch.zeros_like(edge)
        if settings.hops:
            hop = pair_loss(self.network.decoder.hop_logits(graph.tokens, ends), lengths <= hop_reach)
        return _WEIGHTS.total(node, position, edge, hop)
