"""Losses that more than one network uses."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

_CUT_SAMPLES = 600


@dataclass(frozen=True)
class GraphLossWeights:
    """The weights of equation 4.1 in Duan (2023)."""

    node: float = 3
    position: float = 5
    edge: float = 4
    hop: float = 1

    def total(self, node: Tensor, position: Tensor, edge: Tensor, hop: Tensor) -> Tensor:
        """Add up the four losses."""
        return self.node * node + self.position * position + self.edge * edge + self.hop * hop


def incomplete_cross_entropy(logits: Tensor, target: Tensor, labeled_share: Tensor) -> Tensor:
    """Cross-entropy, element by element, where a true feature has a label only with chance `labeled_share`.

    The model predicts the feature, and the loss scores the label (Elkan and Noto, 2008). An
    unlabeled spot that looks exactly like the labeled ones therefore costs a bounded amount and
    has no gradient. With a share of 1 this is plain cross-entropy.
    """
    log_present, log_absent = F.logsigmoid(logits), F.logsigmoid(-logits)
    log_unlabeled = torch.logaddexp(log_absent, log_present + (1 - labeled_share).clamp(min=1e-12).log())
    return -target * (log_present + labeled_share.log()) - (1 - target) * log_unlabeled


def assumed_labeled_share(step: float) -> float:
    """The `labeled_share` to train with at a step.

    A network first learns what tells its features from their look-alikes, and for that it needs
    the full weight of the background. Only later does it memorize which features have labels,
    and then a low share stops it from learning the others as background.
    """
    return float(np.interp(step, (500, 2500), (0.85, 0.45)))


def weighted_mean(values: Tensor, weights: Tensor) -> Tensor:
    """A mean that is 0, not NaN, over nothing."""
    return (values * weights).sum() / weights.expand_as(values).sum().clamp(min=1)


def normalized_cut(probability: Tensor, images: Tensor, color_spread: float = 15, spread: float = 40) -> Tensor:
    """The relaxed normalized cut of Tang et al. (2018), for each class against the rest.

    It is low when pixels near each other in color and place get the same answer. `probability` is
    (B, classes, h, w), over (B, H, W, 3) uint8 `images`. Affinities are exact, among a random
    sample of the cells.
    """
    height, width = probability.shape[2:]
    stride = images.shape[1] // height
    cells = torch.randperm(height * width)[:_CUT_SAMPLES].to(images.device)
    place = torch.stack([cells // width, cells % width], 1) * stride
    colors = images[:, place[:, 0], place[:, 1]] / color_spread
    features = torch.cat([colors, (place / spread).expand(len(images), -1, -1)], 2)
    affinity = torch.cdist(features, features).square_().clamp_(max=60).mul_(-0.5).exp_()
    inside = probability.flatten(2).index_select(2, cells).transpose(1, 2)
    degree = affinity.sum(2, keepdim=True)
    cut = (inside * (degree - affinity @ inside)).sum(1)
    return (cut / ((inside * degree).sum(1) + 1e-6) + cut / (((1 - inside) * degree).sum(1) + 1e-6)).mean()
