"""Muon (Jordan et al. 2024) for convolutions, with AdamW for all other weights.

torch's own takes only matrices, and always computes in bfloat16, which most CPUs emulate.
"""

from collections import defaultdict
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
            if weights := [each for each in group["params"] if _is_moved_here(each)]:
                self._move(weights, group)
        super().step()

    def _move(self, weights: list[Any], group: dict[str, Any]) -> None:
        """All layers at once, since a GPU waits for the host at each operation."""
        gradients = [weight.grad for weight in weights]
        for weight in weights:
            weight.grad = None  # so that AdamW passes it over
            if not (slots := self.state[weight]):
                # AdamW looks for a step count when it loads a checkpoint.
                slots.update(step=torch.zeros(()), momentum=torch.zeros_like(weight))
        momenta = [self.state[weight]["momentum"] for weight in weights]
        beta, rate = group["betas"][0], RATE * group["lr"]
        torch._foreach_lerp_(momenta, gradients, 1 - beta)
        torch._foreach_lerp_(gradients, momenta, beta)
        filters = [weight.movedim(1, -1) for weight in weights]
        matrices = [gradient.movedim(1, -1).flatten(1) for gradient in gradients]
        found = orthogonalised(matrices, self.precision, pads=not weights[0].is_cpu)
        steps = [
            step.unflatten(1, each.shape[1:]) for step, each in zip(found, filters, strict=True)
        ]
        torch._foreach_mul_(weights, 1 - rate * group["weight_decay"])
        torch._foreach_sub_(filters, steps, alpha=rate)


def _is_moved_here(weight: Tensor) -> bool:
    return weight.grad is not None and weight.ndim >= 4 and weight.shape[1] >= FEWEST_CHANNELS


def orthogonalised(matrices: list[Tensor], precision: torch.dtype, pads: bool) -> list[Tensor]:
    """With their singular values pushed towards 1, by Newton and Schulz's iteration.

    Those of one shape are stacked. With `pads` all are, since rows of zeros change nothing.
    """
    wide = [each.T if len(each) > each.shape[1] else each for each in matrices]
    heaps = defaultdict(list)
    for at, matrix in enumerate(wide):
        heaps[None if pads else matrix.shape].append(at)
    for places in heaps.values():
        heap = [wide[at] for at in places]
        stack = heap[0].new_zeros(len(heap), max(map(len, heap)), max(m.shape[1] for m in heap))
        torch._foreach_copy_(_corners(stack, heap), heap)
        stack = (stack / (torch.linalg.matrix_norm(stack, keepdim=True) + 1e-7)).to(precision)
        for _ in range(ROUNDS):
            gram = stack.bmm(stack.mT)
            stack = stack.baddbmm(gram.baddbmm(gram, gram, beta=B, alpha=C), stack, beta=A)
        for at, corner in zip(places, _corners(stack.to(heap[0].dtype), heap), strict=True):
            wide[at] = corner
    return [
        new if new.shape == old.shape else new.T for new, old in zip(wide, matrices, strict=True)
    ]


def _corners(stack: Tensor, matrices: list[Tensor]) -> list[Tensor]:
    return [stack[at, : len(each), : each.shape[1]] for at, each in enumerate(matrices)]
