"""Muon (Jordan et al. 2024) for convolutions, with AdamW for all other weights.

torch's own takes only matrices, and always computes in bfloat16, which most CPUs emulate.
"""

from typing import Any

import torch
from torch import Tensor, optim

# Muon's rate, as a multiple of AdamW's.
RATE = 5
# Jordan's quintic. Three rounds train as well as his five.
ROUNDS, (A, B, C) = 3, (3.4445, -4.775, 2.0315)
# A filter that reads the image, or one channel, is too narrow to orthogonalise.
FEWEST_CHANNELS = 4


class Muon(optim.AdamW):
    def __init__(
        self, groups: list[dict[str, Any]], precision: torch.dtype, momentum: float
    ) -> None:
        super().__init__(groups, betas=(momentum, 0.999), fused=True)
        self.precision = torch.bfloat16 if precision == torch.bfloat16 else torch.float32
        # Makes float16's scaler unscale the gradients first, which a fused step does for itself.
        self._step_supports_amp_scaling = False

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in group["params"]:
                if weight.ndim >= 4 and weight.shape[1] >= FEWEST_CHANNELS:
                    self._move(weight, group)
        super().step()

    def _move(self, weight: Tensor, group: dict[str, Any]) -> None:
        # Without a gradient, the weight is passed over by AdamW.
        gradient, weight.grad = weight.grad, None
        if gradient is None:
            return
        if not (slots := self.state[weight]):
            # AdamW looks for a step count when it loads a checkpoint.
            slots.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        beta, rate = group["betas"][0], RATE * group["lr"]
        ahead = gradient.lerp_(slots["momentum"].lerp_(gradient, 1 - beta), beta)
        filters = weight.mul_(1 - rate * group["weight_decay"]).movedim(1, -1)
        direction = orthogonalised(ahead.movedim(1, -1).flatten(1), self.precision)
        filters.sub_(direction.reshape(filters.shape), alpha=rate)


def orthogonalised(matrix: Tensor, precision: torch.dtype) -> Tensor:
    """With its singular values pushed towards 1, by Newton and Schulz's iteration."""
    if len(matrix) > matrix.shape[1]:
        return orthogonalised(matrix.T, precision).T
    matrix = (matrix / (matrix.norm() + 1e-7)).to(precision)
    for _ in range(ROUNDS):
        gram = matrix @ matrix.T
        matrix = matrix.addmm(gram.addmm(gram, gram, beta=B, alpha=C), matrix, beta=A)
    return matrix
