"""Deformable attention in plain torch: the definition that the kernels are tested against."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional as F

Shapes = Tensor | Sequence[Sequence[int]]


def reference_attention(value: Tensor, shapes: Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    """`deformable_attention` by way of ``grid_sample``, on any device."""
    batch, _, heads, width = value.shape
    queries = locations.shape[1]
    sizes = torch.as_tensor(shapes).tolist()
    exact = torch.promote_types(value.dtype, torch.float32)
    levels = value.to(exact).permute(0, 2, 3, 1).flatten(0, 1).split([rows * columns for rows, columns in sizes], 2)
    grids = (2 * locations.to(exact) - 1).transpose(1, 2).flatten(0, 1)  # (B H, Q, L, P, 2)
    shares = weights.to(exact).transpose(1, 2).flatten(0, 1)[:, None]  # (B H, 1, Q, L, P)
    total = torch.zeros(batch * heads, width, queries, dtype=exact, device=value.device)
    for index, (level, size) in enumerate(zip(levels, sizes, strict=True)):
        samples = F.grid_sample(level.unflatten(2, size), grids[:, :, index], align_corners=False)
        total = total + (samples * shares[:, :, :, index]).sum(-1)
    return total.view(batch, heads * width, queries).transpose(1, 2).contiguous().to(value.dtype)


def unfuse(shapes: Shapes, reference: Tensor, offsets: Tensor, logits: Tensor) -> tuple[Tensor, Tensor]:
    """Turn the arguments of `fused_deformable_attention` into locations and weights."""
    exact = torch.promote_types(offsets.dtype, torch.float32)
    sizes = torch.as_tensor(shapes).flip(1).to(offsets.device, exact)
    locations = reference[:, :, None, None, None] + offsets.to(exact) / sizes[:, None]
    return locations, logits.to(exact).flatten(3).softmax(-1).view(logits.shape)
