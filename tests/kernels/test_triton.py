"""Triton with no GPU. The interpreter checks the numbers, and the compiler the types."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

triton = pytest.importorskip("triton")


def test_under_the_interpreter():
    command = [sys.executable, "-m", "pytest", "-q", "-x", str(Path(__file__).with_name("interpreted.py"))]
    run = subprocess.run(command, env=os.environ | {"TRITON_INTERPRET": "1"}, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr


@pytest.mark.parametrize("capability", [80, 90])
@pytest.mark.parametrize("direction", ["forward", "backward"])
@pytest.mark.parametrize(
    ("dtype", "width", "fused", "exact"),
    [("fp32", 32, False, False), ("bf16", 5, True, False), ("fp16", 32, True, True)],
)
def test_compiles_ahead_of_time(capability, direction, dtype, width, fused, exact):
    from triton.backends.compiler import GPUTarget
    from triton.compiler import ASTSource

    from mapkit.kernels import on_triton

    kernel = getattr(on_triton, f"{direction}_kernel").fn
    constants = {"H": 8, "D": width, "L": 4, "P": 3, "FUSED": fused, "EXACT": exact, "BLOCK_K": 16, "BLOCK_Q": 8}
    constants["BLOCK_D"] = triton.next_power_of_2(width)
    constants |= {name: None for name, used in (("reference", fused), ("unit", exact)) if not used}
    types = dict.fromkeys(["pixels", "queries", "size_class"], "i32") | dict.fromkeys(["reference", "unit"], "*fp32")
    types |= {"levels": "*i32", "grad_value": "*i64" if exact else "*fp32"} | dict.fromkeys(constants, "constexpr")
    signature = {name: types.get(name, f"*{dtype}") for name in kernel.arg_names}
    aligned = {(at,): [["tt.divisibility", 16]] for at, kind in enumerate(signature.values()) if kind[0] == "*"}
    source = ASTSource(kernel, signature, {name: constants[name] for name in signature if name in constants}, aligned)

    compiled = triton.compile(source, target=GPUTarget("cuda", capability, 32), options={"num_warps": 2})

    assert compiled.asm["cubin"]
    assert f".target sm_{capability}" in compiled.asm["ptx"]
    if (direction, capability, dtype) == ("backward", 90, "fp32"):
        assert "add.v4.f32" in compiled.asm["ptx"], "the scatter should use Hopper's vector atomics"
