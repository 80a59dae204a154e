"""The public operators: on numba here, and on Triton wherever there is a CUDA device."""

from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from mapkit import MapkitError
from mapkit.kernels import deformable_attention, fused_deformable_attention, reference_attention
from tests.devices import on_each_device
from tests.kernels.cases import SHAPES, assert_matches_reference, make_inputs, output_and_gradients

OPERATORS = {False: deformable_attention, True: fused_deformable_attention}
in_both_forms = pytest.mark.parametrize("fused", [False, True], ids=["plain", "fused"])


@pytest.mark.parametrize("operator", [reference_attention, deformable_attention])
def test_samples_worked_out_by_hand(operator):
    value = torch.tensor([1.0, 2.0, 3.0, 4.0, 5.0, 6.0]).view(1, 6, 1, 1).expand(1, 6, 1, 8)  # two rows of three
    cases = {(1 / 6, 0.25): 1, (5 / 6, 0.75): 6, (1 / 3, 0.5): 3, (0, 0.25): 0.5, (1, 1): 1.5, (2, 0.5): 0}
    locations = torch.tensor(list(cases)).view(1, -1, 1, 1, 1, 2)
    out = operator(value, [(2, 3)], locations, torch.full(locations.shape[:-1], 2.0))
    assert out[0, :, 0].tolist() == pytest.approx([2 * sample for sample in cases.values()], abs=1e-5)


@on_each_device
@in_both_forms
@pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16], ids=str)
@pytest.mark.parametrize("width", [5, 8, 32])
def test_values_and_gradients(device, fused, dtype, width):
    assert_matches_reference(OPERATORS[fused], make_inputs(width, dtype=dtype, device=device, fused=fused))


def test_float64_is_kept_on_the_cpu():
    assert_matches_reference(deformable_attention, make_inputs(dtype=torch.float64))


@on_each_device
@in_both_forms
def test_enough_queries_for_threads_and_many_tiles(device, fused):
    assert_matches_reference(OPERATORS[fused], make_inputs(queries=6001, device=device, fused=fused))


@on_each_device
@in_both_forms
def test_non_contiguous_inputs(device, fused):
    inputs = make_inputs(device=device, fused=fused)
    strided = [tensor.detach().transpose(0, -1).contiguous().transpose(0, -1).requires_grad_() for tensor in inputs]
    assert not any(tensor.is_contiguous() for tensor in strided)
    assert_matches_reference(OPERATORS[fused], strided)


@on_each_device
@in_both_forms
@pytest.mark.parametrize(("width", "queries"), [(8, 0), (0, 4)])
def test_empty_inputs(device, fused, width, queries):
    inputs = make_inputs(width, queries, device=device, fused=fused)
    out, *gradients = output_and_gradients(OPERATORS[fused], inputs)
    assert out.shape == (2, queries, 3 * width)
    assert [gradient.shape for gradient in gradients] == [tensor.shape for tensor in inputs]
    assert not any(gradient.any() for gradient in gradients)


@on_each_device
@pytest.mark.parametrize("bad", [float("nan"), float("inf"), -float("inf")])
def test_a_location_that_is_not_finite_reads_nothing(device, bad):
    value, locations, weights = make_inputs(device=device)
    results = output_and_gradients(
        deformable_attention, [value, torch.full_like(locations, bad).requires_grad_(), weights]
    )
    assert not any(result.any() for result in results)


@on_each_device
@in_both_forms
def test_deterministic_mode_repeats_every_bit(device, fused):
    inputs = make_inputs(queries=6001, device=device, fused=fused)
    torch.use_deterministic_algorithms(True)
    try:
        first, second = (output_and_gradients(OPERATORS[fused], inputs) for _ in range(2))
        assert_matches_reference(OPERATORS[fused], inputs)
    finally:
        torch.use_deterministic_algorithms(False)
    assert all(map(torch.equal, first, second))


@on_each_device
@in_both_forms
def test_torch_compile_takes_it_in_one_graph(device, fused):
    compiled = torch.compile(OPERATORS[fused], fullgraph=True, backend="aot_eager" if device == "cpu" else "inductor")
    shapes = torch.tensor(SHAPES)
    assert_matches_reference(compiled, make_inputs(device=device, fused=fused), shapes)


@on_each_device
def test_registration_passes_opcheck(device):
    value, locations, weights = make_inputs(device=device)
    results = torch.library.opcheck(
        torch.ops.mapkit.deformable_attention, (value, torch.tensor(SHAPES), locations, weights, None)
    )
    assert set(results.values()) == {"SUCCESS"}


@on_each_device
@in_both_forms
def test_autocast_leaves_coordinates_in_float32(device, fused):
    inputs = make_inputs(device=device, fused=fused)
    with torch.autocast(device, torch.bfloat16):
        assert_matches_reference(OPERATORS[fused], inputs)


def test_several_threads_may_call_at_once():
    value, locations, weights = (tensor.detach() for tensor in make_inputs(queries=6001))
    with ThreadPoolExecutor(4) as pool:
        results = list(
            pool.map(lambda scale: deformable_attention(value, SHAPES, locations, scale * weights), [1, 2, 4, 8])
        )
    assert all(torch.equal(result, 2**power * results[0]) for power, result in enumerate(results))


@pytest.mark.parametrize(
    ("name", "spoil"),
    [
        ("value", lambda tensor: tensor[0]),
        ("value", lambda tensor: tensor.long()),
        ("value", lambda tensor: tensor.detach().numpy()),
        ("shapes", lambda shapes: [(5, 7), (3, 2), (2, 2)]),
        ("shapes", lambda shapes: [(-5, -7), (3, 2), (1, 1)]),
        ("shapes", lambda shapes: torch.tensor(shapes).float()),
        ("shapes", lambda shapes: "large"),
        ("locations", lambda tensor: tensor[:1]),
        ("locations", lambda tensor: tensor[..., :1]),
        ("locations", lambda tensor: tensor.to("meta")),
        ("weights", lambda tensor: tensor[:, :3]),
    ],
)
def test_a_bad_argument_is_named(name, spoil):
    arguments = dict(zip(["value", "locations", "weights"], make_inputs(), strict=True), shapes=SHAPES)
    with pytest.raises(MapkitError, match=f"^{name} "):
        deformable_attention(**arguments | {name: spoil(arguments[name])})


def test_a_bad_reference_is_named():
    value, reference, offsets, logits = make_inputs(fused=True)
    with pytest.raises(MapkitError, match=r"^reference must have shape \(B=2, Q=11, xy=2\)"):
        fused_deformable_attention(value, SHAPES, reference[:, :4], offsets, logits)
