"""Grow the target cluster, round by round, until it settles."""

import logging
from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from mapkit.networks.tggm import TGGM, Windows
from mapkit.training.devices import best_precision
from mapkit.training.loop import Budget, fit
from mapkit.training.optimization import Optimization

_log = logging.getLogger(__name__)
_ROUNDS = 7
_SETTLED = 0.005  # of the cluster may still change
_AT_ONCE = 2048


def settle(
    network: TGGM,
    windows: np.ndarray,
    first: np.ndarray,
    draw: Callable[[np.ndarray], Iterator[Windows]],
    steps: int,
    optimization: Optimization,
    device: torch.device,
) -> np.ndarray:
    """Return each window's chance of being a target, starting from the `first` guess.

    ``draw(chance)`` yields a round's batches, given the last round's chances.
    """
    chance = first
    for number in range(_ROUNDS):
        batches = (one.to(device) for one in draw(chance))
        if fit(network, batches, [], Budget(steps=steps), optimization, device).interrupted:
            raise KeyboardInterrupt
        with torch.no_grad(), best_precision(device):
            chunks = np.array_split(windows, len(windows) // _AT_ONCE + 1)
            chances = [network.chance(as_tensor(chunk).to(device)) for chunk in chunks]
        before, chance = chance, torch.cat(chances).cpu().numpy()
        _log.info("Round %d: %d of %d windows are targets.", number + 1, (chance > 0.5).sum(), len(chance))
        if number and ((chance > 0.5) != (before > 0.5)).sum() <= max(_SETTLED * (chance > 0.5).sum(), 1):
            break
    return chance


def as_tensor(windows: np.ndarray) -> Tensor:
    """Take (N, rows, columns, channels) uint8 to (N, channels, rows, columns) from 0 to 1."""
    return torch.from_numpy(np.array(windows, order="C")).permute(0, 3, 1, 2) / 255
