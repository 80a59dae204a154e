"""Argument checks. The kernels index raw memory, so nothing unchecked may reach them."""

import torch
from torch import Tensor

from mapkit.errors import ArgumentError
from mapkit.kernels.reference import Shapes

Levels = tuple[tuple[int, int, int], ...]

_FLOATS = (torch.float32, torch.float16, torch.bfloat16)


def as_shapes(shapes: Shapes) -> Tensor:
    """Return `shapes` as an (L, 2) integer tensor."""
    try:
        tensor = shapes if isinstance(shapes, Tensor) else torch.tensor(shapes)
    except (TypeError, ValueError, RuntimeError) as error:
        raise ArgumentError(f"shapes must be (L, 2) heights and widths, not {shapes!r}.") from error
    if tensor.ndim != 2 or tensor.shape[1] != 2 or tensor.dtype not in (torch.int32, torch.int64):
        raise ArgumentError(f"shapes must be (L, 2) integers, not {tuple(tensor.shape)} {tensor.dtype}.")
    return tensor


def check_tensors(**tensors: Tensor) -> None:
    """Check that all are floating-point tensors on the device of `value`."""
    for name, tensor in tensors.items():
        if not isinstance(tensor, Tensor):
            raise ArgumentError(f"{name} must be a tensor, not {type(tensor).__name__}.")
        if tensor.device != tensors["value"].device:
            raise ArgumentError(f"{name} is on {tensor.device}, but value is on {tensors['value'].device}.")
        if tensor.dtype not in _FLOATS and not (tensor.dtype == torch.float64 and tensor.is_cpu):
            raise ArgumentError(
                f"{name} must be float32, float16 or bfloat16 (or float64 on the CPU), not {tensor.dtype}."
            )


def check_layout(name: str, tensor: Tensor, **sizes: int | None) -> None:
    """Check a tensor's axes, given in order by name. None admits any size."""
    fits = tensor.ndim == len(sizes) and all(
        size is None or size == actual for size, actual in zip(sizes.values(), tensor.shape, strict=True)
    )
    if not fits:
        layout = ", ".join(axis if size is None else f"{axis}={size}" for axis, size in sizes.items())
        raise ArgumentError(f"{name} must have shape ({layout}), not {tuple(tensor.shape)}.")


def level_table(shapes: Tensor, pixels: int) -> Levels:
    """List each level's height, width and first index in `value`, which holds `pixels` of them in all."""
    levels, start = [], 0
    for height, width in shapes.tolist():
        if height < 1 or width < 1:
            raise ArgumentError(f"shapes must be positive, not {shapes.tolist()}.")
        levels.append((height, width, start))
        start += height * width
    if start != pixels:
        raise ArgumentError(f"shapes {shapes.tolist()} cover {start} pixels, but value has S={pixels}.")
    return tuple(levels)
