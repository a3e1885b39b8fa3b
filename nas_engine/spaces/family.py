"""What every family of networks says about one of its members, with no need of torch."""

from abc import abstractmethod
from math import prod
from typing import Any, ClassVar, Self

from nas_engine.core.values import Value
from nas_engine.settings.config import Settings
from nas_engine.spaces.values import Shape, Size

# Of the time of a training step, once the early layers have settled.
SETTLED_COST = 0.65
# Sides are then a multiple of what a trunk shrinks them by.
SMALLER, TRUNK_STRIDE, LEAST_PIXELS_TO_SHRINK = 2 / 3, 16, 90**2
# Of the usual zoom. In a whole scan, a size is a measurement.
TRUE_SCALE_ZOOM = 1 / 3


class Family(Value):
    input: Shape
    classes: int
    # Of a whole scan, which it then takes at once. None for one picture or slice at a time.
    slices: int | None = None
    # The share of each side of the prepared scan that it reads, about the centre.
    middle: float = 1
    # How long it trains, against a stack of plain convolutions that does the same work.
    slowness: ClassVar[float] = 1

    @abstractmethod
    def size(self) -> Size: ...

    @abstractmethod
    def lines(self) -> list[str]:
        """Its layers in words."""

    def outline(self) -> str:
        shape = " × ".join(map(str, (self.input.channels, *self.sides)))
        part = f", from the middle {self.middle:.0%} of each side" if self.middle < 1 else ""
        return "\n".join([f"input: {shape}{part}", *self.lines()])

    @property
    def sides(self) -> tuple[int, ...]:
        """Of its input."""
        return (*([self.slices] if self.slices else []), *self.input[1:])

    @property
    def is_foreign(self) -> bool:
        """Made by others: its size is an estimate, and a copy is tried out before it trains."""
        return False

    @property
    def scales_its_input(self) -> bool:
        """Whether it applies the scaling of its published weights for itself."""
        return False

    @property
    def lineage(self) -> str:
        """Equal for the networks of a race that descend from one start."""
        return self.published_weights or self.title

    @property
    def published_weights(self) -> str | None:
        """timm's name for the weights that a first training starts from, if they are not random."""
        return None

    def at_full_size(self, settings: Settings) -> Self:
        """The network as a finalist trains it."""
        return self

    @property
    def is_depthwise(self) -> bool:
        return False

    def recipe(self, settings: Settings) -> dict[str, Any]:
        """The settings in which its training differs from its run's."""
        return {"zoom": settings.zoom * TRUE_SCALE_ZOOM} if self.slices else {}

    @property
    def title(self) -> str:
        return self.published_weights or "random weights"

    @property
    def cost(self) -> float:
        """The time to train on one image, in multiply-adds."""
        return self.size().work * self.slowness

    @property
    def settles(self) -> bool:
        """Whether its early layers stop learning before the others, which saves time."""
        return False

    @property
    def hurried_sides(self) -> tuple[int, ...] | None:
        """The smaller input that it begins on where time is short, if it has one."""
        if not self.settles or prod(self.sides[-2:]) < LEAST_PIXELS_TO_SHRINK:
            return None
        smaller = (TRUNK_STRIDE * round(SMALLER * side / TRUNK_STRIDE) for side in self.sides[-2:])
        return (*self.sides[:-2], *smaller)

    @property
    def final_cost(self) -> float:
        return self.cost * (SETTLED_COST if self.settles else 1)

    @property
    def credit(self) -> str | None:
        """The source of its published weights, and their licence."""
        name = self.published_weights
        return name and f"{name} (huggingface.co/timm/{name}, under the licence given there)"
