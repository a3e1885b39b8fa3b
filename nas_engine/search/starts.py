"""The networks that a race starts from, and the changes that it tries on its leader."""

from collections.abc import Container, Iterator
from contextlib import suppress
from math import inf, sqrt
from random import Random
from typing import Any, NamedTuple

from nas_engine.core.validation import SettingError
from nas_engine.search.problem import Space, scaled_to, scratch_size
from nas_engine.search.trials import Trial
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.layers import LayerNet
from nas_engine.spaces.morphisms import random_morphisms
from nas_engine.spaces.pooled import FEATURES, PooledNet
from nas_engine.spaces.trunk_catalogue import TRUNKS
from nas_engine.spaces.trunks import TrunkNet
from nas_engine.spaces.values import Shape, middle_sides

SIDES, USUAL_SIDE = (64, 96, 128, 160, 192), 96
LEAST_SIDE = 8
# A close-up has this share of each side. It races only if it shows that much of a usual scan.
CLOSE_UP, LEAST_IN_CLOSE_UP = 0.5, 0.8
SCRATCH_PARTS = 6  # it takes one part in this many of the cap on parameters
# A fine-tuning of n images starts to overfit after about this many epochs, over the root of n.
EPOCHS_AT_ONE_IMAGE, FEWEST_EPOCHS = 700, 4


class Variant(NamedTuple):
    change: str
    net: Architecture
    recipe: dict[str, Any]


def fine_tuning_epochs(images: int, settings: Settings) -> int:
    wanted = max(round(EPOCHS_AT_ONE_IMAGE / sqrt(images)), FEWEST_EPOCHS)
    return min(wanted, settings.final_epochs or wanted)


