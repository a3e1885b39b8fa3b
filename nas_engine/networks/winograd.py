"""A 3×3 convolution with a quarter of the multiplications, for wide layers on a CPU in float32.

Winograd's F(4×4, 3×3), as in Lavin and Gray (2016): tiles and kernels are transformed so that
convolving them is one matrix product for each of a tile's 36 places.
"""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

TILE, WINDOW = 4, 6
# Below these, the transforms cost more than they save.
FEWEST_CHANNELS, FEWEST_PIXELS = 64, 2048
# Tiles are transformed in groups that stay in the cache.
VALUES_AT_ONCE = 2**18


def _transforms() -> list[Tensor]:
    """Toom-Cook's matrices for five points and infinity, each applied along both sides."""
    points = torch.tensor([0, 1, -1, 2, -0.5], dtype=torch.float64)

    def evaluation(terms: int) -> Tensor:
        return torch.cat([torch.vander(points, terms, increasing=True), torch.eye(terms)[-1:]])

    matrices = evaluation(WINDOW).inverse().T, evaluation(3), evaluation(TILE)
    return [torch.kron(matrix.contiguous(), matrix.contiguous()).float() for matrix in matrices]


OF_WINDOW, OF_KERNEL, OF_TILE = _transforms()


class Convolution(nn.Conv2d):
    """The same function and the same weights as its parent class."""

    def forward(self, maps: Tensor) -> Tensor:
        return _Winograd.apply(maps, self.weight) if self._gains(maps) else super().forward(maps)

    def _gains(self, maps: Tensor) -> bool:
        if not maps.is_cpu or torch.is_autocast_enabled("cpu") or torch.jit.is_tracing():
            return False
        if (self.kernel_size, self.stride, self.bias) != ((3, 3), (1, 1), None):
            return False
        count, channels, height, width = maps.shape
        filled = height * width / (_round_up(height) * _round_up(width))
        wide = filled * min(channels, self.out_channels) >= FEWEST_CHANNELS
        return wide and count * height * width >= FEWEST_PIXELS and maps.dtype == OF_TILE.dtype


class _Winograd(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, maps: Tensor, weight: Tensor) -> Tensor:
        ctx.save_for_backward(maps, weight)
        return _convolve(maps, weight.transpose(0, 1))[0]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor, Tensor]:
        """Both gradients are correlations with the same windows, which are transformed once."""
        maps, weight = ctx.saved_tensors
        of_maps, products = _convolve(gradient, weight.flip(2, 3), maps)
        of_weight = (OF_KERNEL.T @ products.flatten(1)).flip(0).view(3, 3, *weight.shape[:2])
        return of_maps, of_weight.permute(2, 3, 0, 1)


def _convolve(maps: Tensor, weight: Tensor, other: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """`weight` is inputs × outputs × 3 × 3. Also sums each window times the tile of `other`."""
    count, channels, height, width = maps.shape
    filters = weight.shape[1]
    kernels = (OF_KERNEL @ weight.permute(2, 3, 0, 1).reshape(9, -1)).view(-1, channels, filters)
    products = torch.zeros_like(kernels) if other is not None else kernels
    result = maps.new_empty(count, _round_up(height), _round_up(width), filters)
    size = max(1, VALUES_AT_ONCE // max(channels, filters) // (height * width))
    for first in range(0, count, size):
        part = slice(first, first + size)
        windows = _transformed(OF_WINDOW, _tiles(_padded(maps[part], 1), WINDOW))
        tiles = _tiles(result[part], TILE)
        tiles.copy_((OF_TILE.T @ windows.bmm(kernels).flatten(1)).view(tiles.shape))
        if other is not None:
            products.baddbmm_(
                windows.mT, _transformed(OF_TILE, _tiles(_padded(other[part], 0), TILE))
            )
    return result[:, :height, :width].contiguous().permute(0, 3, 1, 2), products


def _padded(maps: Tensor, border: int) -> Tensor:
    """As N × H × W × C, filled up to whole tiles."""
    below, right = (_round_up(side) - side + border for side in maps.shape[2:])
    pixels = maps.permute(0, 2, 3, 1)
    return (
        functional.pad(pixels, (0, 0, border, right, border, below)) if below or right else pixels
    )


def _tiles(pixels: Tensor, side: int) -> Tensor:
    """A view with the place in a tile first, and the channel last."""
    return pixels.unfold(1, side, TILE).unfold(2, side, TILE).permute(4, 5, 0, 1, 2, 3)


def _transformed(matrix: Tensor, tiles: Tensor) -> Tensor:
    return (matrix @ tiles.reshape(matrix.shape[1], -1)).view(len(matrix), -1, tiles.shape[-1])


def _round_up(side: int) -> int:
    return -(-side // TILE) * TILE
