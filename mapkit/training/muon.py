"""Muon (Jordan et al., 2024) for convolutions. ``torch.optim.Muon`` takes matrices only."""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)


class ConvMuon(torch.optim.Optimizer):
    """Momentum whose step is made orthogonal, so that a layer learns in all directions at one pace.

    Steps are scaled to the size of AdamW's, so the two can share a learning rate and weight decay.
    """

    def __init__(self, kernels: Iterable[Tensor], weight_decay: float) -> None:
        super().__init__(kernels, {"lr": 0.0, "weight_decay": weight_decay})
        for kernel in self.param_groups[0]["params"]:
            self.state[kernel]["velocity"] = torch.zeros_like(kernel)

    @torch.no_grad()
    def step(self) -> None:  # type: ignore[override]
        """Update every kernel that has a gradient; those of one shape go together."""
        (group,) = self.param_groups
        alike = defaultdict(list)
        for kernel in group["params"]:
            if kernel.grad is not None:
                velocity = self.state[kernel]["velocity"]
                step = kernel.grad.lerp(velocity.lerp_(kernel.grad, 1 - _MOMENTUM), _MOMENTUM)
                alike[kernel.shape].append((kernel, step.permute(0, 2, 3, 1)))
        for members in alike.values():
            steps = torch.stack([step for _, step in members])
            straightened = _orthogonalize(steps.flatten(2))
            size = 0.2 * max(straightened.shape[1:]) ** 0.5
            for (kernel, _), step in zip(members, straightened.view(steps.shape), strict=True):
                kernel.mul_(1 - group["lr"] * group["weight_decay"])
                kernel.sub_(step.permute(0, 3, 1, 2), alpha=group["lr"] * size)


def _orthogonalize(matrices: Tensor) -> Tensor:
    a, b, c = _NEWTON_SCHULZ
    matrices = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-7)
    for _ in range(4):
        gram = matrices @ matrices.mT
        matrices = torch.baddbmm(matrices, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
