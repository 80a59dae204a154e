"""Chapter 3's extractor (Duan 2023): DeepLabv3+ on pixel labels, with an optional normalized-cut loss."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.backbones import imagenet_input, load_imagenet_weights
from mapkit.networks.line_batch import LineBatch
from mapkit.networks.line_objective import LineObjective
from mapkit.networks.losses import normalized_cut, weighted_mean
from mapkit.networks.objective import UNKNOWN
from mapkit.networks.peaks import find_peaks


@dataclass(frozen=True)
class DeepLabSettings:
    """The architecture, the width in pixels that labels are drawn with, and the cut loss's weight (0 for none)."""

    backbone: str = "resnet50.a1_in1k"
    pretrained: bool = True
    channels: int = 256
    label_width: float = 7
    cut_weight: float = 0
    node_spacing: float = 6


class DeepLab(nn.Module):
    """DeepLabv3+ from segmentation-models-pytorch."""

    def __init__(self, settings: DeepLabSettings, classes: int) -> None:
        import segmentation_models_pytorch as smp  # slow to import, and the fast preset has no use for it

        super().__init__()
        self.settings, self.classes = settings, classes
        self.segmenter = smp.DeepLabV3Plus(
            f"tu-{settings.backbone}",
            encoder_weights=None,
            decoder_channels=settings.channels,
            classes=classes,
            upsampling=2,
        )
        nn.init.constant_(self.segmenter.segmentation_head[0].bias, -3)  # lines are rare

    def load_pretrained(self) -> None:
        """Start the backbone from ImageNet, if the settings say so."""
        if self.settings.pretrained:
            load_imagenet_weights(self.segmenter.encoder.model, self.settings.backbone)

    def forward(self, images: Tensor) -> Tensor:
        """Take (B, H, W, 3) uint8 to (B, classes, H / 2, W / 2) logits."""
        return self.segmenter(imagenet_input(images)).float()


class DeepLabObjective(LineObjective):
    """Cross-entropy against the buffered lines, plus the cut loss."""

    def __init__(self, network: DeepLab, warm: bool) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: LineBatch, progress: float) -> Tensor:
        settings, images = self.network.settings, self.tensor(batch.images)
        logits = self.network(images)
        labels = self.tensor(batch.distances(settings.label_width) <= settings.label_width / 2).float()
        losses = F.binary_cross_entropy_with_logits(logits, labels, reduction="none")
        loss = weighted_mean(losses, self.tensor(batch.trust != UNKNOWN))
        if not settings.cut_weight:
            return loss
        with torch.autocast(loss.device.type, enabled=False):
            return loss + settings.cut_weight * normalized_cut(logits.sigmoid(), images)

    def detect(self, batch: LineBatch) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        probability = self.network(self.tensor(batch.images)).sigmoid().cpu().numpy()
        peaks = find_peaks(probability, floor=0.1, spacing=self.network.settings.label_width)
        points, layer = peaks.flattened(probability.shape[1])
        return points, layer, probability.ravel()[batch.cells(points, layer)] * peaks.real.ravel()
