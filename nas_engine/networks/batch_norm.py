"""Batch norm that stays fast on a CPU when a layer has few channels.

torch's channels-last kernels work along one pixel's channels. Four fill no vector, and the
threads' running sums then share a cache line. Reading several pixels as one row avoids both.
"""

from math import gcd
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

ROW_VALUES = 128
MOST_CHANNELS = 24
# On smaller maps the extra calls cost more than they save.
FEWEST_VALUES = 2**17


class BatchNorm(nn.BatchNorm2d):
    """The same function and the same weights as its parent class."""

    def forward(self, maps: Tensor) -> Tensor:
        channels = maps.shape[1]
        if not (self.training and maps.is_cpu and channels <= MOST_CHANNELS):
            return super().forward(maps)
        if maps.numel() < FEWEST_VALUES:
            return super().forward(maps)
        pixels = maps.permute(0, 2, 3, 1)
        folds = gcd(maps.numel() // channels, 2 ** (ROW_VALUES // channels).bit_length())
        rows = pixels.reshape(-1, folds * channels)
        mean, variance = _moments(rows.detach(), folds, self.weight.dtype)
        self._track(mean, variance, len(rows) * folds)
        rows = _Normalise.apply(rows, self.weight, self.bias, mean, variance, self.eps)
        return rows.view(pixels.shape).permute(0, 3, 1, 2)

    def _track(self, mean: Tensor, variance: Tensor, count: int) -> None:
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * count / (count - 1), self.momentum)


def _moments(rows: Tensor, folds: int, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, pooled from those of its columns."""
    # Running statistics are passed only so that bfloat16 rows give float32 results.
    unused = torch.zeros(2, rows.shape[1], dtype=dtype)
    columns = torch.batch_norm_update_stats(rows, unused[0], unused[1], 0)
    means, variances = (moment.view(folds, -1) for moment in columns)
    return means.mean(0), variances.mean(0) + means.var(0, correction=0)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any, rows: Tensor, weight: Tensor, bias: Tensor, mean: Tensor, var: Tensor, eps: float
    ) -> Tensor:
        ctx.folds, ctx.eps = rows.shape[1] // len(weight), eps
        mean, var, weight, bias = torch.stack([mean, var, weight, bias]).repeat(1, ctx.folds)
        ctx.save_for_backward(rows, weight, mean, var)
        return functional.batch_norm(rows, mean, var, weight, bias, eps=eps)

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        rows, weight, mean, var = ctx.saved_tensors
        # With the statistics held fixed; their own share of the gradient is taken off below.
        direct, *sums = torch.ops.aten.native_batch_norm_backward(
            gradient.contiguous(), rows, weight, mean, var, None, None, False, ctx.eps, [True] * 3
        )
        sums = torch.stack(sums).view(2, ctx.folds, -1).sum(1)
        of_weight, of_bias = sums.repeat(1, ctx.folds) / (len(rows) * ctx.folds)
        inverse_spread = (var + ctx.eps).rsqrt()
        slope = weight * inverse_spread**2 * of_weight
        offset = mean * slope - weight * inverse_spread * of_bias
        direct.addcmul_(rows, slope.to(rows.dtype), value=-1).add_(offset.to(rows.dtype))
        return direct, sums[0], sums[1], None, None, None