def from_scratch(space: Space) -> LayerNet:
    """Random weights gain little from the large input that is prepared for pretrained ones."""
    problem = space.problem
    if space.chooses_input:
        # A whole scan's slices are twice as thick as its pixels, so this makes its voxels cubes.
        halved = [max(side // 2, LEAST_SIDE) for side in problem.input[1:]]
        sides = halved if problem.slices else scratch_size(problem.native_size)
        space = space.with_problem(input=Shape(problem.input.channels, *sides))
    return space.start_layers()


def other_views(space: Space, start: Trial) -> list[Architecture]:
    """For whole scans: the starts with random weights that race the first one."""
    shown = (start.outcome and start.outcome.in_close_up) or 0
    return (close_up(space) if shown >= LEAST_IN_CLOSE_UP else []) + pooled_from_scratch(space)


def close_up(space: Space) -> list[Architecture]:
    """A 3D network for the middle of a whole scan, in all the detail that was prepared.

    The grid fits the largest region at true scale, so a usual lesion fills only a few voxels of the
    first start's. What it looks for is in view already, so it takes each filter's average.
    """
    problem = space.problem
    if not (problem.slices and space.chooses_input):
        return []
    slices, *sides = middle_sides((problem.slices, *problem.input[1:]), CLOSE_UP)
    with suppress(SettingError):
        near = space.with_problem(input=Shape(problem.input.channels, *sides), slices=slices)
        net = near.start_layers().model_copy(update={"middle": CLOSE_UP, "head": "average"})
        return [net] if min(sides) >= LEAST_SIDE else []
    return []


def pooled_from_scratch(space: Space) -> list[Architecture]:
    """For whole scans: a 2D network over their slices, if it fits."""
    with suppress(SettingError):
        narrow = space.narrowed(SCRATCH_PARTS if space.settings.ensemble else 1, inf)
        flat = narrow.with_problem(slices=None, classes=FEATURES).start_layers()
        return [net] if space.problem.slices and space.fits(net := space.taking(flat)) else []
    return []


def input_at(space: Space, side: int) -> Shape:
    """With about `side` squared pixels, unless the user chose the size."""
    channels, *prepared = space.problem.input
    return Shape(channels, *(scaled_to(prepared, side) if space.chooses_input else prepared))


def scratch_in_team(space: Space) -> LayerNet:
    """Narrow enough to be served beside two pretrained networks, if the settings let it be."""
    with suppress(SettingError):
        is_narrow = space.settings.ensemble and not space.problem.slices
        return from_scratch(space.narrowed(SCRATCH_PARTS if is_narrow else 1, inf))
    return from_scratch(space)


def pretrained_starts(
    space: Space, side: int, beside: Architecture | None = None
) -> list[Architecture]:
    """Each network, cut as deep as fits: the first two together and `beside` another, if given."""
    names, left = space.settings.trunks or (), space.settings.max_parameters or inf
    left -= beside.size().parameters if beside else 0
    starts: list[TrunkNet] = []
    for name in names:
        cuts = fitting_cuts(space, name, side)
        # A whole network's last stage is too specific to photographs to be the first guess.
        cuts = [net for net in cuts if net.blocks < max(TRUNKS[name].cuts)] or cuts
        share = left - starts[0].size().parameters if starts else left / min(len(names), 2)
        sharing = [net for net in cuts if net.size().parameters <= share]
        starts += (sharing if beside and sharing else cuts)[-1:]
    return list(map(space.taking, starts))


def fitting_cuts(space: Space, name: str, side: int) -> list[TrunkNet]:
    input, classes = input_at(space, side), space.flat_outputs
    nets = (TrunkNet.of(name, blocks, input, classes) for blocks in TRUNKS[name].cuts)
    return [net for net in nets if space.fits(space.taking(net))]


def random_variant(
    space: Space, net: Architecture, recipe: dict[str, Any], rng: Random, tried: Container[str] = ()
) -> Variant:
    new = (each for each in _variants(space, net, recipe, rng) if each.change not in tried)
    fitting = [each for each in new if space.fits(each.net)]
    return rng.choice(fitting or [Variant("another seed", net, recipe)])


def _variants(
    space: Space, net: Architecture, recipe: dict[str, Any], rng: Random
) -> Iterator[Variant]:
    own = space.settings.model_copy(update=net.recipe(space.settings) | recipe)
    for word, factor in (("halve", 0.5), ("double", 2)):
        rate, zoom = own.final_rate * factor, own.zoom * factor
        yield Variant(f"{word} the learning rate", net, recipe | {"final_rate": rate})
        if 0 < zoom <= 0.5:
            yield Variant(f"{word} the zoom", net, recipe | {"zoom": zoom})
    yield from (Variant(*each, recipe) for each in _changed_networks(space, net, rng))


def _changed_networks(space: Space, net: Architecture, rng: Random) -> Iterator[tuple[str, Any]]:
    if isinstance(net, LayerNet):
        morphed, morphisms = random_morphisms(net, 1, space.fits, rng)
        yield from ((str(each), morphed) for each in morphisms)
    elif isinstance(net, TrunkNet):
        yield from _changed_trunks(space, net, rng)
    elif isinstance(net, PooledNet):
        yield from (
            (text, net.around(each)) for text, each in _changed_networks(space, net.each, rng)
        )
        if (slices := min(2 * net.slices, space.problem.slices or 0)) > net.slices:
            yield f"read {slices} slices", net.model_copy(update={"slices": slices})


def _changed_trunks(space: Space, net: TrunkNet, rng: Random) -> Iterator[tuple[str, TrunkNet]]:
    for blocks in _neighbours(net.blocks, list(net.trunk.cuts)):
        word = "extend" if blocks > net.blocks else "shorten"
        yield f"{word} to {blocks} blocks", net.changed(blocks=blocks)
    inputs = [net.changed(input=input_at(space, side)).input for side in SIDES]
    for input in _neighbours(net.input, inputs):
        word = "enlarge" if input > net.input else "shrink"
        yield f"{word} input to {input.height}×{input.width}", net.changed(input=input)
    head = "average" if net.top.head == "maximum" else "maximum"
    yield f"pool by {head}", net.changed(top=net.top.model_copy(update={"head": head}))
    top, morphisms = random_morphisms(net.top, 1, lambda top: space.fits(net.changed(top=top)), rng)
    yield from ((str(each), net.changed(top=top)) for each in morphisms)


def _neighbours(present: Any, others: list[Any]) -> list[Any]:
    ordered = sorted({present, *others})
    at = ordered.index(present)
    return ordered[max(at - 1, 0) : at] + ordered[at + 1 : at + 2]
