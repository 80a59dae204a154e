"""Deformable attention on CUDA.

A program takes a run of queries for one head, because neighboring queries sample neighboring
pixels. With FUSED, `points` are offsets from `reference` and `weights` are logits.
"""

import functools
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from mapkit.kernels.checks import Levels

_TILES = [(8, 2), (1, 1), (4, 1), (16, 4), (32, 4), (32, 8), (64, 8)]  # queries a program, and its warps
_MAX_TILE = 4096  # values; a larger accumulator spills out of registers


def _usable_configs(configs: list, _: dict, **constants: Any) -> list:
    usable = [config for config in configs if config.kwargs["BLOCK_Q"] * constants["BLOCK_D"] <= _MAX_TILE]
    usable = usable or [min(configs, key=lambda config: config.kwargs["BLOCK_Q"])]
    # Timing could pick another tile in another run, and with it another order of sums.
    return usable[:1] if constants["EXACT"] else usable


_autotune = functools.partial(
    triton.autotune,
    configs=[triton.Config({"BLOCK_Q": queries}, num_warps=warps) for queries, warps in _TILES],
    key=["size_class", "D", "L", "P", "FUSED", "EXACT"],
    prune_configs_by={"early_config_prune": _usable_configs},
)


@triton.jit
def _place(queries: tl.int32, H: tl.constexpr, BLOCK_Q: tl.constexpr) -> tuple:
    """This program's batch item, head, queries (counted across the batch) and which of those exist."""
    runs = tl.cdiv(queries, BLOCK_Q)
    job = tl.program_id(0) // runs
    query = tl.program_id(0) % runs * BLOCK_Q + tl.arange(0, BLOCK_Q)
    item = (job // H).to(tl.int64)
    return item, job % H, item * queries + query, query < queries


@triton.jit
def _softmax_terms(logits: tl.tensor, live: tl.tensor, K: tl.constexpr, BLOCK_K: tl.constexpr) -> tuple:
    """Each query's softmax over its K logits, and the logarithm of its denominator."""
    k = tl.arange(0, BLOCK_K)[None, :]
    row = tl.load(logits[:, None] + k, live[:, None] & (k < K), other=0).to(tl.float32)
    row = tl.where(k < K, row, float("-inf"))
    peak = tl.max(row, 1)
    log_total = peak + tl.log(tl.sum(tl.exp(row - peak[:, None]), 1))
    return tl.exp(row - log_total[:, None]), log_total


@triton.jit
def _axis(point: tl.tensor, origin: tl.tensor, live: tl.tensor, size: tl.int32, FUSED: tl.constexpr) -> tuple:
    """The pixel at or before a sample, the sample's distance past it, and whether it and the next exist."""
    given = tl.load(point, live, other=0).to(tl.float32)
    position = (origin * size + given if FUSED else given * size) - 0.5
    near = live & (position >= -1) & (position < size)
    position = tl.where(near, position, 0.0)
    floor = tl.floor(position)
    low = floor.to(tl.int32)
    return low, position - floor, near & (low >= 0), near & (low + 1 < size)


@triton.jit
def _gather(pointers: tl.tensor, exists: tl.tensor, lanes: tl.tensor) -> tl.tensor:
    return tl.load(pointers, exists[:, None] & lanes, other=0).to(tl.float32)


@triton.jit
def _scatter(pointers: tl.tensor, amount: tl.tensor, exists: tl.tensor, lanes: tl.tensor) -> None:
    tl.atomic_add(pointers, amount.to(pointers.dtype.element_ty), exists[:, None] & lanes, sem="relaxed")


@_autotune()
@triton.jit(do_not_specialize=["size_class"])
def forward_kernel(
    value: tl.tensor,
    levels: tl.tensor,
    points: tl.tensor,
    weights: tl.tensor,
    reference: tl.tensor,
    out: tl.tensor,
    pixels: tl.int32,
    queries: tl.int32,
    size_class: tl.int32,
    H: tl.constexpr,
    D: tl.constexpr,
    L: tl.constexpr,
    P: tl.constexpr,
    FUSED: tl.constexpr,
    EXACT: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BLOCK_Q: tl.constexpr,
) -> None:
    item, head, query, live = _place(queries, H, BLOCK_Q)
    channel = tl.arange(0, BLOCK_D)[None, :]
    lanes = channel < D
    first = (query * H + head) * (L * P)
    origin_x, origin_y = 0.0, 0.0
    if FUSED:
        origin_x = tl.load(reference + 2 * query, live, other=0).to(tl.float32)
        origin_y = tl.load(reference + 2 * query + 1, live, other=0).to(tl.float32)
        _, log_total = _softmax_terms(weights + first, live, L * P, BLOCK_K)

    total = tl.zeros((BLOCK_Q, BLOCK_D), tl.float32)
    for level in range(L):
        rows, columns = tl.load(levels + 3 * level), tl.load(levels + 3 * level + 1)
        base = value + ((item * pixels + tl.load(levels + 3 * level + 2)) * H + head) * D + channel
        for p in tl.static_range(P):
            sample = first + level * P + p
            x, dx, west, east = _axis(points + 2 * sample, origin_x, live, columns, FUSED)
            y, dy, north, south = _axis(points + 2 * sample + 1, origin_y, live, rows, FUSED)
            weight = tl.load(weights + sample, live, other=0).to(tl.float32)
            if FUSED:
                weight = tl.exp(weight - log_total)
            top = base + (y * columns + x).to(tl.int64)[:, None] * (H * D)
            bottom = top + columns * (H * D)
            up, down = weight * (1 - dy), weight * dy
            total += (up * (1 - dx))[:, None] * _gather(top, north & west, lanes)
            total += (up * dx)[:, None] * _gather(top + H * D, north & east, lanes)
            total += (down * (1 - dx))[:, None] * _gather(bottom, south & west, lanes)
            total += (down * dx)[:, None] * _gather(bottom + H * D, south & east, lanes)
    tl.store(out + (query * H + head)[:, None] * D + channel, total, live[:, None] & lanes)


@_autotune(reset_to_zero=["grad_value"])
@triton.jit(do_not_specialize=["size_class"])
def backward_kernel(
    value: tl.tensor,
    levels: tl.tensor,
    points: tl.tensor,
    weights: tl.tensor,
    reference: tl.tensor,
    grad: tl.tensor,
    unit: tl.tensor,
    grad_value: tl.tensor,
    grad_points: tl.tensor,
    grad_weights: tl.tensor,
    pixels: tl.int32,
    queries: tl.int32,
    size_class: tl.int32,
    H: tl.constexpr,
    D: tl.constexpr,
    L: tl.constexpr,
    P: tl.constexpr,
    FUSED: tl.constexpr,
    EXACT: tl.constexpr,
    BLOCK_D: tl.constexpr,
    BLOCK_K: tl.constexpr,
    BLOCK_Q: tl.constexpr,
) -> None:
    item, head, query, live = _place(queries, H, BLOCK_Q)
    channel = tl.arange(0, BLOCK_D)[None, :]
    lanes = channel < D
    first = (query * H + head) * (L * P)
    k = tl.arange(0, BLOCK_K)[None, :]
    origin_x, origin_y = 0.0, 0.0
    if FUSED:
        origin_x = tl.load(reference + 2 * query, live, other=0).to(tl.float32)
        origin_y = tl.load(reference + 2 * query + 1, live, other=0).to(tl.float32)
        shares, log_total = _softmax_terms(weights + first, live, L * P, BLOCK_K)
    incoming = _gather(grad + (query * H + head)[:, None] * D + channel, live, lanes)
    outgoing = incoming / tl.load(unit) if EXACT else incoming

    by_weight = tl.zeros((BLOCK_Q, BLOCK_K), tl.float32)
    for level in range(L):
        rows, columns = tl.load(levels + 3 * level), tl.load(levels + 3 * level + 1)
        base = ((item * pixels + tl.load(levels + 3 * level + 2)) * H + head) * D + channel
        for p in tl.static_range(P):
            sample = first + level * P + p
            x, dx, west, east = _axis(points + 2 * sample, origin_x, live, columns, FUSED)
            y, dy, north, south = _axis(points + 2 * sample + 1, origin_y, live, rows, FUSED)
            weight = tl.load(weights + sample, live, other=0).to(tl.float32)
            if FUSED:
                weight = tl.exp(weight - log_total)
            top = base + (y * columns + x).to(tl.int64)[:, None] * (H * D)
            bottom = top + columns * (H * D)
            nw = tl.sum(incoming * _gather(value + top, north & west, lanes), 1)
            ne = tl.sum(incoming * _gather(value + top + H * D, north & east, lanes), 1)
            sw = tl.sum(incoming * _gather(value + bottom, south & west, lanes), 1)
            se = tl.sum(incoming * _gather(value + bottom + H * D, south & east, lanes), 1)

            up, down = weight * (1 - dy), weight * dy
            _scatter(grad_value + top, (up * (1 - dx))[:, None] * outgoing, north & west, lanes)
            _scatter(grad_value + top + H * D, (up * dx)[:, None] * outgoing, north & east, lanes)
            _scatter(grad_value + bottom, (down * (1 - dx))[:, None] * outgoing, south & west, lanes)
            _scatter(grad_value + bottom + H * D, (down * dx)[:, None] * outgoing, south & east, lanes)

            upper, lower = nw + dx * (ne - nw), sw + dx * (se - sw)
            by_x, by_y = up * (ne - nw) + down * (se - sw), weight * (lower - upper)
            tl.store(grad_points + 2 * sample, by_x if FUSED else by_x * columns, live)
            tl.store(grad_points + 2 * sample + 1, by_y if FUSED else by_y * rows, live)
            by_weight = tl.where(k == level * P + p, (upper + dy * (lower - upper))[:, None], by_weight)
    if FUSED:
        by_weight = shares * (by_weight - tl.sum(shares * by_weight, 1)[:, None])
    tl.store(grad_weights + first[:, None] + k, by_weight, live[:, None] & (k < L * P))


def forward(value: Tensor, levels: Levels, points: Tensor, weights: Tensor, reference: Tensor | None = None) -> Tensor:
    """Run the forward kernel on checked, non-empty arguments."""
    out = value.new_empty(*points.shape[:2], value.shape[2] * value.shape[3])
    _launch(forward_kernel, value, levels, points, weights, reference, out)
    return out


def backward(
    grad: Tensor, value: Tensor, levels: Levels, points: Tensor, weights: Tensor, reference: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of `value`, `points` and `weights`.

    Atomic sums of floats depend on their order. In torch's deterministic mode the gradient of
    `value` is summed in fixed point instead, as whole multiples of a `unit` that cannot overflow.
    """
    unit = None
    if torch.are_deterministic_algorithms_enabled():
        load = weights.float().abs().sum((1, 3, 4)).max() if reference is None else points.shape[1]
        unit = (grad.abs().max().float() * load * 2.0**-61).clamp(min=torch.finfo(torch.float32).tiny)
    sums = value.new_zeros(value.shape, dtype=torch.float32 if unit is None else torch.int64)
    grads = points.new_empty(points.shape), weights.new_empty(weights.shape)
    _launch(backward_kernel, value, levels, points, weights, reference, grad.contiguous(), unit, sums, *grads)
    return (sums if unit is None else sums * unit).to(value.dtype), *grads


@functools.lru_cache(maxsize=64)
def _on_device(levels: Levels, device: torch.device) -> Tensor:
    return torch.tensor(levels, dtype=torch.int32, device=device)


def _launch(
    kernel: Any, value: Tensor, levels: Levels, points: Tensor, weights: Tensor, reference: Tensor | None, *rest: Any
) -> None:
    batch, pixels, heads, width = value.shape
    _, queries, _, level_count, point_count = weights.shape
    with torch.cuda.device_of(value):
        kernel[lambda tile: (batch * heads * triton.cdiv(queries, tile["BLOCK_Q"]),)](
            value.contiguous(),
            _on_device(levels, value.device),
            points.contiguous(),
            weights.contiguous(),
            None if reference is None else reference.contiguous(),
            *rest,
            pixels,
            queries,
            (batch * heads * queries).bit_length() // 2,  # tune again only when the work grows fourfold
            H=heads,
            D=width,
            L=level_count,
            P=point_count,
            FUSED=reference is not None,
            EXACT=torch.are_deterministic_algorithms_enabled(),
            BLOCK_D=triton.next_power_of_2(width),
            BLOCK_K=triton.next_power_of_2(level_count * point_count),
        )
