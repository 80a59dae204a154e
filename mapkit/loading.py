"""Open a model of any kind."""

import importlib

import torch

from mapkit.engine.model import Model
from mapkit.errors import ModelError
from mapkit.files import PathLike
from mapkit.training.model_file import read_model

# By name, so that only the kind that is opened gets imported.
_KINDS = {
    "lines": "LineModel",
    "symbols": "SymbolModel",
    "areas": "AreaModel",
    "buildings": "BuildingModel",
    "regions": "RegionModel",
}


def load_model(path: PathLike) -> Model:
    """Open a file that ``model.save`` wrote."""
    weights, description = read_model(path)
    try:
        name, kind = _KINDS[description["kind"]], description["kind"]
        with torch.random.fork_rng(devices=[]):  # building a network draws random numbers
            return getattr(importlib.import_module(f"mapkit.{kind}.model"), name).restore(weights, description)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ModelError(
            f"{path} describes a model that this mapkit cannot build ({cause}). Upgrade mapkit."
        ) from error
