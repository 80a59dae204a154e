"""Open a model of any kind."""

import torch

from mapkit.engine.model import Model
from mapkit.errors import ModelError
from mapkit.files import PathLike
from mapkit.lines.model import LineModel
from mapkit.training.model_file import read_model

_KINDS: dict[str, type[Model]] = {LineModel.kind: LineModel}


def load_model(path: PathLike) -> Model:
    """Open a file that ``model.save`` wrote."""
    weights, description = read_model(path)
    try:
        with torch.random.fork_rng(devices=[]):  # building a network draws random numbers
            return _KINDS[description["kind"]].restore(weights, description)
    except (KeyError, TypeError, ValueError, RuntimeError) as error:
        cause = " ".join(str(error).split())[:200]
        raise ModelError(
            f"{path} describes a model that this mapkit cannot build ({cause}). Upgrade mapkit."
        ) from error
