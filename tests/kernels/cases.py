"""Inputs for the kernels, and their comparison with the float64 reference."""

import torch

from mapkit.kernels.reference import reference_attention, unfuse

SHAPES = [(5, 7), (3, 2), (1, 1)]
TOLERANCES = {torch.float64: 1e-10, torch.float32: 2e-5, torch.float16: 2e-3, torch.bfloat16: 2e-2}


def make_inputs(width=8, queries=11, dtype=torch.float32, device="cpu", fused=False, shapes=SHAPES, seed=0):
    """value, then locations and weights or reference, offsets and logits. A third of the samples fall outside."""
    torch.manual_seed(seed)
    layout = (2, queries, 3, len(shapes), 2)
    value = torch.randn(2, sum(rows * columns for rows, columns in shapes), 3, width)
    exact = torch.promote_types(dtype, torch.float32)
    if fused:
        rest = [
            torch.rand(2, queries, 2).to(exact),
            1.5 * torch.randn(*layout, 2).to(exact),
            torch.randn(layout).to(dtype),
        ]
    else:
        locations = torch.rand(*layout, 2) * 1.5 - 0.25
        # Exactly on the level's edges and corners, and far beyond them.
        special = torch.tensor([[0.0, 0.0], [1.0, 1.0], [0.0, 1.0], [1e9, 0.4], [0.4, -1e9]])[:queries]
        locations[:, : len(special), 0, :, 0] = special[:, None]
        rest = [locations.to(exact), torch.randn(layout).to(dtype)]
    return [tensor.to(device).requires_grad_() for tensor in (value.to(dtype), *rest)]


def output_and_gradients(operator, inputs, shapes=SHAPES):
    out = operator(inputs[0], shapes, *inputs[1:])
    # Eighths are exact in every precision, so both sides get the same upstream gradient.
    upstream = torch.randint(-8, 9, out.shape, generator=torch.Generator().manual_seed(1)) / 8
    return [out.detach(), *torch.autograd.grad(out, inputs, upstream.to(out))]


def truth(value, shapes, *rest):
    return reference_attention(value, shapes, *(unfuse(shapes, *rest) if len(rest) == 3 else rest))


def assert_matches_reference(operator, inputs, shapes=SHAPES):
    exact = [tensor.detach().cpu().double().requires_grad_() for tensor in inputs]
    got = output_and_gradients(operator, inputs, shapes)
    assert [result.dtype for result in got] == [inputs[0].dtype, *(tensor.dtype for tensor in inputs)]
    for result, wanted in zip(got, output_and_gradients(truth, exact, shapes), strict=True):
        tolerance = TOLERANCES[inputs[0].dtype] * wanted.abs().max().item()
        torch.testing.assert_close(result.cpu().double(), wanted, atol=tolerance, rtol=0)
