"""What a search knows of its data, and the networks that it can start from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf, log2, sqrt
from random import Random
from typing import Any, get_args

from nas_engine.core.validation import SettingError
from nas_engine.core.values import Value
from nas_engine.data.options import USUAL_SLICES
from nas_engine.settings.config import Settings
from nas_engine.spaces.architecture import Architecture
from nas_engine.spaces.cells import CellNet, CellOperation
from nas_engine.spaces.layers import LayerNet, chain
from nas_engine.spaces.mutations import random_cell
from nas_engine.spaces.pooled import FEATURES, Flat, PooledNet
from nas_engine.spaces.values import Shape
from nas_engine.tasks.target import TaskName

# The side of a square with as many pixels as are prepared: for random weights, and by `size` for
# pretrained ones.
SCRATCH_SIDE, PRETRAINED_SIDES = 64, {"small": 128, "accurate": 192}
WHOLE_SCAN_SIDES = {"small": 64, "accurate": 96}
# A 2D network reads this many slabs of a whole scan.
POOLED_SLICES = 8
LEAST_PRETRAINED_SIDE, MOST_ZOOM = 96, 3
STRIDED_FROM, STRIDED_FROM_IN_3D = 48, 24
LAST_MAP_SIDE, LAST_MAP_SIDE_IN_3D = 7, 4
# Tried in turn until one fits the caps. A stride saves the time that more filters take.
FILTERS, STRIDED_FILTERS = (16, 12, 8, 4), (24, 16, 12, 8, 4)
FILTERS_IN_3D = (12, 8, 4)
DRAWS = 200


class Problem(Value):
    input: Shape
    classes: int
    # In an epoch, so with the repeats that `upsample` adds.
    train_images: int
    val_images: int
    native_size: tuple[int, int] = (SCRATCH_SIDE, SCRATCH_SIDE)
    task: TaskName = "classes"
    slices: int | None = None  # of a whole scan, as it is prepared
    # A network that an earlier search found, to train in the start's place.
    found: Architecture | None = None

    @classmethod
    def of(cls, summary: Mapping[str, Any], settings: Settings, slices: float = 1) -> "Problem":
        """From a manifest's summary, which counts scans; a volume gives `slices` images."""
        train = summary["splits"]["train"]
        if settings.upsample:
            counts = [splits["train"] for splits in summary["class_splits"].values()]
            train = max(counts) * len(counts)
        return cls(
            input=Shape(summary["channels"], *image_size(summary["native_size"], settings)),
            classes=len(summary["classes"]),
            train_images=round(train * slices),
            val_images=round(summary["splits"]["val"] * slices),
            native_size=summary["native_size"],
            task=summary.get("task", "classes"),
            slices=(settings.scan_slices or USUAL_SLICES) if settings.whole_scans else None,
        )


def image_size(native: tuple[int, int], settings: Settings) -> tuple[int, int]:
    return settings.image_size or _automatic_size(native, settings)


def _automatic_size(native: tuple[int, int], settings: Settings) -> tuple[int, int]:
    if settings.whole_scans:
        side = WHOLE_SCAN_SIDES[settings.size]
        zoom = min(
            max(side / sqrt(native[0] * native[1]), 1), MOST_ZOOM if settings.pretrained else 1
        )
        return scaled_to([round(zoom * each) for each in native], side)
    if not settings.pretrained:
        return scratch_size(native)
    # A trunk halves its input four times, so it needs a very small image enlarged.
    zoom = min(max(LEAST_PRETRAINED_SIDE / sqrt(native[0] * native[1]), 1), MOST_ZOOM)
    return scaled_to([round(zoom * side) for side in native], PRETRAINED_SIDES[settings.size])


def scratch_size(native: tuple[int, int]) -> tuple[int, int]:
    return scaled_to(native, SCRATCH_SIDE)


def scaled_to(size: Sequence[int], side: int) -> tuple[int, int]:
    """The same shape, shrunk where needed to about `side` squared pixels."""
    scale = side / sqrt(size[0] * size[1])
    rows, columns = size if scale >= 1 else (8 * round(each * scale / 8) for each in size)
    return min(max(rows, 8), 1024), min(max(columns, 8), 1024)


