"""The public operators, and their registration with torch.library."""

import functools
import logging
import sys
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from mapkit.kernels.checks import as_shapes, check_layout, check_tensors, level_table
from mapkit.kernels.reference import Shapes, reference_attention, unfuse

_log = logging.getLogger(__name__)
_HAS_TRITON = sys.platform == "linux"


def deformable_attention(value: Tensor, shapes: Shapes, locations: Tensor, weights: Tensor) -> Tensor:
    """Sum weighted bilinear samples of a feature pyramid, for each query and head.

    Parameters
    ----------
    value
        (B, S, H, D): the levels' pixels, row by row, one level after another.
    shapes
        (L, 2): each level's height and width. Keep it on the CPU, to spare the GPU a wait.
    locations
        (B, Q, H, L, P, 2): x and y from 0 to 1. A sample lies at pixel ``location * size - 0.5``,
        and reads zeros outside the level.
    weights
        (B, Q, H, L, P).

    Returns
    -------
    (B, Q, H * D), in the type of `value`. Coordinates and sums are at least float32.
    """
    shapes = as_shapes(shapes)
    _check(value, shapes, locations=locations, weights=weights)
    if value.is_cpu or (value.is_cuda and _HAS_TRITON):
        # A registered operator loads torch's compiler on its first call: a second that inference can spare.
        is_plain = not torch.compiler.is_compiling() and torch.is_inference_mode_enabled()
        return (_forward if is_plain else _attend)(value, shapes, locations, weights, None)
    level_table(shapes, value.shape[1])
    _announce_torch_form(value.device.type)
    return reference_attention(value, shapes, locations, weights)


def fused_deformable_attention(
    value: Tensor, shapes: Shapes, reference: Tensor, offsets: Tensor, logits: Tensor
) -> Tensor:
    """`deformable_attention` straight from a layer's raw outputs. On CUDA it is one kernel.

    `reference` is (B, Q, 2), x and y from 0 to 1. `offsets` is (B, Q, H, L, P, 2), in pixels of
    each level. `logits` is (B, Q, H, L, P); a softmax over L and P together makes the weights.
    """
    shapes = as_shapes(shapes)
    _check(value, shapes, offsets=offsets, logits=logits)
    check_tensors(value=value, reference=reference)
    check_layout("reference", reference, B=len(value), Q=offsets.shape[1], xy=2)
    if value.is_cuda and _HAS_TRITON:
        return _attend(value, shapes, offsets, logits, reference)
    return deformable_attention(value, shapes, *unfuse(shapes, reference, offsets, logits))


def _check(value: Tensor, shapes: Tensor, **samples: Tensor) -> None:
    check_tensors(value=value, **samples)
    check_layout("value", value, B=None, S=None, H=None, D=None)
    (points_name, points), (weights_name, weights) = samples.items()
    check_layout(points_name, points, B=len(value), Q=None, H=value.shape[2], L=len(shapes), P=None, xy=2)
    check_layout(weights_name, weights, **dict(zip("BQHLP", points.shape, strict=False)))


@functools.cache
def _announce_torch_form(device: str) -> None:
    _log.warning("There is no Triton for %s on this system: deformable attention runs in plain torch.", device)


def _backend(value: Tensor) -> ModuleType:
    # Imported on first use: each is slow to load, and Triton exists on Linux only.
    if value.is_cuda:
        from mapkit.kernels import on_triton

        return on_triton
    from mapkit.kernels import on_numba

    return on_numba


def _forward(value: Tensor, shapes: Tensor, points: Tensor, weights: Tensor, reference: Tensor | None) -> Tensor:
    """With a `reference`, `points` are offsets and `weights` are logits."""
    levels = level_table(shapes, value.shape[1])
    if not value.numel() or not weights.numel():
        return _like_output(value, shapes, points, weights, reference).zero_()
    fused = () if reference is None else (reference,)
    return _backend(value).forward(value, levels, points, weights, *fused)


_attend = torch.library.custom_op("mapkit::deformable_attention", _forward, mutates_args=())


@torch.library.custom_op("mapkit::deformable_attention_backward", mutates_args=())
def _attend_backward(
    grad: Tensor, value: Tensor, shapes: Tensor, points: Tensor, weights: Tensor, reference: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    if not value.numel() or not weights.numel():
        return value.new_zeros(value.shape), points.new_zeros(points.shape), weights.new_zeros(weights.shape)
    fused = () if reference is None else (reference,)
    return _backend(value).backward(grad, value, level_table(shapes, value.shape[1]), points, weights, *fused)


@_attend.register_fake
def _like_output(value: Tensor, shapes: Tensor, points: Tensor, weights: Tensor, reference: Tensor | None) -> Tensor:
    return value.new_empty(value.shape[0], points.shape[1], value.shape[2] * value.shape[3])


@_attend_backward.register_fake
def _like_gradients(
    grad: Tensor, value: Tensor, shapes: Tensor, points: Tensor, weights: Tensor, reference: Tensor | None
) -> tuple[Tensor, Tensor, Tensor]:
    return value.new_empty(value.shape), points.new_empty(points.shape), weights.new_empty(weights.shape)


def _save_inputs(ctx: Any, inputs: tuple, output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


def _differentiate(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
    value, shapes, points, weights, reference = ctx.saved_tensors
    grad_value, grad_points, grad_weights = _attend_backward(grad, value, shapes, points, weights, reference)
    grad_reference = None
    if reference is not None and ctx.needs_input_grad[4]:
        per_level = grad_points.sum((2, 4), dtype=torch.float32)
        grad_reference = (per_level * shapes.flip(1).to(per_level)).sum(2).to(reference.dtype)
    return grad_value, None, grad_points, grad_weights, grad_reference


_attend.register_autograd(_differentiate, setup_context=_save_inputs)
