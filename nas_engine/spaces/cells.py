"""Networks stacked from a normal and a reduction cell: the space of aging evolution."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from nas_engine.spaces.values import Shape, Size, Value, convolution_size, dense_size

CellOperation = Literal["conv", "separable", "dilated", "max pool", "average pool", "identity"]
# States 0 and 1 are a cell's aligned inputs, the older first; each node adds one state.
INPUTS = 2


class Edge(NamedTuple):
    state: int
    operation: CellOperation


Node = tuple[Edge, Edge]
Cell = tuple[Node, ...]


class PlacedCell(NamedTuple):
    nodes: Cell
    stride: int
    filters: int
    inputs: tuple[Shape, Shape]
    output: Shape


class CellNet(Value):
    kind: Literal["cells"] = "cells"
    input: Shape
    classes: int
    normal: Cell
    reduction: Cell
    filters: int
    normal_cells: int
    reductions: int

    def stack(self) -> Iterator[PlacedCell]:
        """Every cell in order: `normal_cells` normal ones before each reduction."""
        older = newer = self.input
        filters = self.filters
        stage = [(self.normal, 1)] * self.normal_cells + [(self.reduction, 2)]
        for nodes, stride in stage * self.reductions:
            filters *= stride
            height, width = -(-newer.height // stride), -(-newer.width // stride)
            output = Shape(filters * len(unused_states(nodes)), height, width)
            yield PlacedCell(nodes, stride, filters, (older, newer), output)
            older, newer = newer, output

    def size(self) -> Size:
        cells = list(self.stack())
        return sum(map(_cell_size, cells), dense_size(cells[-1].output.channels, self.classes))


def unused_states(cell: Cell) -> list[int]:
    """The states that no node reads: concatenated, they are the cell's output."""
    used = {edge.state for node in cell for edge in node}
    return [state for state in range(INPUTS + len(cell)) if state not in used]


def _cell_size(cell: PlacedCell) -> Size:
    filters = cell.filters
    aligned = cell.inputs[1]._replace(channels=filters)
    state = cell.output._replace(channels=filters)
    full = convolution_size(9 * filters**2, 2, state)
    sizes = {
        "conv": full,
        "dilated": full,
        "separable": convolution_size(9 * filters + filters**2, 2, state),
    }
    unweighted = convolution_size(0, 0, state)
    parts = [convolution_size(shape.channels * filters, 2, aligned) for shape in cell.inputs]
    parts += [sizes.get(edge.operation, unweighted) for node in cell.nodes for edge in node]
    return sum(parts, Size())
