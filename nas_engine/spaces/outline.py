"""An architecture as indented lines of text."""

from collections.abc import Iterator

from nas_engine.spaces.architecture import Architecture, TimmNet
from nas_engine.spaces.cells import INPUTS, CellNet, unused_states
from nas_engine.spaces.layers import Conv, LayerNet, Pool, Sequence


def outline(net: Architecture) -> str:
    if isinstance(net, TimmNet):
        return f"{net.name}, from timm"
    lines = _cells(net) if isinstance(net, CellNet) else _layered(net)
    return "\n".join(["input: {} × {} × {}".format(*net.input), *lines])


def _layered(net: LayerNet) -> Iterator[str]:
    yield from _layers(net.body)
    units = ", ".join(map(str, net.head_widths()[1:]))
    yield f"head: {net.head}, then dense {units}"


def _layers(layers: Sequence) -> Iterator[str]:
    for layer in layers:
        if isinstance(layer, Conv):
            stride = f", stride {layer.stride}" if layer.stride > 1 else ""
            yield f"{layer.id}: {layer.filters} filters of {layer.kernel}×{layer.kernel}{stride}"
        elif isinstance(layer, Pool):
            yield f"{layer.id}: 2×2 maximum"
        else:
            yield f"{layer.id}: the {'mean' if layer.kind == 'add' else 'concatenation'} of"
            for branch in layer.branches:
                first, *rest = list(_layers(branch)) or ["its input"]
                yield f"  • {first}"
                yield from (f"    {line}" for line in rest)


def _cells(net: CellNet) -> Iterator[str]:
    for cell in net.stack():
        yield f"{'normal' if cell.stride == 1 else 'reduction'} cell: {cell.filters} filters"
    yield f"head: average, then dense {net.classes}"
    for name, nodes in (("normal", net.normal), ("reduction", net.reduction)):
        yield f"\n{name} cell, from states 0 and 1 (the two cells before)"
        for state, node in enumerate(nodes, INPUTS):
            yield f"  {state} = " + " + ".join(f"{edge.operation}({edge.state})" for edge in node)
        yield f"  output = concatenation of {', '.join(map(str, unused_states(nodes)))}"
