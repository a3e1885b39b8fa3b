"""A pretrained network cut to fit, under a few layers of our own that morphisms can change."""

from typing import Any, Literal, Self

from nas_engine.settings.config import Settings
from nas_engine.spaces.family import Family
from nas_engine.spaces.layers import Conv, LayerNet
from nas_engine.spaces.trunk_catalogue import TRUNKS, Cut, Trunk
from nas_engine.spaces.values import Shape, Size

TOP_FILTERS, DROPOUT, WEIGHT_DECAY = 256, 0.2, 0.05
# Of the time of a training step, where the trunk has no backward pass.
FROZEN_COST = 0.3


class TrunkNet(Family):
    kind: Literal["trunk"] = "trunk"
    weights: str  # one of TRUNKS
    blocks: int
    top: LayerNet

    @classmethod
    def of(cls, weights: str, blocks: int, input: Shape, classes: int) -> Self:
        body = (Conv(id="conv1", filters=TOP_FILTERS, kernel=1),)
        top = LayerNet(input=input, classes=classes, body=body, head="maximum", dropout=DROPOUT)
        return cls(input=input, classes=classes, weights=weights, blocks=blocks, top=top).changed()

    def changed(self, **changes: Any) -> Self:
        """With its input fitted to the trunk's patches, and its top to the trunk's output."""
        net = self.model_copy(update=changes)
        (channels, *sides), stride = net.input, net.cut.stride
        if net.trunk.is_transformer:
            sides = [stride * max(side // stride, 1) for side in sides]
        maps = Shape(net.cut.channels, *(-(-side // stride) for side in sides))
        top = net.top.model_copy(update={"input": maps})
        return net.model_copy(update={"input": Shape(channels, *sides), "top": top})

    @property
    def trunk(self) -> Trunk:
        return TRUNKS[self.weights]

    @property
    def cut(self) -> Cut:
        return self.trunk.cuts[self.blocks]

    @property
    def published_weights(self) -> str:
        return self.weights

    @property
    def scales_its_input(self) -> bool:
        return True

    @property
    def is_depthwise(self) -> bool:
        return self.trunk.is_depthwise

    @property
    def title(self) -> str:
        return f"{self.trunk.title}, {self.blocks} blocks"

    @property
    def credit(self) -> str:
        trunk = self.trunk
        return (
            f"{self.title}, pretrained on {trunk.trained_on} (huggingface.co/timm/{self.weights}, "
            f"{trunk.licence} licence)"
        )

    def size(self) -> Size:
        cut, pixels = self.cut, self.input.height * self.input.width
        parameters = cut.parameters + (self.input.channels - 3) * self.trunk.stem_weights
        if self.trunk.is_transformer:  # it has a position vector for each patch
            parameters += cut.channels * pixels // cut.stride**2
        work = (cut.multiply_adds_a_pixel * pixels, self.trunk.activations_a_pixel * pixels)
        return Size(parameters, 0, *work) + self.top.size()

    @property
    def cost(self) -> float:
        return super().cost * (FROZEN_COST if self.trunk.is_transformer else 1)

    @property
    def settles(self) -> bool:
        return self.trunk.early_blocks > 0

    def lines(self) -> list[str]:
        state = "frozen" if self.trunk.is_transformer else "fine-tuned"
        return [f"trunk: {self.title}, from {self.weights}, {state}", *self.top.lines()]

    def recipe(self, settings: Settings) -> dict[str, Any]:
        """Muon and a decay for random weights would soon undo the pretraining."""
        return {
            "optimiser": "adamw" if settings.optimiser == "muon" else settings.optimiser,
            "weight_decay": WEIGHT_DECAY
            if settings.weight_decay is None
            else settings.weight_decay,
            "batch_size": settings.batch_size or 32,
            "final_rate": settings.trunk_rate,
        }
