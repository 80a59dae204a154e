"""What the fast LDTR is trained to do, and how it is judged on held-out windows."""

import os
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.line_batch import COMPLETE, INCOMPLETE, UNKNOWN, LineBatch
from mapkit.networks.losses import GraphLossWeights, incomplete_cross_entropy, weighted_mean
from mapkit.networks.peaks import Peaks
from mapkit.networks.two_stage import Dense, Graph, TwoStageLDTR

_NEAR = 4.0  # pixels from a label within which a line is present
_FAR = 8.0
_MATCH = 5.0
_RIDGE_WIDTH = 2.0
_MOST_NODES = 64
_DECODER_STARTS = float(os.environ.get("DS", 0.25))  # of the budget; before that the peaks are noise
_WEIGHTS = GraphLossWeights(node=0.05, position=0.02, edge=0.15, hop=0.05)
_THRESHOLDS = np.linspace(0.2, 0.8, 13)


class TwoStageObjective(nn.Module):
    """The network's loss. It also learns what share of each class's lines have labels."""

    def __init__(self, network: TwoStageLDTR, hops: int, warm: bool) -> None:
        super().__init__()
        self.network, self.hops = network, hops
        self.decoder_starts = 0 if warm else _DECODER_STARTS
        self.share_logits = nn.Parameter(torch.zeros(network.class_tokens.num_embeddings))

    def forward(self, batch: LineBatch, progress: float) -> Tensor:
        """Return the loss, at `progress` from 0 to 1 through training."""
        dense = self.network(self._tensor(batch.images))
        distances, trust = self._tensor(batch.distances(_FAR)), self._tensor(batch.trust)
        share = self._label_chance(distances, trust)
        present = (_NEAR + 1 - distances).mul_(0.5).clamp_(0, 1)
        central = (distances / _RIDGE_WIDTH).square_().mul_(-0.5).exp_()
        known = trust != UNKNOWN
        presence_loss = weighted_mean(incomplete_cross_entropy(dense.presence, present, share), known)
        central_loss = F.binary_cross_entropy_with_logits(dense.centrality, central, reduction="none")
        loss = presence_loss + 0.2 * weighted_mean(central_loss, known & (distances < _FAR))
        if progress < self.decoder_starts:
            return loss
        with torch.autocast(loss.device.type, enabled=False):
            return loss + self._graph_loss(batch, self._decode(dense), share.flatten(), known.flatten())

    def evaluate(self, batches: Sequence[LineBatch]) -> tuple[float, float]:
        """Score the network on held-out windows. Returns the score and the best edge threshold.

        The score is the geometric mean of precision and recall. Missing labels scale it by a
        constant, so unlike F1 it peaks at the same threshold however many are missing.
        """
        counts = sum(self._count(batch) for batch in batches)
        right, found, covered, true = np.asarray(counts)
        scores = np.sqrt(right / np.maximum(found, 1) * covered / np.maximum(true, 1))
        # The curve is flat and noisy near its top, so take the middle of that plateau.
        return float(scores.max()), float(_THRESHOLDS[scores >= 0.98 * scores.max()].mean())

    def labeled_share(self) -> Tensor:
        """The estimate, for each class, of the share of its lines that have labels."""
        return (4 * self.share_logits).sigmoid() * 0.8 + 0.15

    def _decode(self, dense: Dense) -> Graph:
        heat = dense.heat()
        return self.network.connect(dense, heat, self.network.propose(heat, _MOST_NODES if self.training else None))

    def _label_chance(self, distances: Tensor, trust: Tensor) -> Tensor:
        """The chance, at each cell, that a line there would have a label."""
        share = self.labeled_share()[:, None, None]
        if "SHARE" in os.environ: share = share * 0 + float(os.environ["SHARE"])
        # A window with no label at all may lie outside the ground that the guide covers.
        share = share * torch.where(distances.amin((2, 3), keepdim=True) < _FAR, 1.0, 0.5)
        return torch.where(trust == INCOMPLETE, share, 1.0)

    def _graph_loss(self, batch: LineBatch, graph: Graph, share: Tensor, known: Tensor) -> Tensor:
        settings, pairs = self.network.settings, graph.pairs
        points, layer, real = _flatten(graph.peaks, batch)
        match = batch.match(points, layer, _MATCH)
        cells = self._tensor(batch.cells(points, layer))
        share, known = share.detach()[cells], known[cells] & self._tensor(real)
        on_line = self._tensor(match >= 0)
        node = weighted_mean(incomplete_cross_entropy(graph.node_logits.flatten(), on_line.float(), share), known)

        hop_reach = self.hops * 1.5 * settings.node_spacing
        lengths = batch.path_lengths(match[pairs], max(hop_reach, 1.5 * settings.reach))
        chords = np.linalg.norm(points[pairs[:, 0]] - points[pairs[:, 1]], axis=1)
        ends = self._tensor(pairs)
        # Two nodes on labeled lines are taken to be joined only if the labels say so.
        pair_share = torch.where(on_line[ends].all(1), share[ends].amin(1).sqrt(), share[ends].amin(1))
        pair_known = known[ends].all(1)
        direct = self._tensor(lengths <= 1.15 * chords + 4).float()
        edge = weighted_mean(incomplete_cross_entropy(graph.edge_logits, direct, pair_share), pair_known)
        hop = edge.new_zeros(())
        if self.hops:
            logits = self.network.decoder.hop_logits(graph.tokens, ends)
            near = self._tensor(lengths <= hop_reach).float()
            hop = weighted_mean(incomplete_cross_entropy(logits, near, pair_share), pair_known)

        nearest = self._tensor(np.vstack([batch.points, [0, 0]])[match]).float()
        position = weighted_mean((graph.points.flatten(0, 1) - nearest).abs().sum(1), on_line & known)
        return _WEIGHTS.total(node, position, edge, hop)

    def _count(self, batch: LineBatch) -> np.ndarray:
        """At each threshold: right nodes, nodes found, true points covered, true points."""
        graph = self._decode(self.network(self._tensor(batch.images)))
        points, layer, _ = _flatten(graph.peaks, batch)
        strength = np.zeros(len(points))
        np.maximum.at(strength, graph.pairs, graph.edge_probabilities()[:, None])
        known = batch.trust.ravel() != UNKNOWN
        found = (strength * known[batch.cells(points, layer)])[:, None] >= _THRESHOLDS
        right = found & (batch.match(points, layer, _MATCH) >= 0)[:, None]

        inside = ((batch.points >= 0) & (batch.points < batch.images.shape[1])).all(axis=1)
        true = inside & known[batch.cells(batch.points, batch.layer)]
        gaps = np.linalg.norm(batch.points[true, None] - points, axis=2)
        close = (gaps < _FAR) & (batch.layer[true, None] == layer)
        covered = (close * strength).max(axis=1)[:, None] >= _THRESHOLDS
        return np.stack([right.sum(0), found.sum(0), covered.sum(0), np.full(len(_THRESHOLDS), true.sum())])

    def _tensor(self, array: np.ndarray) -> Tensor:
        return torch.from_numpy(array).to(self.share_logits.device)


def _flatten(peaks: Peaks, batch: LineBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    layer = peaks.classes + batch.trust.shape[1] * np.arange(len(peaks.classes))[:, None]
    return peaks.points.reshape(-1, 2), layer.ravel(), peaks.real.ravel()
