"""The one training loop."""

import copy
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import nn

from mapkit.errors import ArgumentError
from mapkit.training.devices import best_precision
from mapkit.training.optimization import Optimization

_log = logging.getLogger(__name__)
_NOISE = 0.02  # earlier weights win only if they score this much better


@dataclass(frozen=True)
class Budget:
    """When to stop: after `minutes` from the budget's creation or after `steps`, whichever comes first."""

    minutes: float | None = None
    steps: int | None = None
    started: float = field(default_factory=time.monotonic)

    def __post_init__(self) -> None:
        for name, limit in (("minutes", self.minutes), ("steps", self.steps)):
            if limit is not None and not 0 < limit < math.inf:
                raise ArgumentError(f"{name} must be a positive number, not {limit}.")
        if self.minutes is None and self.steps is None:
            raise ArgumentError("Give minutes= or steps=, or training would never end.")

    def spent(self, step: int, since: float) -> float:
        """The share used by `step` steps that began at the time `since`."""
        by_steps = step / self.steps if self.steps else 0.0
        if not self.minutes or not step:
            return by_steps
        by_time = (time.monotonic() - since) / max(self.started + 60 * self.minutes - since, 1e-9)
        # With a step count the clock only cuts a run short, so that the same steps give the same weights.
        return by_time if not self.steps or by_time >= 1 else by_steps


@dataclass(frozen=True)
class Report:
    """The state after a step. `score` and `threshold` are those of the weights kept so far."""

    step: int = 0
    progress: float = 0.0
    loss: float = math.nan
    score: float | None = None
    threshold: float = 0.5
    interrupted: bool = False


def fit(
    objective: nn.Module,
    batches: Iterator[Any],
    held_out: Sequence[Any],
    budget: Budget,
    optimization: Optimization,
    device: torch.device,
    callback: Callable[[Report], None] = lambda report: None,
) -> Report:
    """Train until the budget is spent or the user interrupts, and leave the best weights in place.

    ``objective(batch, progress)`` returns a loss, and ``objective.evaluate(held_out)`` a score and
    a threshold. With nothing held out, the last weights are kept.
    """
    objective.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    parameters = list(objective.parameters())
    optimizers = optimization.optimizers(parameters)
    best = _Best(objective, held_out, device)
    checks, step, mean_loss, interrupted = optimization.checks(), 0, math.nan, False
    since = time.monotonic()
    try:
        while (progress := budget.spent(step, since)) < 1:
            if checks and progress >= checks[0]:
                checks = [check for check in checks if check > progress]
                best.consider()
            for group in (group for optimizer in optimizers for group in optimizer.param_groups):
                group["lr"] = optimization.rate(progress, best.scores)
            with best_precision(device):
                loss = objective(next(batches), progress)
            loss.backward()
            if not nn.utils.clip_grad_norm_(parameters, optimization.clip, foreach=True).isfinite():
                raise ArgumentError(f"Training diverged at step {step}. Lower the preset's learning_rate.")
            for optimizer in optimizers:
                optimizer.step()
                optimizer.zero_grad()
            step += 1
            mean_loss = loss.item() if step == 1 else mean_loss + (loss.item() - mean_loss) / min(step, 50)
            callback(Report(step, progress, mean_loss, best.score, best.threshold))
    except KeyboardInterrupt:
        interrupted = True
        _log.warning("Training was interrupted after %d steps. The best weights so far are kept.", step)
    best.consider()
    best.restore()
    objective.eval()
    last = Report(step, min(budget.spent(step, since), 1), mean_loss, best.score, best.threshold, interrupted)
    with suppress(KeyboardInterrupt):  # a callback may stop training that way
        callback(last)
    return last


@contextmanager
def reproducible(seed: int, exact: bool = False) -> Iterator[None]:
    """Seed torch, then put the caller's state back. `exact` asks for deterministic kernels, which a GPU needs."""
    before = (torch.are_deterministic_algorithms_enabled(), torch.is_deterministic_algorithms_warn_only_enabled())
    with torch.random.fork_rng(), torch.enable_grad():
        torch.manual_seed(seed)
        if exact and not before[0]:
            torch.use_deterministic_algorithms(True, warn_only=True)
        try:
            yield
        finally:
            torch.use_deterministic_algorithms(before[0], warn_only=before[1])


class _Best:
    """The weights that have scored best on the held-out batches."""

    def __init__(self, objective: Any, held_out: Sequence[Any], device: torch.device) -> None:
        self.objective, self.held_out, self.device = objective, held_out, device
        self.score: float | None = None
        self.threshold = Report.threshold
        self.weights: dict | None = None
        self.scores: list[float] = []

    def consider(self) -> None:
        if not self.held_out:
            return
        self.objective.eval()
        with torch.no_grad(), best_precision(self.device):
            score, threshold = self.objective.evaluate(self.held_out)
        self.objective.train()
        _log.info("Held-out score %.3f at threshold %.2f.", score, threshold)
        self.scores.append(score)
        if score >= max(self.scores) - _NOISE:
            self.score, self.threshold, self.weights = (score, threshold, copy.deepcopy(self.objective.state_dict()))

    def restore(self) -> None:
        if self.weights is not None:
            self.objective.load_state_dict(self.weights)
