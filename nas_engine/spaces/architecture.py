"""Any network that can be trained and exported."""

from typing import Annotated, Literal

from pydantic import Field

from nas_engine.spaces.cells import CellNet
from nas_engine.spaces.layers import LayerNet
from nas_engine.spaces.values import Shape, Value


class TimmNet(Value):
    """A network from timm, fine-tuned. Its size is known only once it is built."""

    kind: Literal["timm"] = "timm"
    input: Shape
    classes: int
    name: str


Architecture = Annotated[LayerNet | CellNet | TimmNet, Field(discriminator="kind")]
