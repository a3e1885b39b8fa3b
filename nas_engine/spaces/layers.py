"""Networks as a tree of layers: the space of hill climbing, VGG and CAclassNET.

With `slices`, every kernel, stride and pool also spans the slices, and the network is a 3D one.
"""

from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Annotated, Literal

from pydantic import Field

from nas_engine.core.values import Value
from nas_engine.spaces.family import Family
from nas_engine.spaces.values import Shape, Size, convolution_size, dense_size


class Conv(Value):
    """A padded convolution, batch norm (or a bias in its place), then ReLU."""

    kind: Literal["conv"] = "conv"
    id: str
    filters: int
    kernel: int = 3
    stride: int = 1
    norm: bool = True


class Pool(Value):
    """Max pooling that halves each side. A last slice stays."""

    kind: Literal["pool"] = "pool"
    id: str


class Merge(Value):
    """Two branches, averaged or concatenated. An empty branch passes its input on."""

    kind: Literal["add", "concat"]
    id: str
    branches: tuple["Sequence", "Sequence"]


Layer = Annotated[Conv | Pool | Merge, Field(discriminator="kind")]
Sequence = tuple[Layer, ...]
Merge.model_rebuild()


class LayerNet(Family):
    kind: Literal["layers"] = "layers"
    body: Sequence
    head: Literal["flatten", "average", "maximum"]
    dense: tuple[int, ...] = ()
    dropout: float = 0
    # Two classes share one sigmoid unit; stock networks keep a unit for each class.
    sigmoid: bool = False
    # The timm weights that a first training starts from.
    pretrained: str | None = None

    def shapes(self) -> dict[str, tuple[Shape, Shape]]:
        """Each layer's input and output."""
        found: dict[str, tuple[Shape, Shape]] = {}
        _trace(self.body, self.input, found)
        return found

    def depths(self) -> dict[str, int]:
        """The slices in each layer's output."""
        found: dict[str, int] = {}
        _trace_depth(self.body, self.slices or 1, found)
        return found

    @property
    def dimensions(self) -> int:
        return len(self.sides)

    def head_widths(self) -> list[int]:
        last = _trace(self.body, self.input, {})
        depth = _trace_depth(self.body, self.slices or 1, {})
        pixels = depth * last.height * last.width if self.head == "flatten" else 1
        return [last.channels * pixels, *self.dense, 1 if self.sigmoid else self.classes]

    def size(self) -> Size:
        shapes, depths = self.shapes(), self.depths()
        total = sum((dense_size(*pair) for pair in pairwise(self.head_widths())), Size())
        for conv in self.convs():
            before, after = shapes[conv.id]
            weights = before.channels * conv.filters * conv.kernel**self.dimensions
            total += convolution_size(weights, 2 if conv.norm else 1, after, depths[conv.id])
        return total

    def lines(self) -> list[str]:
        units = ", ".join(map(str, self.head_widths()[1:]))
        return [*_lines(self.body, self.dimensions), f"head: {self.head}, then dense {units}"]

    @property
    def published_weights(self) -> str | None:
        return self.pretrained

    @property
    def title(self) -> str:
        if not self.slices:
            return super().title
        return "3D close-up, random weights" if self.middle < 1 else "3D, random weights"

    def convs(self) -> list[Conv]:
        return [layer for layer in walk(self.body) if isinstance(layer, Conv)]

    def rewrite(self, replace: Callable[[Layer], Sequence]) -> "LayerNet":
        """The network with each layer, at any depth, swapped for what `replace` gives."""
        return self.model_copy(update={"body": _rewrite(self.body, replace)})


def walk(layers: Sequence) -> Iterator[Layer]:
    for layer in layers:
        yield layer
        if isinstance(layer, Merge):
            for branch in layer.branches:
                yield from walk(branch)


def chain(
    input: Shape,
    blocks: list[list[int]],
    pools: int,
    kernel: int = 3,
    norm: bool = True,
    first_stride: int = 1,
) -> Sequence:
    """Blocks of convolutions; the first `pools` end in a pool while the map is big enough."""
    layers: list[Layer] = []
    side, convs = -(-min(input.height, input.width) // first_stride), 0
    for number, block in enumerate(blocks, 1):
        for filters in block:
            convs += 1
            stride = first_stride if convs == 1 else 1
            layers.append(
                Conv(id=f"conv{convs}", filters=filters, kernel=kernel, stride=stride, norm=norm)
            )
        if number <= pools and side >= 2:
            layers.append(Pool(id=f"pool{number}"))
            side //= 2
    return tuple(layers)


def _rewrite(layers: Sequence, replace: Callable[[Layer], Sequence]) -> Sequence:
    rewritten: list[Layer] = []
    for layer in layers:
        if isinstance(layer, Merge):
            branches = tuple(_rewrite(branch, replace) for branch in layer.branches)
            layer = layer.model_copy(update={"branches": branches})
        rewritten += replace(layer)
    return tuple(rewritten)


def _trace(layers: Sequence, shape: Shape, found: dict[str, tuple[Shape, Shape]]) -> Shape:
    for layer in layers:
        if isinstance(layer, Conv):
            output = Shape(layer.filters, *(-(-side // layer.stride) for side in shape[1:]))
        elif isinstance(layer, Pool):
            output = Shape(shape.channels, shape.height // 2, shape.width // 2)
        else:
            output, other = (_trace(branch, shape, found) for branch in layer.branches)
            if layer.kind == "concat":
                output = output._replace(channels=output.channels + other.channels)
        found[layer.id] = (shape, output)
        shape = output
    return shape


def _trace_depth(layers: Sequence, depth: int, found: dict[str, int]) -> int:
    for layer in layers:
        if isinstance(layer, Merge):
            depth, _ = (_trace_depth(branch, depth, found) for branch in layer.branches)
        else:
            depth = -(-depth // layer.stride) if isinstance(layer, Conv) else max(depth // 2, 1)
        found[layer.id] = depth
    return depth


def cube(side: int, dimensions: int) -> str:
    return "×".join([str(side)] * dimensions)


def _lines(layers: Sequence, dimensions: int) -> Iterator[str]:
    for layer in layers:
        if isinstance(layer, Conv):
            stride = f", stride {layer.stride}" if layer.stride > 1 else ""
            yield f"{layer.id}: {layer.filters} filters of {cube(layer.kernel, dimensions)}{stride}"
        elif isinstance(layer, Pool):
            yield f"{layer.id}: {cube(2, dimensions)} maximum"
        else:
            yield f"{layer.id}: the {'mean' if layer.kind == 'add' else 'concatenation'} of"
            for branch in layer.branches:
                first, *rest = list(_lines(branch, dimensions)) or ["its input"]
                yield f"  • {first}"
                yield from (f"    {line}" for line in rest)
