"""What each task's training minimises."""

from collections.abc import Callable

from torch import Tensor
from torch.nn import functional

from nas_engine.tasks.target import Target, TaskName

LEAST_PROBABILITY = 1e-6
# In standard deviations of the labels. A larger error counts as itself, not as its square.
SMALL_ERROR = 0.5


def _classes(logits: Tensor, labels: Tensor, _: Target) -> Tensor:
    return functional.cross_entropy(logits, labels)


def _findings(logits: Tensor, labels: Tensor, _: Target) -> Tensor:
    """One that is not known weighs nothing."""
    known = ~labels.isnan()
    return functional.binary_cross_entropy_with_logits(logits, labels.nan_to_num(), known)


def _grades(logits: Tensor, labels: Tensor, _: Target) -> Tensor:
    """A yes or no for each "at least this grade", so that a far miss costs more than a near one."""
    below = logits.float().softmax(1).cumsum(1)[:, :-1]
    is_below = functional.one_hot(labels, logits.shape[1]).cumsum(1)[:, :-1].bool()
    return -below.where(is_below, 1 - below).clamp(min=LEAST_PROBABILITY).log().sum(1).mean()


def _number(logits: Tensor, labels: Tensor, target: Target) -> Tensor:
    standardised = ((labels - target.centre) / target.spread).float()
    return functional.smooth_l1_loss(logits[:, 0], standardised, beta=SMALL_ERROR)


LOSSES: dict[TaskName, Callable[[Tensor, Tensor, Target], Tensor]] = {
    "classes": _classes,
    "multi-label": _findings,
    "ordinal": _grades,
    "regression": _number,
}
