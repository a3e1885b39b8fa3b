"""JPEG, PNG, TIFF and BMP, at the depth that they were saved in."""

import io
import sys
from dataclasses import replace

import numpy as np
from PIL import (
    BmpImagePlugin,
    ExifTags,
    Image,
    ImageFile,
    ImageOps,
    JpegImagePlugin,
    PngImagePlugin,
    TiffImagePlugin,
)

from nas_engine.data import limits
from nas_engine.data.messages import decoding
from nas_engine.data.scan import Scan
from nas_engine.errors import InputError

# Called directly rather than through Image.open, so that our pixel limit is the one that counts.
_OPENERS = {
    b"\xff\xd8\xff": JpegImagePlugin.JpegImageFile,
    b"\x89PNG": PngImagePlugin.PngImageFile,
    b"BM": BmpImagePlugin.BmpImageFile,
    **dict.fromkeys(TiffImagePlugin.PREFIXES, TiffImagePlugin.TiffImageFile),
}
_DEEP_GREY = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_picture(data: bytes) -> bool:
    return data.startswith(tuple(_OPENERS))


def read_picture(data: bytes, least_side: int | None = None, as_mask: bool = False) -> Scan:
    """Decode a picture. A JPEG may come out smaller, but with no side under `least_side`."""
    with decoding("picture"):
        image = _open(data)
        if isinstance(image, TiffImagePlugin.TiffImageFile) and len(pages := _pages(image)) > 1:
            return _stack(data, image, pages, as_mask)
        full_size, is_jpeg = image.size, image.format == "JPEG"
        if not is_jpeg:
            return Scan.picture(_decode(data, image, as_mask))
        if least_side:
            image.draft(None, (least_side, least_side))
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        scan = Scan.picture(_decode(data, image, as_mask))
        return replace(scan, size=full_size if is_turned else full_size[::-1], is_lossy=True)


def _open(data: bytes) -> ImageFile.ImageFile:
    opener = next(opener for magic, opener in _OPENERS.items() if data.startswith(magic))
    image = opener(io.BytesIO(data))
    limits.PIXELS.check(image.width * image.height)
    return image


def _pages(image: TiffImagePlugin.TiffImageFile) -> list[int]:
    """The pages of a TIFF, less those that it marks as thumbnails."""
    pages, kinds = [], set()
    for page in range(image.n_frames):
        image.seek(page)
        if page == 0 or not image.tag_v2.get(ExifTags.Base.NewSubfileType, 0) & 1:
            pages.append(page)
            kinds.add((image.size, image.mode))
    if len(kinds) > 1:
        raise InputError("its pages are of unequal size or kind, so they are not one volume")
    image.seek(0)
    return pages


def _stack(data: bytes, image: ImageFile.ImageFile, pages: list[int], as_mask: bool) -> Scan:
    limits.VOXELS.check(image.width * image.height * len(pages))
    slices = []
    for page in pages:
        image.seek(page)
        slices.append(_decode(data, image, as_mask))
    return Scan.volume(np.stack(slices))


def _decode(data: bytes, image: ImageFile.ImageFile, as_mask: bool) -> np.ndarray:
    if image.mode in _DEEP_GREY or (as_mask and image.mode == "P"):
        return _upright(image)
    if ";16" in _raw_mode(image) and image.format != "BMP":
        return _deep_colour(data, image)
    ImageOps.exif_transpose(image, in_place=True)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        flat = Image.new(mode, image.size)  # black, like the empty parts of a scan
        see_through = image.convert(mode + "A")
        flat.paste(see_through, mask=see_through)
        return np.atleast_3d(flat)
    return np.atleast_3d(image if image.mode == mode else image.convert(mode))


def _upright(image: Image.Image) -> np.ndarray:
    ImageOps.exif_transpose(image, in_place=True)
    return np.atleast_3d(image)


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _deep_colour(data: bytes, image: ImageFile.ImageFile) -> np.ndarray:
    """Pillow keeps only the high byte of 16-bit colour, so decode again for the low byte."""
    raw_mode = _raw_mode(image)
    if raw_mode == "LA;16B":
        values = _unpacked_as(data, image.tell(), "RGBA").view(">u2")
    elif raw_mode[:-1] in ("RGB;16", "RGBA;16", "RGBX;16"):
        low = _unpacked_as(data, image.tell(), raw_mode[:-1] + _OTHER_BYTE[raw_mode[-1]])
        values = _upright(image).astype(np.uint16) << 8 | low
    else:
        raise InputError("this kind of 16-bit colour is not supported; save it as RGB")
    if values.shape[-1] == 3:
        return values
    return np.rint(values[..., :-1] * (values[..., -1:] / 65535)).astype(np.uint16)


def _unpacked_as(data: bytes, page: int, raw_mode: str) -> np.ndarray:
    image = _open(data)
    image.seek(page)
    image.tile = [
        tile._replace(args=(raw_mode, *tile.args[1:]) if isinstance(tile.args, tuple) else raw_mode)
        for tile in image.tile
    ]
    return _upright(image)
