"""Where networks run, and in what precision."""

import torch

from mapkit.errors import ArgumentError

Device = str | torch.device | None


def choose_device(device: Device) -> torch.device:
    """Return the named device or, by default, a GPU if there is one."""
    gpu = torch.accelerator.current_accelerator(check_available=True)
    if device is None:
        return gpu or torch.device("cpu")
    try:
        chosen = torch.device(device)
    except RuntimeError as error:
        raise ArgumentError(f"device={device!r} is not a torch device. Use 'cpu', 'cuda' or 'mps'.") from error
    if chosen.type != "cpu" and (gpu is None or gpu.type != chosen.type):
        raise ArgumentError(f"device={device!r} is not available here. Leave device= out, or use 'cpu'.")
    return chosen


def best_precision(device: torch.device) -> torch.autocast:
    """Autocast to bfloat16 where the hardware has it. Emulated, it is many times slower than float32."""
    if device.type == "cpu":
        native = bool(torch.cpu.get_capabilities().get("avx512_bf16"))
    else:
        native = device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return torch.autocast(device.type, torch.bfloat16, enabled=native)
