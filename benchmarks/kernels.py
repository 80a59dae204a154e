"""Time deformable attention, forward plus backward, and an LDTR training step. Needs no geo stack.

On a CUDA device it first runs the GPU tests, and also times deformops (``pip install deformops``).
"""

import functools
import importlib.util
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from unittest import mock

import torch
import typer

from mapkit.kernels import deformable_attention, fused_deformable_attention, reference_attention
from mapkit.kernels.reference import unfuse
from mapkit.networks import decoder
from mapkit.networks.one_stage import OneStageLDTR, OneStageSettings
from mapkit.networks.one_stage_loss import OneStageObjective
from mapkit.training.devices import best_precision, choose_device
from tests.networks.windows import drawn_batch

BATCH, HEADS, WIDTH, POINTS = 2, 8, 32, 4
CASES = [(62, None), (123, None), (62, 100)]  # the finest level's side; the queries, if not one for each pixel


def median_seconds(work: Callable[[], object], device: torch.device) -> float:
    """Repeat for about a second, after warming up. GPU times include the launches."""
    module, calls = torch.get_device_module(device), 1 if device.type == "cpu" else 10
    for _ in range(2):
        work()
    times: list[float] = []
    while len(times) < 5 or sum(times) < 1:
        module.synchronize()
        start = time.perf_counter()
        for _ in range(calls):
            work()
        module.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) / calls


@functools.cache
def level_tensors(shapes: tuple, device: torch.device) -> tuple[torch.Tensor, torch.Tensor]:
    sizes = torch.tensor(shapes, device=device)
    return sizes, sizes.prod(1).cumsum(0) - sizes.prod(1)


def with_deformops(value, shapes, locations, weights):
    from deformops.registry import msda

    sizes, starts = level_tensors(tuple(map(tuple, shapes.tolist())), value.device)
    return msda(value, sizes, starts, locations.to(value.dtype), weights.flatten(3).to(value.dtype)).flatten(2)


def rivals(device: torch.device) -> dict[str, Callable]:
    operators = {"grid_sample": reference_attention}
    if device.type == "cuda":
        if importlib.util.find_spec("deformops"):
            operators["deformops"] = with_deformops
        else:
            print("deformops is not installed, so it is not timed.")
    return operators


def make_inputs(side: int, queries: int | None, dtype: torch.dtype, device: torch.device):
    """Samples lie about two pixels from their query, as in a trained encoder."""
    torch.manual_seed(0)
    shapes = torch.tensor([[-(-side // 2**level)] * 2 for level in range(4)])
    centers = torch.cat([torch.cartesian_prod(*[(torch.arange(n) + 0.5) / n] * 2).flip(1) for n, _ in shapes])
    reference = (centers if queries is None else torch.rand(queries, 2)).repeat(BATCH, 1, 1)
    layout = BATCH, reference.shape[1], HEADS, len(shapes), POINTS
    raw = reference, 2 * torch.randn(*layout, 2), torch.randn(layout)
    value = torch.randn(BATCH, len(centers), HEADS, WIDTH).to(device, dtype).requires_grad_()
    plain = [tensor.to(device).requires_grad_() for tensor in unfuse(shapes, *raw)]
    return (value, shapes, plain, [raw[0].to(device), *(tensor.to(device).requires_grad_() for tensor in raw[1:])])


def time_operators(
    side: int, queries: int | None, dtype: torch.dtype, device: torch.device, others: dict, copy_rate: float
):
    value, shapes, plain, raw = make_inputs(side, queries, dtype, device)
    upstream = torch.randn_like(deformable_attention(value, shapes, *plain))

    def timed(operator: Callable, rest: list) -> float:
        return median_seconds(
            lambda: torch.autograd.grad(operator(value, shapes, *rest), [value, *rest[-2:]], upstream), device
        )

    ours = timed(deformable_attention, plain)
    # The least traffic: inputs read twice and their gradients written, the output written and its gradient read.
    traffic = 3 * sum(tensor.nbytes for tensor in (value, *plain)) + 2 * upstream.nbytes
    parts = [f"mapkit {1000 * ours:.2f} ms ({traffic / ours / copy_rate:.0%} of copy bandwidth)"]
    parts.append(f"fused {1000 * timed(fused_deformable_attention, raw):.2f} ms")
    for name, operator in others.items():
        theirs = timed(operator, plain)
        parts.append(f"{name} {1000 * theirs:.2f} ms ({theirs / ours:.1f} times as long)")
    print(f"{upstream.shape[1]:6} queries, {dtype}: {'; '.join(parts)}", flush=True)


def time_training_step(device: torch.device, others: dict) -> None:
    batch = drawn_batch(256, copies=1 if device.type == "cpu" else 2)
    objective = OneStageObjective(OneStageLDTR(OneStageSettings(), 1), warm=False).to(
        device, memory_format=torch.channels_last
    )
    optimizer = torch.optim.AdamW(objective.parameters(), 1e-4, fused=True)

    def step() -> None:
        with best_precision(device):
            loss = objective(batch, 0.5)
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    def unfused(operator, value, shapes, *raw):
        return operator(value, shapes, *unfuse(shapes, *raw))

    forms = {"mapkit": fused_deformable_attention} | {
        name: functools.partial(unfused, one) for name, one in others.items()
    }
    for name, form in forms.items():
        with mock.patch.object(decoder, "fused_deformable_attention", form):
            taken = median_seconds(step, device)
        print(
            f"a step of the published LDTR on {len(batch.images)} windows, with {name}: {1000 * taken:.0f} ms",
            flush=True,
        )


def main(device: str | None = None, tests: bool = True, step: bool = True) -> None:
    where = choose_device(device)
    on_gpu, failed = where.type == "cuda", 0
    if on_gpu and tests:
        failed = subprocess.call([sys.executable, "-m", "pytest", "-q", "-m", "gpu", "tests/kernels", "tests/networks"])
    source, target = torch.ones(2, 2**26, device=where)
    copy_rate = 2 * source.nbytes / median_seconds(lambda: target.copy_(source), where)
    print(f"{torch.cuda.get_device_name() if on_gpu else where}: a copy moves {copy_rate / 1e9:.0f} GB/s")
    others = rivals(where)
    for dtype in (torch.float32, torch.bfloat16) if on_gpu else (torch.float32,):
        for side, queries in CASES:
            time_operators(side, queries, dtype, where, others, copy_rate)
    if step:
        time_training_step(where, others)
    raise typer.Exit(failed)


if __name__ == "__main__":
    typer.run(main)
