"""VGG-16 over sliding windows, as in Duan (2023), section 2.3."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from mapkit.networks.backbones import imagenet_input
from mapkit.networks.dense import CELL, MaskBatch
from mapkit.networks.objective import THRESHOLDS, UNKNOWN, Objective

_AT_ONCE = 256
_EACH = 2  # windows of either kind that are taken from one of the sampler's


@dataclass(frozen=True)
class VGGSettings:
    """The `side` of a window and the `stride` between two, in pixels, and the `width` of the dense layers."""

    side: int = 48
    stride: int = 20
    width: int = 4096


class WindowClassifier(nn.Module):
    """Takes (B, H, W, 3) uint8 to (B, classes, H / stride, W / stride) logits: one for the window about each cell."""

    def __init__(self, settings: VGGSettings, classes: int) -> None:
        from torchvision.models import vgg16

        super().__init__()
        self.settings, width = settings, settings.width
        with torch.device("meta"):  # its own dense layers are for 224-pixel windows, and take seconds to fill
            self.features = vgg16(init_weights=False).features
        for layer in self.features.to_empty(device="cpu"):
            if isinstance(layer, nn.Conv2d):
                nn.init.kaiming_normal_(layer.weight, mode="fan_out", nonlinearity="relu")
                nn.init.zeros_(layer.get_parameter("bias"))
        layers = [nn.Linear(512 * (settings.side // 32) ** 2, width), nn.ReLU(), nn.Dropout()]
        self.head = nn.Sequential(
            nn.Flatten(), *layers, nn.Linear(width, width), nn.ReLU(), nn.Dropout(), nn.Linear(width, classes)
        )

    def load_pretrained(self) -> None:
        """The dissertation names no pretraining."""

    def forward(self, images: Tensor) -> Tensor:
        side, stride = self.settings.side, self.settings.stride
        margin = (side - stride) // 2
        windows = (
            F.pad(images, (0, 0, margin, margin, margin, margin), value=255)
            .unfold(1, side, stride)
            .unfold(2, side, stride)
        )
        logits = torch.cat([self.classify(some.permute(0, 2, 3, 1)) for some in windows.flatten(0, 2).split(_AT_ONCE)])
        return logits.unflatten(0, windows.shape[:3]).permute(0, 3, 1, 2)

    def classify(self, windows: Tensor) -> Tensor:
        """Take (N, side, side, 3) uint8 to (N, classes) logits."""
        return self.head(self.features(imagenet_input(windows))).float()


class WindowObjective(Objective):
    """Cross-entropy on windows with a symbol within half a stride of their middle, and as many without."""

    def __init__(self, network: WindowClassifier, warm: bool) -> None:
        super().__init__()
        self.network = network

    def forward(self, batch: MaskBatch, progress: float) -> Tensor:
        return F.binary_cross_entropy_with_logits(*self._predict(batch, None))

    def count(self, batch: MaskBatch) -> np.ndarray:
        logits, target = self._predict(batch, torch.Generator().manual_seed(0))
        found, true = logits.sigmoid().flatten().cpu().numpy() >= THRESHOLDS[:, None], target.flatten().cpu().numpy()
        return np.stack([found @ true, found.sum(1), found @ true, np.full(len(found), true.sum())])

    def _predict(self, batch: MaskBatch, generator: torch.Generator | None) -> tuple[Tensor, Tensor]:
        side, half = self.network.settings.side, self.network.settings.side // 2
        inner = np.s_[..., half:-half, half:-half]
        masks = torch.from_numpy(batch.masks[inner])
        known = torch.from_numpy((batch.trust != UNKNOWN).any(axis=1).repeat(CELL, 1).repeat(CELL, 2)[inner])
        present = masks.any(1)
        # A window of the sampler's that has no spot of one kind gives others in its place.
        odds = torch.cat([present & known, ~present & known]).flatten(1) + 1e-9
        spots = torch.multinomial(odds, _EACH, generator=generator).flatten()
        picture = torch.arange(len(masks)).repeat(2).repeat_interleave(_EACH)
        rows, columns = spots // masks.shape[3], spots % masks.shape[3]
        windows = torch.from_numpy(batch.images).unfold(1, side, 1).unfold(2, side, 1)[picture, rows, columns]
        logits = self.network.classify(self.tensor(windows.permute(0, 2, 3, 1).numpy()))
        return logits, masks[picture, :, rows, columns].to(logits)
