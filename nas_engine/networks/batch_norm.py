"""Batch norm for a CPU, where it is bound by memory and by torch's kernels for few channels.

Those kernels work along one pixel's channels. Four fill no vector, and the threads' running sums
then share a cache line. Reading several pixels as one row avoids both.

With positive weights, batch norm and max pooling commute. Only the statistics then need the whole
map, and the rest of the work is on a quarter of it.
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
        if self.training and _is_large(maps) and self.num_features <= MOST_CHANNELS:
            return self._train(maps, pools=False)
        return super().forward(maps)

    def then_pool(self, maps: Tensor) -> Tensor:
        """The same as 2×2 max pooling of the output."""
        if not (_is_large(maps) and self.weight.min() > 0):
            return functional.max_pool2d(self(maps), 2)
        if self.training:
            return self._train(maps, pools=True)
        return self(functional.max_pool2d(maps, 2))

    def _train(self, maps: Tensor, pools: bool) -> Tensor:
        assert self.running_mean is not None and self.running_var is not None and self.momentum
        maps = maps.contiguous(memory_format=torch.channels_last)
        mean, variance = _moments(maps.detach(), self.weight.dtype)
        count = maps.numel() // self.num_features
        self.running_mean.lerp_(mean, self.momentum)
        self.running_var.lerp_(variance * count / (count - 1), self.momentum)
        return _Normalise.apply(maps, self.weight, self.bias, mean, variance, self.eps, pools)


def _is_large(maps: Tensor) -> bool:
    # An exported graph keeps the usual order, in which ONNX Runtime folds batch norm away.
    return maps.is_cpu and not torch.jit.is_tracing() and maps.numel() >= FEWEST_VALUES


def _rows(maps: Tensor) -> tuple[Tensor, int]:
    """Channels-last maps as a matrix, and how many pixels make a row."""
    channels = maps.shape[1]
    folds = gcd(maps.numel() // channels, 2 ** (ROW_VALUES // channels).bit_length())
    return maps.permute(0, 2, 3, 1).reshape(-1, folds * channels), folds


def _like(rows: Tensor, maps: Tensor) -> Tensor:
    return rows.view(maps.permute(0, 2, 3, 1).shape).permute(0, 3, 1, 2)


def _moments(maps: Tensor, dtype: torch.dtype) -> tuple[Tensor, Tensor]:
    """Each channel's mean and variance, pooled from those of its columns."""
    rows, folds = _rows(maps)
    # Running statistics are passed only so that bfloat16 rows give float32 results.
    unused = torch.zeros(2, rows.shape[1], dtype=dtype)
    columns = torch.batch_norm_update_stats(rows, unused[0], unused[1], 0)
    means, variances = (moment.view(folds, -1) for moment in columns)
    return means.mean(0), variances.mean(0) + means.var(0, correction=0)


class _Normalise(torch.autograd.Function):
    @staticmethod
    def forward(
        ctx: Any,
        maps: Tensor,
        weight: Tensor,
        bias: Tensor,
        mean: Tensor,
        var: Tensor,
        eps: float,
        pools: bool,
    ) -> Tensor:
        kept, places = functional.max_pool2d_with_indices(maps, (2, 2)) if pools else (maps, None)
        vectors, ctx.eps = torch.stack([mean, var, weight, bias]), eps
        ctx.save_for_backward(maps, kept, places, vectors)
        rows, folds = _rows(kept)
        mean, var, weight, bias = vectors.repeat(1, folds)
        output = torch.empty_like(kept)
        saved = torch.empty(0, dtype=mean.dtype), torch.empty(0, dtype=mean.dtype)
        torch.native_batch_norm(
            rows, weight, bias, mean, var, False, 0, eps, out=(_rows(output)[0], *saved)
        )
        return output

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        maps, kept, places, vectors = ctx.saved_tensors
        rows, folds = _rows(kept)
        mean, var, weight, _ = vectors.repeat(1, folds)
        gradient = _rows(gradient)[0].contiguous()
        # With the statistics held fixed; their own share of the gradient is added below.
        direct, *sums = torch.ops.aten.native_batch_norm_backward(
            gradient, rows, weight, mean, var, None, None, False, ctx.eps, [True] * 3
        )
        totals = torch.stack(sums).view(2, folds, -1).sum(1)
        rows, folds = _rows(maps)
        line = _through_statistics(vectors, totals / (len(rows) * folds), ctx.eps)
        slope, offset = line.repeat(1, folds).to(rows.dtype)
        if places is None:
            whole = direct.addcmul_(rows, slope).add_(offset)
        else:
            whole, by_image = torch.addcmul(offset, rows, slope), (len(maps), -1, maps.shape[1])
            places = places.permute(0, 2, 3, 1).view(by_image)
            whole.view(by_image).scatter_add_(1, places, direct.view(by_image))
        return _like(whole, maps), totals[0], totals[1], None, None, None, None


def _through_statistics(vectors: Tensor, means: Tensor, eps: float) -> Tensor:
    """The gradient by way of the mean and variance is linear in the input: slope and offset."""
    (mean, var, weight, _), (of_weight, of_bias) = vectors, means
    inverse_spread = (var + eps).rsqrt()
    slope = -weight * inverse_spread**2 * of_weight
    return torch.stack([slope, -mean * slope - weight * inverse_spread * of_bias])
