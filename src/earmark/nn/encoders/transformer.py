"""The parts of a base-sized transformer layer, which ATST-Frame and BEATs share."""

import torch
from torch import Tensor, nn

WIDTH, HEADS, DEPTH = 768, 12, 12


class Attention(nn.Module):
    def __init__(self, *, bias: bool) -> None:
        super().__init__()
        self.qkv = nn.Linear(WIDTH, 3 * WIDTH, bias=bias)
        self.out = nn.Linear(WIDTH, WIDTH)

    def project(self, x: Tensor) -> tuple[Tensor, ...]:
        """Queries, keys and values, each clip × head × token × channel."""
        projected: Tensor = self.qkv(x)
        return torch.unflatten(projected, 2, (3, HEADS, -1)).permute(2, 0, 3, 1, 4).unbind()

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor, logit_bias: Tensor | None = None) -> Tensor:
        heads = nn.functional.scaled_dot_product_attention(queries, keys, values, logit_bias)
        joined: Tensor = self.out(heads.transpose(1, 2).flatten(2))
        return joined


class FeedForward(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(WIDTH, 4 * WIDTH), nn.GELU(), nn.Linear(4 * WIDTH, WIDTH))
