"""Muon (Jordan et al. 2024): momentum whose singular values are evened out, which short runs gain most from.

torch's own takes only two-dimensional weights, and works in bfloat16, which most CPUs emulate slowly.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

MOMENTUM = 0.9


class Muon(torch.optim.Optimizer):
    """Steps are scaled to the size of Adam's (Liu et al. 2025), so the two share a learning rate and a decay."""

    def __init__(self, weights: Iterable[Tensor], *, lr: Tensor, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if "momentum" not in (state := self.state[weight]):
                    state["momentum"] = torch.zeros_like(weight)
                ahead = weight.grad.lerp(state["momentum"].lerp_(weight.grad, 1 - MOMENTUM), MOMENTUM).flatten(1)
                update = _orthogonalised(ahead).reshape(weight.shape) * (0.2 * max(ahead.shape) ** 0.5)
                weight.sub_(group["lr"] * update.add_(weight, alpha=group["weight_decay"]))


def _orthogonalised(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps, which bring every singular value to between about 0.7 and 1.2."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalised(matrix.T).T
    x: Tensor = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
    return x
