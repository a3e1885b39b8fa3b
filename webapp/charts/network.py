"""A network as boxes and wires, with what differs from its parent marked. A template draws it."""

from dataclasses import dataclass, field
from itertools import pairwise

from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.cells import INPUTS, Cell, CellNet, unused_states
from nas_engine.spaces.layers import Conv, Layer, LayerNet, Merge, Sequence, cube, walk
from nas_engine.spaces.pooled import FEATURES, PooledNet
from nas_engine.spaces.trunks import TrunkNet
from nas_engine.spaces.values import Shape

# A box's middle, in lanes across and rows down.
Point = tuple[float, float]
Box = tuple[str, str, str, bool]  # its kind, name, detail, and whether it changed
LANE, ROW, BOX_WIDTH, BOX_HEIGHT = 150, 50, 138, 36
HALF_BOX, TRACK = BOX_HEIGHT / ROW / 2, 0.09


@dataclass
class Drawing:
    title: str
    boxes: list[dict[str, object]] = field(default_factory=list)
    wires: list[dict[str, object]] = field(default_factory=list)
    width: int = 0
    height: int = 0

    def box(self, at: Point, kind: str, name: str, detail: str, changed: bool = False) -> Point:
        x, y = _pixels(at)
        corner = {"left": x - BOX_WIDTH // 2, "top": y - BOX_HEIGHT // 2}
        words = {"kind": kind, "name": name, "detail": detail, "changed": changed}
        self.boxes.append({"x": x, **corner, **words})
        self.width, self.height = max(self.width, x + LANE // 2), max(self.height, y + ROW // 2)
        return at

    def wire(self, *points: Point, straight: bool = False, changed: bool = False) -> None:
        """Unless `straight`, it bends in the gap just under each point, and then runs down."""
        (x, y), *rest = map(_pixels, points)
        path = f"M{x} {y}"
        for next_x, next_y in rest:
            path += f"L{next_x} {next_y}" if straight else f"V{y + ROW // 2}H{next_x}V{next_y}"
            x, y = next_x, next_y
            self.width = max(self.width, x + 10)
        self.wires.append({"path": path, "changed": changed})


def drawings(net: Architecture, parent: Architecture | None) -> list[Drawing]:
    """A family without a drawing has only its outline."""
    draw = {"layers": _layered, "cells": _cells, "trunk": _trunk, "pooled": _pooled}.get(net.kind)
    return draw(net, parent if parent and parent.kind == net.kind else net) if draw else []  # type: ignore[operator]


def _pooled(net: PooledNet, parent: PooledNet) -> list[Drawing]:
    pooling, each = Drawing("The whole scan"), f"{FEATURES} features"
    boxes: list[Box] = [
        ("end", "scan", _size(net.input, net.slices), net.slices != parent.slices),
        ("conv", "each slice, in 2D", f"{net.slices} × {each}", False),
        ("plain", "attention", f"over slices: {each}", False),
        ("end", "dense", _outputs(net), False),
    ]
    for pair in pairwise(pooling.box((0, row), *words) for row, words in enumerate(boxes)):
        pooling.wire(*pair)
    slices = drawings(net.each, parent.each)
    for drawing in slices:
        drawing.title, drawing.boxes[-1]["detail"] = "Each slice", each
    return [pooling, *slices]


def _size(shape: Shape, slices: int | None = None) -> str:
    return " × ".join(str(side) for side in (shape.channels, slices, *shape[1:]) if side)


def _outputs(net: Architecture) -> str:
    return f"{net.classes} classes" if net.classes > 1 else "a number"


def _cells(net: CellNet, parent: CellNet) -> list[Drawing]:
    return [
        _cell("Normal cell", net.normal, parent.normal),
        _cell("Reduction cell", net.reduction, parent.reduction),
    ]


def _pixels(at: Point) -> tuple[int, int]:
    return round((at[0] + 0.5) * LANE), round((at[1] + 0.5) * ROW)


def _lanes(layers: Sequence) -> int:
    merges = (sum(map(_lanes, layer.branches)) for layer in layers if isinstance(layer, Merge))
    return max(merges, default=1)


def _trunk(net: TrunkNet, parent: TrunkNet) -> list[Drawing]:
    maps = _size(net.top.input)
    return _layered(
        net.top,
        parent.top,
        [
            ("end", "image", _size(net.input), net.input != parent.input),
            ("conv", net.trunk.title, f"{net.trunk.trained_on} weights", False),
            ("conv", f"its first {net.blocks} blocks", maps, net.blocks != parent.blocks),
        ],
    )


def _layered(net: LayerNet, parent: LayerNet, above: list[Box] | None = None) -> list[Drawing]:
    drawing, shapes, depths = Drawing("Layers"), net.shapes(), net.depths()
    before = {layer.id: layer for layer in walk(parent.body)}

    def box(layer: Layer, at: Point) -> Point:
        size = _size(shapes[layer.id][1], net.slices and depths[layer.id])
        if isinstance(layer, Conv):
            name = f"{layer.id}: {cube(layer.kernel, net.dimensions)}" + ", strided" * (
                layer.stride > 1
            )
            return drawing.box(at, "conv", name, size, before.get(layer.id) != layer)
        does = {"pool": "maximum", "add": "mean", "concat": "joined"}[layer.kind]
        return drawing.box(at, "plain", f"{layer.id}: {does}", size, layer.id not in before)

    def stack(layers: Sequence, lane: float, last: Point) -> Point:
        for layer in layers:
            ends, lanes = [last], [lane]
            if isinstance(layer, Merge):
                left, right = map(_lanes, layer.branches)
                lanes = [lane - right / 2, lane + left / 2]
                ends = [stack(*pair, last) for pair in zip(layer.branches, lanes, strict=True)]
            row = max(end[1] for end in ends)
            last = box(layer, (lane, row + 1))
            for end, own in zip(ends, lanes, strict=True):
                drawing.wire(end, *[(own, row)] * (end[1] < row), last)
        return last

    middle = (_lanes(net.body) - 1) / 2
    source = "middle of the scan" if net.middle < 1 else "scan" if net.slices else "image"
    above = above or [("end", source, _size(net.input, net.slices), False)]
    points = [drawing.box((middle, row), *words) for row, words in enumerate(above)]
    for pair in pairwise(points):
        drawing.wire(*pair)
    last, classes = stack(net.body, middle, points[-1]), _outputs(net)
    head = drawing.box(
        (middle, last[1] + 1), "end", f"{net.head}, dense", classes, net.head != parent.head
    )
    drawing.wire(last, head)
    return [drawing]


def _cell(title: str, cell: Cell, before: Cell) -> Drawing:
    """A state that is read further down runs there beside the boxes, on a track of its own."""
    drawing = Drawing(title)
    left = TRACK * ((INPUTS + len(cell) + 1) // 2)
    states = [
        drawing.box((left + state, 0), "end", f"state {state}", words)
        for state, words in enumerate(("two cells before", "the cell before"))
    ]

    def feed(state: int, to: Point, changed: bool = False) -> None:
        (lane, row), top = states[state], (to[0], to[1] - HALF_BOX)
        if to[1] - row < 2:
            drawing.wire((lane, row + HALF_BOX), top, straight=True, changed=changed)
            return
        track = left + (
            1.5 + TRACK * (state // 2 + 0.5) if state % 2 else -0.5 - TRACK * (state // 2 + 0.5)
        )
        drawing.wire(
            (lane, row), (track, row), (track, to[1] - 1), top, straight=True, changed=changed
        )

    for index, node in enumerate(cell):
        row = 1.5 + 2.5 * index
        total = drawing.box((left + 0.5, row + 1), "plain", f"state {INPUTS + index}", "the sum")
        for side, edge in enumerate(node):
            changed = edge != before[index][side]
            at = drawing.box(
                (left + side, row), "conv", edge.operation, f"of state {edge.state}", changed
            )
            feed(edge.state, at, changed)
            drawing.wire(at, total)
        states.append(total)
    unused = unused_states(cell)
    joined = f"of state{'s' * (len(unused) > 1)} {', '.join(map(str, unused))}"
    output = drawing.box((left + 0.5, 1.5 + 2.5 * len(cell)), "end", "output", joined)
    for state in unused:
        feed(state, output)
    return drawing
