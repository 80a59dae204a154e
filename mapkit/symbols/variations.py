"""Vary (N, 2, rows, columns) windows of a symbol's ink and the others, to make more targets and harder non-targets."""

import torch
from torch import Tensor
from torch.nn import functional as F

_OVERPRINTED = 0.5


def drawn_out(windows: Tensor) -> Tensor:
    """Stretch what windows hold into lines, mostly level or upright. A small symbol is much like a piece of one."""
    count = len(windows)
    angles = torch.pi * torch.where(torch.rand(count) < 0.6, (torch.rand(count) < 0.25) / 2, torch.rand(count))
    along = torch.stack([angles.cos(), angles.sin()], 1)
    matrices = torch.eye(2) - (0.85 + 0.15 * torch.rand(count, 1, 1)) * along[:, :, None] * along[:, None]
    return _moved(windows, torch.cat([matrices, 0.1 * torch.randn(count, 2, 1) * along[:, :, None]], 2))


def jittered(windows: Tensor, off_center: bool = False) -> Tensor:
    """Vary windows as an engraver's hand and a worn plate do; or move what they hold well aside."""
    count = len(windows)
    matrices = torch.eye(2, 3) + torch.randn(count, 2, 3) * torch.tensor([[0.08, 0.03, 0.04], [0.04, 0.08, 0.04]])
    if off_center:
        angles = 2 * torch.pi * torch.rand(count)
        matrices[:, :, 2] = torch.stack([angles.cos(), angles.sin()], 1) * (0.6 + 0.5 * torch.rand(count, 1))
    return (_moved(windows, matrices) * (0.2 * torch.randn(count, 1, 1, 1)).exp()).clamp_(max=1)


def overprinted(windows: Tensor, scraps: Tensor) -> Tensor:
    """Print scraps and strokes over some windows, in their own ink or in another that hides it."""
    count, _, height, width = windows.shape
    rows, columns = torch.meshgrid(torch.arange(height) - height / 2, torch.arange(width) - width / 2, indexing="ij")
    angle, offset, breadth, chosen, foreign = torch.rand(5, count, 1, 1)
    across = rows * (torch.pi * angle).cos() + columns * (torch.pi * angle).sin() - (offset - 0.5) * min(height, width)
    strokes = (0.8 + 0.12 * min(height, width) * breadth - across.abs()).clamp_(0, 1)
    marks = torch.where(torch.rand(count, 1, 1) < 0.5, strokes, scraps.sum(1).clamp_(max=1)) * (chosen < _OVERPRINTED)
    own, other = windows.unbind(1)
    hiding = marks * (foreign < 0.6)
    return torch.stack(
        [torch.maximum(own * (1 - hiding), marks - 0.85 * hiding), torch.maximum(other, 0.85 * hiding)], 1
    )


def _moved(windows: Tensor, matrices: Tensor) -> Tensor:
    return F.grid_sample(windows, F.affine_grid(matrices, list(windows.shape), False), align_corners=False)
