"""The target-guided generative model of Duan (2023), chapter 2."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, nn

from mapkit.networks.trunk import ConvUnit

_LOG_VARIANCE = (-8, 8)
_GUIDANCE = 500  # the weight of the known windows' classes


@dataclass(frozen=True)
class TGGMSettings:
    """The architecture, and the weight of the class term. `guided` adds what the default preset changes.

    That is a convolutional classifier, which also learns from the windows whose class is known.
    """

    hidden: int = 256
    latent: int = 16
    class_weight: float = 500
    guided: bool = False


class Windows(NamedTuple):
    """(B, C, H, W) windows from 0 to 1: unlabeled ones, known targets and known others."""

    unlabeled: Tensor
    targets: Tensor
    others: Tensor

    def to(self, device: torch.device) -> "Windows":
        """Put the windows on a device."""
        return Windows(*(windows.to(device) for windows in self))


class TGGM(nn.Module):
    """A variational autoencoder whose prior has two components, one for the targets. Calling it gives the loss."""

    def __init__(self, settings: TGGMSettings, shape: tuple[int, ...]) -> None:
        super().__init__()
        self.settings, size, hidden = settings, math.prod(shape), settings.hidden
        self.encoder = _perceptron(size + 2, hidden, 2 * settings.latent)
        self.decoder = _perceptron(settings.latent, hidden, size)
        nn.init.constant_(self.get_parameter("decoder.4.bias"), -3)  # most of a window is bare
        self.prior = _perceptron(2, hidden, 2 * settings.latent)
        if settings.guided:
            units = ConvUnit(shape[0], 16, 2, 4), ConvUnit(16, 16), ConvUnit(16, 32, 2), ConvUnit(32, 32)
            cells = 32 * math.prod((side // 2 + 1) // 2 for side in shape[1:])
            self.classifier = nn.Sequential(*units, nn.Flatten(), nn.Linear(cells, 2))
        else:
            self.classifier = nn.Sequential(nn.Flatten(), _perceptron(size, hidden, 2))

    def forward(self, batch: Windows, progress: float) -> Tensor:
        """Minus equation 2.15, for each pixel. Known others get the targets' bound, in their own component."""
        log_q, *log_q_known = self.classifier(torch.cat(batch)).float().log_softmax(1).split(list(map(len, batch)))
        by_class = torch.stack([self.bound(batch.unlabeled, y) for y in (0, 1)], 1)
        bound = (log_q.exp() * (by_class - self.settings.class_weight * (log_q - math.log(0.5)))).sum(1).mean()  # 2.13
        for y, windows, known in zip((1, 0), batch[1:], log_q_known, strict=True):
            if len(windows):
                bound = bound + self.bound(windows, y).mean()  # 2.14
                if self.settings.guided:
                    bound = bound + _GUIDANCE * known[:, y].mean()
        return -bound / batch.targets[0].numel()

    def bound(self, windows: Tensor, y: int) -> Tensor:
        """Give log p(x | z, y) - KL[q(z | x, y) || p(z | y)] for each window, from one z. Pixels are Gaussian."""
        pixels, label = windows.flatten(1), torch.eye(2, device=windows.device)[y]
        mean, log_variance = _gaussian(self.encoder(torch.cat([pixels, label.expand(len(pixels), 2)], 1)))
        prior_mean, prior_log_variance = _gaussian(self.prior(label))
        drawn = self.decoder(mean + torch.randn_like(mean) * (log_variance / 2).exp()).float()
        likelihood = -(drawn.sigmoid() - pixels).square().sum(1)
        ratio = log_variance - prior_log_variance
        divergence = ratio.exp() - ratio - 1 + (mean - prior_mean).square() / prior_log_variance.exp()
        return likelihood - divergence.sum(1) / 2

    def chance(self, windows: Tensor) -> Tensor:
        """Give q(y = 1 | x) for each window."""
        return self.classifier(windows).float().softmax(1)[:, 1]


def _perceptron(inputs: int, hidden: int, outputs: int) -> nn.Sequential:
    return nn.Sequential(
        nn.Linear(inputs, hidden), nn.ReLU(), nn.Linear(hidden, hidden), nn.ReLU(), nn.Linear(hidden, outputs)
    )


def _gaussian(parameters: Tensor) -> tuple[Tensor, Tensor]:
    mean, log_variance = parameters.float().chunk(2, -1)
    return mean, log_variance.clamp(*_LOG_VARIANCE)
