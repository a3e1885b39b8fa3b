"""Pooling that stays vectorised on a CPU when a layer has few channels."""

from math import gcd

import torch
from torch import Tensor, nn

VECTOR = 16


class Folded(nn.Module):
    """Runs a pool on several images as one, with their channels side by side."""

    def __init__(self, pool: nn.Module) -> None:
        super().__init__()
        self.pool = pool

    def forward(self, maps: Tensor) -> Tensor:
        if not maps.is_cpu or torch.jit.is_tracing() or maps.shape[1] % (VECTOR // 2) == 0:
            return self.pool(maps)
        folds = gcd(len(maps), VECTOR // gcd(VECTOR, maps.shape[1]))
        together = maps.unflatten(0, (-1, folds)).permute(0, 3, 4, 1, 2).flatten(3)
        pooled = self.pool(together.permute(0, 3, 1, 2)).permute(0, 2, 3, 1)
        apart = pooled.unflatten(3, (folds, -1)).permute(0, 3, 1, 2, 4).flatten(0, 1)
        return apart.permute(0, 3, 1, 2)
