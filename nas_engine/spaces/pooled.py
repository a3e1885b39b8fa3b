"""A 2D network that reads each slice of a whole scan, under a learnt pooling over the slices."""

from typing import Annotated, Any, Literal

from pydantic import Field

from nas_engine.settings.config import Settings
from nas_engine.spaces.family import Family
from nas_engine.spaces.layers import LayerNet
from nas_engine.spaces.timm_catalogue import TimmNet
from nas_engine.spaces.trunks import TrunkNet
from nas_engine.spaces.values import Size, dense_size

FEATURES = 32  # of each slice
Flat = LayerNet | TimmNet | TrunkNet


class PooledNet(Family):
    kind: Literal["pooled"] = "pooled"
    slices: int
    each: Annotated[Flat, Field(discriminator="kind")]  # it has FEATURES outputs

    def around(self, each: Flat) -> "PooledNet":
        return self.model_copy(update={"each": each, "input": each.input})

    def size(self) -> Size:
        once = self.each.size() + dense_size(FEATURES, FEATURES)
        work = (self.slices * once.multiply_adds, self.slices * once.activations)
        pooling = dense_size(FEATURES, FEATURES) + dense_size(FEATURES, self.classes)
        places = Size(0, self.slices * FEATURES)
        return Size(once.convolution_parameters, once.head_parameters, *work) + pooling + places

    def lines(self) -> list[str]:
        return [
            f"each of {self.slices} slices:",
            *(f"  {line}" for line in self.each.lines()),
            f"pooling: attention over the slices, then dense {FEATURES}, {self.classes}",
        ]

    def recipe(self, settings: Settings) -> dict[str, Any]:
        """A batch has about as many slices as a batch of pictures."""
        batch_size = settings.batch_size or max(64 // self.slices, 4)
        return super().recipe(settings) | self.each.recipe(settings) | {"batch_size": batch_size}

    @property
    def title(self) -> str:
        return f"{self.each.title}, pooled over slices"

    @property
    def cost(self) -> float:
        return self.slices * self.each.cost

    @property
    def published_weights(self) -> str | None:
        return self.each.published_weights

    @property
    def credit(self) -> str | None:
        return self.each.credit

    @property
    def is_foreign(self) -> bool:
        return self.each.is_foreign

    @property
    def is_depthwise(self) -> bool:
        return self.each.is_depthwise

    @property
    def scales_its_input(self) -> bool:
        return self.each.scales_its_input

    @property
    def settles(self) -> bool:
        return self.each.settles
