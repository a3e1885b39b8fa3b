"""The preprocessing that a model was trained with, kept inside it for prediction."""

from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np

from nas_engine.core.errors import InputError
from nas_engine.data.messages import naming
from nas_engine.data.options import Box
from nas_engine.data.preparing.framing import Framing, Loaded, Request
from nas_engine.data.readers.reading import open_scan


class Recipe(Framing):
    # One pair for the whole training split, so that differences between patients survive.
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def takes_box(self) -> bool:
        return self.crop in ("mask", "box") and not self.blank_outside_mask

    @property
    def needs(self) -> str:
        """What must come with a scan, as a sentence; empty when nothing must."""
        crops, picks = self.crop == "mask", self.slice_choice == "mask"
        wants = []
        if self.blank_outside_mask:
            wants.append("its mask")
        elif crops and picks:
            wants.append("its mask, or both a box around the region and a range of slices")
        elif crops:
            wants.append("its mask or a box around the region")
        elif picks:
            wants.append("its mask or a range of slices")
        if self.slice_choice == "sheet":
            wants.append("a range of slices")
        names = " and ".join(kind.name for kind in self.kinds)
        together = f"Give each patient's {names} together. " * self.has_several_kinds
        if not wants:
            return together.strip()
        trained_on = "crops" if crops else "chosen slices"
        needed = ", and ".join(wants)
        return f"{together}This model was trained on {trained_on}, so a scan needs {needed}."

    def load(
        self,
        scan: Path,
        mask: Path | None = None,
        box: Box | None = None,
        slices: tuple[int, int] | None = None,
        name: str | None = None,
        mask_name: str | None = None,
        structure: str | None = None,
        is_upload: bool = False,
    ) -> Loaded:
        """The pixels that training would have had for this scan.

        `box` is left, top, right and bottom in the upright scan's pixels. `slices` is the first
        and the last, counted from 1. A mask that the model has no use for is ignored.
        `structure` chooses within a mask of named structures, in place of the model's own choice.
        An upload is read without the files that happen to lie beside it.
        """
        outline = None
        name, mask_name = name or scan.name, mask_name or (mask.name if mask else "")
        with ExitStack() as stack:
            with naming(name):
                self.check_given(mask is not None, box is not None, slices is not None)
                files = stack.enter_context(open_scan(scan, is_upload=is_upload))
            if mask and self.uses_mask:
                with naming(mask_name):
                    outline = stack.enter_context(open_scan(mask, True, is_upload))
            request = Request(files, name, outline, mask_name, box, slices, is_new=True)
            return self.render(replace(request, structure=structure))

    def normalise(self, images: np.ndarray) -> np.ndarray:
        """From images as loaded to the network's: float32, with the channels second."""
        scaled = np.moveaxis(images, -1, 1).astype(np.float32, order="C")
        by_channel = (-1, *[1] * (images.ndim - 2))
        scaled -= np.array(self.mean, np.float32).reshape(by_channel)
        scaled /= np.array(self.std, np.float32).reshape(by_channel)
        return scaled

    def check_given(self, has_mask: bool, has_box: bool = False, has_slices: bool = False) -> None:
        if has_box and not self.takes_box:
            raise InputError("this model was not trained on boxes, so it cannot take one")
        if has_slices and not self.volumes:
            raise InputError("this model takes 2D pictures, which have no slices to choose")
        lacks_crop = self.crop == "mask" and not (has_mask or has_box)
        lacks_slices = not has_slices and (
            self.slice_choice == "sheet" or (self.slice_choice == "mask" and not has_mask)
        )
        if lacks_crop or lacks_slices:
            raise InputError(self.needs)
