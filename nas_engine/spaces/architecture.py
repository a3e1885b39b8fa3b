"""Any network that can be trained and exported."""

from typing import Annotated

from pydantic import Field

from nas_engine.spaces.cells import CellNet
from nas_engine.spaces.layers import LayerNet
from nas_engine.spaces.pooled import PooledNet
from nas_engine.spaces.timm_catalogue import TimmNet
from nas_engine.spaces.trunks import TrunkNet

Architecture = Annotated[
    LayerNet | CellNet | TimmNet | TrunkNet | PooledNet, Field(discriminator="kind")
]
