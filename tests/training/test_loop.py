import itertools

import pytest
import torch
from torch import nn

from mapkit.training.loop import Budget, fit, reproducible
from mapkit.training.optimization import Optimization

CPU = torch.device("cpu")


class Climber(nn.Module):
    """Training pulls one weight toward 10. The held-out data likes it best at `ideal`."""

    def __init__(self, ideal):
        super().__init__()
        self.weight, self.ideal, self.seen = nn.Parameter(torch.zeros(1)), ideal, []

    def forward(self, batch, progress):
        return (self.weight - 10).abs().sum()

    def evaluate(self, held_out):
        self.seen.append(self.weight.item())
        return -abs(self.weight.item() - self.ideal) + 100, self.weight.item()


def climb(objective, held_out, **options):
    return fit(objective, itertools.repeat(None), held_out, Budget(steps=100), Optimization(0.1, 0), CPU, **options)


@pytest.mark.parametrize("ideal", [0, 4.2, 10])
def test_the_best_weights_are_kept_with_their_threshold(ideal):
    objective = Climber(ideal)
    report = climb(objective, ["a batch"])
    assert objective.weight.item() == report.threshold == min(objective.seen, key=lambda seen: abs(seen - ideal))
    assert len(objective.seen) > 3


def test_every_step_is_reported_and_the_loss_falls():
    reports = []
    last = climb(Climber(0), [], callback=reports.append)
    assert [report.step for report in reports] == [*range(1, 101), 100]
    assert reports[-1] == last
    assert last.loss < reports[0].loss - 3 and (last.score, last.progress) == (None, 1)


def test_the_callers_random_state_is_put_back():
    before = torch.get_rng_state()
    with reproducible(5):
        torch.rand(3)
    assert torch.equal(torch.get_rng_state(), before)
