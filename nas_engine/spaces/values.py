"""What every architecture is described with."""

from collections.abc import Sequence
from dataclasses import dataclass
from operator import add
from typing import NamedTuple

from nas_engine.settings.config import Flips

ACTIVATION_WORK, PARAMETER_WORK = 120, 3
# The axes that each view flips: -1 is across the columns, and -2 across the rows.
VIEWS: dict[Flips, list[list[int]]] = {
    "none": [[]],
    "horizontal": [[], [-1]],
    "both": [[], [-1], [-2], [-2, -1]],
}


def middle_sides(sides: Sequence[int], share: float) -> tuple[int, ...]:
    """As much is left out at one end as at the other, so that a mirror shows the same part."""
    return tuple(side - 2 * int(side * (1 - share) / 2) for side in sides)


class Shape(NamedTuple):
    channels: int
    height: int
    width: int


@dataclass(frozen=True)
class Size:
    """What a network, or a part of one, costs. Work is counted for one image."""

    convolution_parameters: int = 0
    head_parameters: int = 0
    multiply_adds: int = 0
    activations: int = 0

    @property
    def parameters(self) -> int:
        return self.convolution_parameters + self.head_parameters

    @property
    def work(self) -> int:
        """Time to train on, in multiply-adds. A small network mostly moves activations."""
        moved = ACTIVATION_WORK * self.activations + PARAMETER_WORK * self.parameters
        return self.multiply_adds + moved

    def record(self) -> dict[str, int]:
        shown = ("parameters", "convolution_parameters", "head_parameters", "multiply_adds")
        return {name: getattr(self, name) for name in shown}

    def __add__(self, other: "Size") -> "Size":
        return Size(*map(add, vars(self).values(), vars(other).values()))


def convolution_size(weights: int, vectors: int, output: Shape, slices: int = 1) -> Size:
    """`vectors` counts values for each filter: 1 for a bias, 2 for batch norm."""
    pixels = slices * output.height * output.width
    return Size(weights + vectors * output.channels, 0, weights * pixels, output.channels * pixels)


def dense_size(inputs: int, units: int) -> Size:
    return Size(0, (inputs + 1) * units, inputs * units, units)
