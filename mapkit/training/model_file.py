"""The model file: safetensors, with one JSON description in its metadata. Nothing is unpickled."""

import hashlib
import json
from pathlib import Path
from typing import Any

import safetensors
import safetensors.torch
import torch

from mapkit.errors import ModelError
from mapkit.files import PathLike, replacing

FORMAT_VERSION = 1
_KEY = "mapkit"


def write_model(path: PathLike, weights: dict[str, torch.Tensor], description: dict[str, Any]) -> None:
    """Write weights and their description, atomically."""
    header = json.dumps({"format": FORMAT_VERSION, "digest": digest(weights), **description})
    with replacing(path) as draft:
        draft.write_bytes(safetensors.torch.save(_plain(weights), {_KEY: header}))


def read_model(path: PathLike) -> tuple[dict[str, torch.Tensor], dict[str, Any]]:
    """Read what `write_model` wrote."""
    if not Path(path).expanduser().is_file():
        raise ModelError(f"{path} does not exist or is not a file. Name a file that model.save() wrote.")
    try:
        with safetensors.safe_open(Path(path).expanduser(), "pt") as file:
            description = json.loads((file.metadata() or {})[_KEY])
            if description["format"] > FORMAT_VERSION:
                raise ModelError(f"{path} has format {description['format']}, from a later mapkit. Upgrade mapkit.")
            weights = {name: file.get_tensor(name).clone() for name in file.keys()}  # noqa: SIM118 (not a dict)
            intact = description["digest"] == digest(weights)
    except (safetensors.SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        cause = "it has no mapkit description" if isinstance(error, KeyError) else error
        raise ModelError(
            f"{path} is not a whole mapkit model ({cause}). Name a file that model.save() wrote."
        ) from error
    if not intact:
        raise ModelError(f"{path} is damaged: its weights do not match their checksum. Copy it again.")
    return weights, description


def digest(weights: dict[str, torch.Tensor]) -> str:
    """Hash the weights' names and bytes."""
    hasher = hashlib.sha256()
    for name, tensor in sorted(_plain(weights).items()):
        hasher.update(name.encode() + tensor.flatten().view(torch.uint8).numpy().tobytes())
    return hasher.hexdigest()


def _plain(weights: dict[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    return {name: tensor.detach().cpu().contiguous() for name, tensor in weights.items()}
