"""The light convolutional trunk of the fast presets."""

import copy
from typing import TypeVar

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

STRIDES = (4, 8, 16)
Network = TypeVar("Network", bound=nn.Module)


class ConvUnit(nn.Module):
    """Convolution, batch norm and ReLU; residual where the shape allows."""

    def __init__(self, inputs: int, outputs: int, stride: int = 1, size: int = 3) -> None:
        super().__init__()
        self.conv = nn.Conv2d(inputs, outputs, size, stride, (size - stride + 1) // 2, bias=False)
        self.norm: nn.Module = nn.BatchNorm2d(outputs)
        self.residual = inputs == outputs and stride == 1

    def forward(self, features: Tensor) -> Tensor:
        changed = self.norm(self.conv(features))
        return (changed.add_(features) if self.residual else changed).relu_()


class Trunk(nn.Module):
    """A narrow encoder with a top-down path. `widths` are the channels at strides 2, 4, 8 and 16.

    The path ends at the `finest` of `STRIDES`.
    """

    def __init__(self, widths: tuple[int, ...], depths: tuple[int, ...], finest: int = 4) -> None:
        super().__init__()
        self.stem = ConvUnit(3, widths[0], stride=2, size=4)
        self.stages = nn.ModuleList(
            nn.Sequential(ConvUnit(before, width, stride=2), *(ConvUnit(width, width) for _ in range(depth)))
            for before, width, depth in zip(widths[:-1], widths[1:], depths, strict=True)
        )
        path = range(1 + STRIDES.index(finest), len(STRIDES))
        self.narrow = nn.ModuleList(nn.Conv2d(widths[level + 1], widths[level], 1) for level in path)
        self.blend = nn.ModuleList(ConvUnit(widths[level], widths[level]) for level in path)

    def forward(self, images: Tensor) -> list[Tensor]:
        """Take (B, H, W, 3) uint8, sides divisible by 16, to feature maps, from the finest stride to 16."""
        features, levels = self.stem(to_float(images)), []
        for stage in self.stages:
            features = stage(features)
            levels.append(features)
        levels = levels[-1 - len(self.blend) :]
        for level in reversed(range(len(self.blend))):
            context = F.interpolate(self.narrow[level](levels[level + 1]), scale_factor=2)
            levels[level] = self.blend[level](context.add_(levels[level]))
        return levels


def to_float(images: Tensor) -> Tensor:
    """Take (B, H, W, 3) uint8 to (B, 3, H, W), channels last, from -1 to 1."""
    device = images.device.type
    dtype = torch.get_autocast_dtype(device) if torch.is_autocast_enabled(device) else torch.float32
    return images.permute(0, 3, 1, 2).to(dtype).sub_(128).mul_(1 / 128)


def folded(network: Network) -> Network:
    """Copy a network for inference, with each `ConvUnit`'s batch norm folded into its convolution."""
    network = copy.deepcopy(network).eval().requires_grad_(False)
    for unit in list(network.modules()):
        if isinstance(unit, ConvUnit) and isinstance(unit.norm, nn.BatchNorm2d):
            unit.conv, unit.norm = fuse_conv_bn_eval(unit.conv, unit.norm), nn.Identity()
    return network
