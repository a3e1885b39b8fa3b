"""What a reader does between a file's header and its pixels, while a refusal is still cheap."""

from collections.abc import Callable

from nas_engine.core import memory

# Told whether the scan is a volume, before its pixels are decoded. It may raise `InputError`.
KindCheck = Callable[[bool], None]
# Beside the stored values: their float32 copy, and the masks and copies that checking it makes.
_WORKING_BYTES = 6


def any_kind(is_volume: bool) -> None:
    """For callers that take both pictures and volumes."""


def reserve_for(values: int, stored_bytes: int) -> None:
    """Wait for the memory to decode that many values, of `stored_bytes` each."""
    memory.reserve(values * (stored_bytes + _WORKING_BYTES))
