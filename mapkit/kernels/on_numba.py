"""Deformable attention on the CPU.

A job is one head of one batch item. Jobs write to separate memory, so there are no atomics and
the result does not depend on the thread count. The kernels release the GIL and run on plain
threads, because numba's own pool may not be entered from several dask threads at once.
"""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import torch
from numpy import ndarray
from torch import Tensor

from mapkit.kernels.checks import Levels
from mapkit.kernels.simd import add_scaled, dot, load, store

_SAMPLES_WORTH_A_THREAD = 100_000
_compile = numba.njit(cache=True, nogil=True)


@numba.njit(inline="always")
def _position(location: np.floating, size: int) -> tuple[int, np.floating, np.bool]:
    """A sample's pixel in a level with a rim of zeros, its distance past that pixel, and whether it is in reach."""
    position = location * np.float32(size) - np.float32(0.5)
    inside = (position >= -1) & (position < np.float32(size))
    floor = np.floor(position) if inside else position
    return int(floor) + 1 if inside else 0, position - floor, inside


@numba.njit(inline="always")
def _copy_head(array: ndarray, b: int, h: int, levels: ndarray, rimmed: ndarray, width: int, back: bool) -> None:
    """Copy one head of (B, S, H, D) into levels with rims, or `back` out of them."""
    for rows, columns, start, rimmed_start in levels:
        for y in range(rows):
            for x in range(columns):
                outer = (b * array.shape[1] + start + y * columns + x) * array.shape[2] + h
                inner = rimmed_start + (y + 1) * (columns + 2) + x + 1
                if back:
                    store(array, outer, load(rimmed, inner, width))
                else:
                    store(rimmed, inner, load(array, outer, width))


@functools.cache
def _kernels(width: int) -> tuple[Callable, Callable]:
    """Compile for one head width. A job works on a copy of its head: that stays in cache, and has the rims."""
    one = np.float32(1)

    @_compile
    def forward(
        b: int, h: int, size: int, levels: ndarray, value: ndarray, at: ndarray, weights: ndarray, out: ndarray
    ) -> None:
        pixels = np.zeros((size, width), value.dtype)
        _copy_head(value, b, h, levels, pixels, width, False)
        _, queries, heads, _, points = weights.shape
        for q in range(queries):
            total = load(pixels, 0, width)  # a corner of the rim
            for level in range(len(levels)):
                rows, columns, start = levels[level, 0], levels[level, 1], levels[level, 3]
                for p in range(points):
                    x, dx, has_x = _position(at[b, q, h, level, p, 0], columns)
                    y, dy, has_y = _position(at[b, q, h, level, p, 1], rows)
                    if has_x & has_y:
                        top, weight = start + y * (columns + 2) + x, weights[b, q, h, level, p]
                        for pixel, share in ((top, weight * (one - dy)), (top + columns + 2, weight * dy)):
                            total = add_scaled(total, share * (one - dx), load(pixels, pixel, width))
                            total = add_scaled(total, share * dx, load(pixels, pixel + 1, width))
            store(out, (b * queries + q) * heads + h, total)

    @_compile
    def backward(
        b: int,
        h: int,
        size: int,
        levels: ndarray,
        value: ndarray,
        at: ndarray,
        weights: ndarray,
        grad: ndarray,
        grad_value: ndarray,
        grad_at: ndarray,
        grad_weights: ndarray,
    ) -> None:
        pixels, sums = np.zeros((size, width), value.dtype), np.zeros((size, width), value.dtype)
        _copy_head(value, b, h, levels, pixels, width, False)
        _, queries, heads, _, points = weights.shape
        for q in range(queries):
            incoming = load(grad, (b * queries + q) * heads + h, width)
            for level in range(len(levels)):
                rows, columns, start = levels[level, 0], levels[level, 1], levels[level, 3]
                for p in range(points):
                    x, dx, has_x = _position(at[b, q, h, level, p, 0], columns)
                    y, dy, has_y = _position(at[b, q, h, level, p, 1], rows)
                    if not (has_x & has_y):
                        grad_at[b, q, h, level, p, 0] = grad_at[b, q, h, level, p, 1] = 0
                        grad_weights[b, q, h, level, p] = 0
                        continue
                    top, weight = start + y * (columns + 2) + x, weights[b, q, h, level, p]
                    bottom, up, down = top + columns + 2, weight * (one - dy), weight * dy
                    nw, ne = (dot(incoming, load(pixels, top, width)), dot(incoming, load(pixels, top + 1, width)))
                    sw = dot(incoming, load(pixels, bottom, width))
                    se = dot(incoming, load(pixels, bottom + 1, width))
                    for pixel, share in ((top, up), (bottom, down)):
                        store(sums, pixel, add_scaled(load(sums, pixel, width), share * (one - dx), incoming))
                        store(sums, pixel + 1, add_scaled(load(sums, pixel + 1, width), share * dx, incoming))
                    upper, lower = nw + dx * (ne - nw), sw + dx * (se - sw)
                    grad_weights[b, q, h, level, p] = upper + dy * (lower - upper)
                    grad_at[b, q, h, level, p, 0] = (up * (ne - nw) + down * (se - sw)) * np.float32(columns)
                    grad_at[b, q, h, level, p, 1] = weight * (lower - upper) * np.float32(rows)
        _copy_head(grad_value, b, h, levels, sums, width, True)

    return forward, backward


def forward(value: Tensor, levels: Levels, locations: Tensor, weights: Tensor) -> Tensor:
    """Run the forward kernel on checked, non-empty arguments."""
    out = torch.empty(*locations.shape[:3], value.shape[3], dtype=_exact(value))
    _launch(_kernels(value.shape[3])[0], value, levels, locations, weights, out)
    return out.flatten(2).to(value.dtype)


def backward(
    grad: Tensor, value: Tensor, levels: Levels, locations: Tensor, weights: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    """Return the gradients of `value`, `locations` and `weights`."""
    grads = [torch.empty(tensor.shape, dtype=_exact(value)) for tensor in (value, locations, weights)]
    _launch(_kernels(value.shape[3])[1], value, levels, locations, weights, grad.unflatten(2, value.shape[2:]), *grads)
    return grads[0].to(value.dtype), grads[1].to(locations.dtype), grads[2].to(weights.dtype)


def _exact(value: Tensor) -> torch.dtype:
    return torch.promote_types(value.dtype, torch.float32)


def _launch(kernel: Callable, value: Tensor, levels: Levels, *rest: Tensor) -> None:
    arrays = [tensor.detach().to(_exact(value)).contiguous().numpy() for tensor in (value, *rest)]
    rimmed_starts = np.cumsum([0, *((rows + 2) * (columns + 2) for rows, columns, _ in levels)])
    table = np.column_stack([levels, rimmed_starts[:-1]])

    def run(job: tuple[int, ...]) -> None:
        kernel(*job, rimmed_starts[-1], table, *arrays)

    jobs = np.ndindex(value.shape[0], value.shape[2])
    threads = min(torch.get_num_threads(), rest[1].numel() // _SAMPLES_WORTH_A_THREAD)
    if threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(run, jobs))
    else:
        list(map(run, jobs))
