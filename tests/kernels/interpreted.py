"""The Triton kernels on CPU tensors. `test_triton` runs this file in a process with TRITON_INTERPRET=1."""

import pytest
import torch

from mapkit.kernels import attention, on_triton
from tests.kernels.cases import assert_matches_reference, make_inputs


def on_interpreter(value, shapes, *rest):
    reference, points, weights = rest if len(rest) == 3 else (None, *rest)
    return torch.ops.mapkit.deformable_attention(value, torch.tensor(shapes), points, weights, reference)


@pytest.fixture(autouse=True)
def use_tile(monkeypatch):
    """Send CPU tensors to Triton, with one tile: there is no device to time a choice on."""
    monkeypatch.setattr(attention, "_backend", lambda value: on_triton)
    configs = {config.kwargs["BLOCK_Q"]: config for config in on_triton.forward_kernel.configs}

    def use(queries):
        for kernel in (on_triton.forward_kernel, on_triton.backward_kernel):
            monkeypatch.setattr(kernel, "configs", [configs[queries]])

    use(8)
    return use


@pytest.mark.parametrize("fused", [False, True])
@pytest.mark.parametrize(("dtype", "width"), [(torch.float32, 5), (torch.float16, 32), (torch.bfloat16, 8)])
def test_values_and_gradients(fused, dtype, width):
    assert_matches_reference(on_interpreter, make_inputs(width, dtype=dtype, fused=fused))


@pytest.mark.parametrize(("tile", "queries"), [(1, 2), (64, 70)])
def test_the_smallest_and_largest_tiles(use_tile, tile, queries):
    use_tile(tile)
    assert_matches_reference(on_interpreter, make_inputs(queries=queries))


@pytest.mark.parametrize("fused", [False, True])
def test_fixed_point_sums(fused):
    torch.use_deterministic_algorithms(True)
    try:
        assert_matches_reference(on_interpreter, make_inputs(fused=fused))
    finally:
        torch.use_deterministic_algorithms(False)


def test_a_wide_head_gets_a_small_tile_and_deterministic_mode_only_one(monkeypatch):
    monkeypatch.undo()
    configs = on_triton.forward_kernel.configs
    assert [c.kwargs["BLOCK_Q"] for c in on_triton._usable_configs(configs, {}, BLOCK_D=8192, EXACT=False)] == [1]
    assert len(on_triton._usable_configs(configs, {}, BLOCK_D=32, EXACT=True)) == 1
