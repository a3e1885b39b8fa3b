"""Which trials a genealogy shows, and where: a tidy forest, a step of descent to a column."""

from collections import defaultdict
from collections.abc import Collection

from webapp.charts.nodes import Node

Places = dict[int, tuple[int, float]]
# The first and last row that a subtree takes up in each column, from its root's.
Outline = list[tuple[float, float]]
READABLE_NODES = 250


def ancestry(nodes: list[Node], node: Node | None) -> list[Node]:
    line = []
    while node:
        line.append(node)
        node = None if node.parent is None else nodes[node.parent]
    return line


def shown(nodes: list[Node], winners: list[Node], opened: Collection[int]) -> list[Node]:
    """All of a small run. Of a large one: the winners' lines, work in hand, and what was opened."""
    if len(nodes) <= READABLE_NODES:
        return nodes
    line = {each.number for winner in winners for each in ancestry(nodes, winner)}
    children = [node for node in nodes if node.parent in line]
    tips = [node for node in nodes if node.parent in opened or node.status == "running"]
    tips += children if len(children) <= READABLE_NODES else []
    numbers = set(line)
    for node in tips or nodes[:1]:
        while node.number not in numbers:
            numbers.add(node.number)
            node = node if node.parent is None else nodes[node.parent]
    return [nodes[number] for number in sorted(numbers)]


def hidden_below(nodes: list[Node], visible: Collection[int]) -> dict[int, int]:
    """For each visible trial with children that are not, how many trials those hide."""
    hidden: dict[int, int] = defaultdict(int)
    for node in reversed(nodes):
        if node.number not in visible and node.parent is not None:
            hidden[node.parent] += 1 + hidden.get(node.number, 0)
    return {number: count for number, count in hidden.items() if number in visible}


def lay_out(nodes: list[Node]) -> Places:
    """Reingold and Tilford's: subtrees packed as close as their outlines let, parents centred."""
    children: dict[int | None, list[int]] = defaultdict(list)
    for node in nodes:
        children[node.parent].append(node.number)
    outlines: dict[int, Outline] = {}
    offsets: dict[int, float] = {}

    def pack(siblings: list[int]) -> Outline:
        together: Outline = []
        for number in siblings:
            own = outlines.pop(number)
            gaps = (last - first + 1 for (_, last), (first, _) in zip(together, own, strict=False))
            offsets[number] = offset = max(gaps, default=0)
            own = [(first + offset, last + offset) for first, last in own]
            shared = [(a[0], b[1]) for a, b in zip(together, own, strict=False)]
            together = shared + max(together, own, key=len)[len(shared) :]
        middle = offsets[siblings[-1]] / 2 if siblings else 0
        for number in siblings:
            offsets[number] -= middle
        return [(first - middle, last - middle) for first, last in together]

    # A child's number is above its parent's, so no recursion is needed, however long the line.
    for node in reversed(nodes):
        outlines[node.number] = [(0, 0), *pack(children[node.number])]
    pack(children[None])
    places: Places = {}
    for node in nodes:
        column, row = (-1, 0.0) if node.parent is None else places[node.parent]
        places[node.number] = column + 1, round(row + offsets[node.number], 2)
    return places
