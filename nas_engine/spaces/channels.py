"""Which channels must be copied together when a convolution is widened.

An add ties its branches channel by channel, so a copy in one needs a copy in the other. Each copy
goes right after its original, which keeps every concat's offsets in step.
"""

from dataclasses import dataclass

from nas_engine.spaces.layers import Conv, LayerNet, Merge, Sequence

HEAD = "head"
Channel = tuple[str, int]


@dataclass(frozen=True)
class Widening:
    """How often (1 or 2) each old channel appears in the wider network, by layer id."""

    inputs: dict[str, list[int]]
    outputs: dict[str, list[int]]


def widening(net: LayerNet, conv_id: str) -> Widening:
    inputs: dict[str, list[Channel]] = {}
    outputs: dict[str, list[Channel]] = {}
    tied_to: dict[Channel, Channel] = {}

    def root(channel: Channel) -> Channel:
        while channel in tied_to:
            channel = tied_to[channel]
        return channel

    def trace(layers: Sequence, channels: list[Channel]) -> list[Channel]:
        for layer in layers:
            if isinstance(layer, Conv):
                inputs[layer.id] = channels
                channels = outputs[layer.id] = [(layer.id, i) for i in range(layer.filters)]
            elif isinstance(layer, Merge):
                left, right = (trace(branch, channels) for branch in layer.branches)
                channels = left + right if layer.kind == "concat" else tie(left, right)
        return channels

    def tie(left: list[Channel], right: list[Channel]) -> list[Channel]:
        for first, second in zip(left, right, strict=True):
            if root(first) != root(second):
                tied_to[root(second)] = root(first)
        return left

    inputs[HEAD] = trace(net.body, [("image", i) for i in range(net.input.channels)])
    copied = {root(channel) for channel in outputs[conv_id]}

    def repeats(found: dict[str, list[Channel]]) -> dict[str, list[int]]:
        return {id: [1 + (root(c) in copied) for c in channels] for id, channels in found.items()}

    return Widening(repeats(inputs), repeats(outputs))
