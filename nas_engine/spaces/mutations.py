"""Drawing cells at random, and the three mutations of aging evolution."""

from collections.abc import Sequence
from random import Random
from typing import Literal

from nas_engine.spaces.cells import INPUTS, Cell, CellNet, CellOperation, Edge

MutationKind = Literal["operation", "hidden state", "identity"]


def random_cell(nodes: int, operations: Sequence[CellOperation], rng: Random) -> Cell:
    def edge(node: int) -> Edge:
        return Edge(rng.randrange(INPUTS + node), rng.choice(operations))

    return tuple((edge(node), edge(node)) for node in range(nodes))


def mutate(
    net: CellNet, kind: MutationKind, operations: Sequence[CellOperation], rng: Random
) -> tuple[CellNet, str]:
    """The mutated network, and the change in words."""
    if kind == "identity":
        return net, "identity"
    name = rng.choice(["normal", "reduction"])
    nodes = [list(node) for node in getattr(net, name)]
    node, side = rng.randrange(len(nodes)), rng.randrange(2)
    old = nodes[node][side]
    if kind == "operation":
        new = old._replace(operation=rng.choice([o for o in operations if o != old.operation]))
        change = f"{old.operation} → {new.operation}"
    else:
        new = old._replace(state=rng.choice([s for s in range(INPUTS + node) if s != old.state]))
        change = f"{old.state} → {new.state}"
    nodes[node][side] = new
    child = net.model_copy(update={name: tuple(map(tuple, nodes))})
    return child, f"{kind} of {name} node {INPUTS + node}: {change}"