@dataclass(frozen=True)
class Space:
    settings: Settings
    problem: Problem
    most_work: float = inf

    def fits(self, net: Architecture) -> bool:
        return self._exceeded(net) is None and net.size().work <= self.most_work

    @property
    def chooses_input(self) -> bool:
        """Whether a candidate may take fewer pixels than were prepared: the user chose none."""
        automatic = _automatic_size(self.problem.native_size, self.settings)
        may_shrink = self.settings.pretrained or self.settings.whole_scans
        return bool(may_shrink) and self.problem.input[1:] == automatic

    def beside(self, others: Sequence[Architecture]) -> "Space":
        """For a network that shares the cap on parameters with those."""
        taken = sum(net.size().parameters for net in others)
        left = (cap := self.settings.max_parameters) and max(cap - taken, 1)
        return Space(self.settings.model_copy(update={"max_parameters": left}), self.problem)

    def narrowed(self, members: int, most_work: float) -> "Space":
        """For networks that have to share the cap on parameters, and a time."""
        each = (cap := self.settings.max_parameters) and cap // members
        settings = self.settings.model_copy(update={"max_parameters": each})
        return Space(settings, self.problem, most_work)

    @property
    def flat_outputs(self) -> int:
        """Of a 2D network here."""
        return FEATURES if self.problem.slices else self.problem.classes

    def taking(self, flat: Flat) -> Architecture:
        """A 2D network with `flat_outputs`, as one that takes what is prepared."""
        if not (slices := self.problem.slices):
            return flat
        slices = min(slices, POOLED_SLICES)
        return PooledNet(each=flat, slices=slices, input=flat.input, classes=self.problem.classes)

    def with_problem(self, **changes: Any) -> "Space":
        return replace(self, problem=self.problem.model_copy(update=changes))

    def start_layers(self) -> LayerNet:
        side, filters = min(self.problem.input[1:]), self.settings.start_filters
        is_3d = bool(self.problem.slices)
        is_large = side >= (STRIDED_FROM_IN_3D if is_3d else STRIDED_FROM)
        stride = self.settings.start_stride or (2 if is_large else 1)
        widths = FILTERS_IN_3D if is_3d else FILTERS if stride == 1 else STRIDED_FILTERS
        for width in [filters] if filters else widths:
            if not (error := self._exceeded(net := self._stack(width, stride))):
                return net
        assert error
        raise error

    def _stack(self, filters: int, stride: int) -> LayerNet:
        settings, input = self.settings, self.problem.input
        pools = settings.start_pools
        if pools is None:
            last_side = LAST_MAP_SIDE_IN_3D if self.problem.slices else LAST_MAP_SIDE
            pools = max(1, round(log2(min(input[1:]) / stride / last_side)))
        blocks = [[filters * min(2**block, settings.start_growth)] for block in range(pools + 1)]
        first_repeated = 0 if stride == 1 else 1  # a strided convolution stands alone
        for block in blocks[first_repeated:3]:
            block *= settings.start_convolutions
        return LayerNet(
            input=input,
            classes=self.problem.classes,
            body=chain(input, blocks, pools, first_stride=stride),
            head=settings.head,
            sigmoid=self.problem.classes == 2 and self.problem.task != "multi-label",
            slices=self.problem.slices,
        )

    def random_cells(self, rng: Random) -> CellNet:
        settings = self.settings
        for _ in range(DRAWS):
            net = CellNet(
                input=self.problem.input,
                classes=self.problem.classes,
                normal=random_cell(settings.cell_nodes, self.operations, rng),
                reduction=random_cell(settings.cell_nodes, self.operations, rng),
                filters=settings.cell_filters,
                normal_cells=settings.normal_cells,
                reductions=settings.reductions,
            )
            error = self._exceeded(net)
            if error is None:
                return net
        assert error
        raise error

    @property
    def operations(self) -> list[CellOperation]:
        left_out = () if self.settings.identity_operation else ("identity",)
        return [name for name in get_args(CellOperation) if name not in left_out]

    def _exceeded(self, net: Architecture) -> SettingError | None:
        forms = {net, net.at_full_size(self.settings)}
        for measure in ("parameters", "multiply_adds"):
            cap = getattr(self.settings, f"max_{measure}")
            if cap and (needed := max(getattr(form.size(), measure) for form in forms)) > cap:
                return SettingError(
                    f"max_{measure}",
                    f"{cap:,} is too low: a first network on this data needs {needed:,}. "
                    "Raise it, or use fewer filters.",
                )
        return None
