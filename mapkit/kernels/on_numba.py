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

Levels = tuple[tuple[int, int, int], ...]

_SAMPLES_WORTH_A_THREAD = 100_000
# Sums may be reordered, which lets them vectorize. NaN keeps its meaning, which the border test needs.
_compile = numba.njit(cache=True, nogil=True, fastmath={"reassoc", "contract"}, error_model="numpy")


@numba.njit(inline="always", cache=True)
def _axis(position: float, size: int) -> tuple[int, int, float, float, float, float]:
    """The two pixels around a position, their shares, and the shares' slopes; all zero for a pixel outside."""
    floor = np.floor(position)
    low, fraction = int(floor), position - floor
    has_low, has_high = np.float32(low >= 0), np.float32(low + 1 < size)
    one = np.float32(1)
    return max(low, 0), min(low + 1, size - 1), (one - fraction) * has_low, fraction * has_high, -has_low, has_high


@functools.cache
def _kernels(width: int) -> tuple[Callable, Callable]:
    """Compile for one head width: a loop of known length becomes a few vector instructions."""
    half = np.float32(0.5)

    @_compile
    def forward(b: int, h: int, value: ndarray, levels: ndarray, at: ndarray, weights: ndarray, out: ndarray) -> None:
        pixels = value[b, :, h].copy()  # one head alone stays in cache
        total = np.empty(width, value.dtype)
        for q in range(at.shape[1]):
            for d in range(width):
                total[d] = 0
            for level in range(len(levels)):
                rows, columns, start = levels[level, 0], levels[level, 1], levels[level, 2]
                for p in range(at.shape[4]):
                    x = at[b, q, h, level, p, 0] * np.float32(columns) - half
                    y = at[b, q, h, level, p, 1] * np.float32(rows) - half
                    if not (-1 <= x < columns and -1 <= y < rows):
                        continue
                    x0, x1, left, right, _, _ = _axis(x, columns)
                    y0, y1, up, down, _, _ = _axis(y, rows)
                    weight = weights[b, q, h, level, p]
                    top, bottom = start + y0 * columns, start + y1 * columns
                    nw, ne = np.uint64(top + x0), np.uint64(top + x1)
                    sw, se = np.uint64(bottom + x0), np.uint64(bottom + x1)
                    up, down = up * weight, down * weight
                    for d in range(width):
                        total[d] += up * (left * pixels[nw, d] + right * pixels[ne, d]) + down * (
                            left * pixels[sw, d] + right * pixels[se, d]
                        )
            for d in range(width):
                out[b, q, h, d] = total[d]

    @_compile
    def backward(
        b: int,
        h: int,
        value: ndarray,
        levels: ndarray,
        at: ndarray,
        weights: ndarray,
        grad: ndarray,
        grad_value: ndarray,
        grad_at: ndarray,
        grad_weights: ndarray,
    ) -> None:
        pixels = value[b, :, h].copy()
        grad_pixels = np.zeros_like(pixels)
        incoming = np.empty(width, value.dtype)
        zero = value.dtype.type(0)
        for q in range(at.shape[1]):
            for d in range(width):
                incoming[d] = grad[b, q, h, d]
            for level in range(len(levels)):
                rows, columns, start = levels[level, 0], levels[level, 1], levels[level, 2]
                for p in range(at.shape[4]):
                    x = at[b, q, h, level, p, 0] * np.float32(columns) - half
                    y = at[b, q, h, level, p, 1] * np.float32(rows) - half
                    if not (-1 <= x < columns and -1 <= y < rows):
                        grad_at[b, q, h, level, p, 0] = grad_at[b, q, h, level, p, 1] = 0
                        grad_weights[b, q, h, level, p] = 0
                        continue
                    x0, x1, left, right, left_slope, right_slope = _axis(x, columns)
                    y0, y1, up, down, up_slope, down_slope = _axis(y, rows)
                    weight = weights[b, q, h, level, p]
                    top, bottom = start + y0 * columns, start + y1 * columns
                    nw, ne = np.uint64(top + x0), np.uint64(top + x1)
                    sw, se = np.uint64(bottom + x0), np.uint64(bottom + x1)
                    at_nw = at_ne = at_sw = at_se = zero
                    for d in range(width):
                        at_nw += incoming[d] * pixels[nw, d]
                        at_ne += incoming[d] * pixels[ne, d]
                        at_sw += incoming[d] * pixels[sw, d]
                        at_se += incoming[d] * pixels[se, d]
                    for corner, share in ((nw, up * left), (ne, up * right), (sw, down * left), (se, down * right)):
                        for d in range(width):
                            grad_pixels[corner, d] += (share * weight) * incoming[d]
                    upper, lower = left * at_nw + right * at_ne, left * at_sw + right * at_se
                    west, east = up * at_nw + down * at_sw, up * at_ne + down * at_se
                    grad_weights[b, q, h, level, p] = up * upper + down * lower
                    grad_at[b, q, h, level, p, 0] = (left_slope * west + right_slope * east) * weight * columns
                    grad_at[b, q, h, level, p, 1] = (up_slope * upper + down_slope * lower) * weight * rows
        for s in range(len(pixels)):
            for d in range(width):
                grad_value[b, s, h, d] = grad_pixels[s, d]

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
    first, *others = (tensor.detach().to(_exact(value)).contiguous().numpy() for tensor in (value, *rest))
    table = np.array(levels)

    def run(job: tuple[int, ...]) -> None:
        kernel(*job, first, table, *others)

    jobs = np.ndindex(value.shape[0], value.shape[2])
    threads = min(torch.get_num_threads(), rest[1].numel() // _SAMPLES_WORTH_A_THREAD)
    if threads > 1:
        with ThreadPoolExecutor(threads) as pool:
            list(pool.map(run, jobs))
    else:
        list(map(run, jobs))
