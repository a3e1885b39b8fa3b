"""What an import knows about each scan so far."""

from dataclasses import dataclass, field

from nas_engine.data.manifest import SplitName
from nas_engine.data.readers.items import Item


@dataclass(slots=True)
class Draft:
    item: Item
    label: str = ""
    group: str | None = None
    split: SplitName | None = None
    mask: Item | None = None
    more_masks: tuple[Item, ...] = ()  # of further lesions; the scan's region is their union
    slices: tuple[int, int] | None = None
    extra: dict[str, str] = field(default_factory=dict)
    other_kinds: tuple["Draft", ...] = ()  # its further channels
    cluster: int | None = None  # shared with its near copies

    @property
    def name(self) -> str:
        return self.item.name

    @property
    def masks(self) -> tuple[Item, ...]:
        return (self.mask, *self.more_masks) if self.mask else ()

    def add_masks(self, masks: list[Item]) -> None:
        if joined := list(dict.fromkeys([*self.masks, *masks])):
            self.mask, self.more_masks = joined[0], tuple(joined[1:])
