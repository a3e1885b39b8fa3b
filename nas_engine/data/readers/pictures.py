"""JPEG, PNG, TIFF and BMP, at the depth that they were saved in."""

import io
import re
import sys
import warnings
from dataclasses import replace

import numpy as np
from PIL import ExifTags, Image, ImageFile, ImageOps, TiffImagePlugin, UnidentifiedImageError

from nas_engine.core import limits
from nas_engine.core.errors import InputError
from nas_engine.data.messages import decoding
from nas_engine.data.readers.announcing import KindCheck, reserve_for
from nas_engine.data.readers.scan import Scan

Image.MAX_IMAGE_PIXELS = None  # our own adjustable limit is checked instead
warnings.filterwarnings("ignore", category=UserWarning, module=r"PIL\b")  # of odd metadata

_FORMATS = ("JPEG", "PNG", "TIFF", "BMP")
_MAGIC = (b"\xff\xd8\xff", b"\x89PNG", b"BM", *TiffImagePlugin.PREFIXES)
# A frame's marker, its length for one or three channels, and a precision of 9 to 16 bits.
_DEEP_JPEG_FRAME = re.compile(rb"\xff[\xc0-\xc3]\x00[\x0b\x11][\x09-\x10]")
_DEEP_GREY = ("I", "F", "I;16", "I;16L", "I;16B", "I;16N")
_NATIVE_ORDER = {"I;16BS": "I;16NS", "I;32BS": "I;32NS", "F;32BF": "F;32NF"}
_OTHER_BYTE = {"B": "L", "L": "B", "N": "B" if sys.byteorder == "little" else "L"}


def is_picture(data: bytes) -> bool:
    return data.startswith(_MAGIC)


def read_picture(data: bytes, least_side: int | None, as_mask: bool, check_kind: KindCheck) -> Scan:
    """Decode a picture. A JPEG may come out smaller, but with no side under `least_side`."""
    with decoding("picture"):
        image = _open(data)
        if isinstance(image, TiffImagePlugin.TiffImageFile) and len(pages := _pages(image)) > 1:
            limits.VOXELS.check(image.width * image.height * len(pages))
            check_kind(True)
            return _stack(data, image, pages, as_mask)
        check_kind(False)
        full_size, is_jpeg = image.size, image.format in ("JPEG", "MPO")
        if is_jpeg and least_side:
            image.draft(None, (least_side, least_side))
        _reserve(image, 1)
        if not is_jpeg:
            return Scan.picture(_decode(data, image, as_mask))
        is_turned = image.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
        scan = Scan.picture(_decode(data, image, as_mask))
        return replace(scan, size=full_size if is_turned else full_size[::-1], is_lossy=True)


def _open(data: bytes) -> ImageFile.ImageFile:
    try:
        image = Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        if data.startswith(_MAGIC[0]) and _DEEP_JPEG_FRAME.search(data):
            raise InputError(
                "JPEG of more than 8 bits is supported only inside DICOM; save it as PNG"
            ) from None
        raise InputError(
            "the picture is cut short, damaged or of a rare kind, such as 64-bit TIFF"
        ) from None
    limits.PIXELS.check(image.width * image.height)
    return image


def _reserve(image: Image.Image, pages: int) -> None:
    values = image.width * image.height * len(image.getbands()) * pages
    reserve_for(values, 4 if image.mode in _DEEP_GREY else 1)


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
    _reserve(image, len(pages))
    slices = []
    for page in pages:
        image.seek(page)
        slices.append(_decode(data, image, as_mask))
    return Scan.volume(np.stack(slices))


def _decode(data: bytes, image: ImageFile.ImageFile, as_mask: bool) -> np.ndarray:
    tags = getattr(image, "tag_v2", {})
    is_signed = tags.get(ExifTags.Base.SampleFormat, (1,))[0] == 2
    if image.mode == "L" and is_signed:
        return _upright(image).view(np.int8)
    if image.mode in _DEEP_GREY:
        values = _deep_grey(data, image)
        if image.mode == "I" and tags and not is_signed:
            values = values.view(np.uint32)
        # Pillow inverts a TIFF whose zero is white only up to 8 bits.
        is_negative = tags.get(ExifTags.Base.PhotometricInterpretation) == 0
        return ~values if is_negative and image.mode != "F" else values
    if as_mask and image.mode == "P" and not _is_reordered(image):
        return _upright(image)
    is_planar = tags.get(ExifTags.Base.PlanarConfiguration) == 2
    if is_planar and max(tags.get(ExifTags.Base.BitsPerSample, (1,))) > 8:
        raise InputError("its 16-bit colours lie in separate planes; save it interleaved")
    if ";16" in _raw_mode(image) and image.format != "BMP":
        return _deep_colour(data, image)
    _turn(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "RGB"
    if image.has_transparency_data:
        flat = Image.new(mode, image.size)  # black, like the empty parts of a scan
        see_through = image.convert(mode + "A")
        flat.paste(see_through, mask=see_through)
        return np.atleast_3d(np.asarray(flat))
    return np.atleast_3d(np.asarray(image if image.mode == mode else image.convert(mode)))


def _turn(image: Image.Image) -> None:
    image.getexif()  # now cached; without its source, Pillow cannot fail at writing it back
    image.info.pop("exif", None)
    ImageOps.exif_transpose(image, in_place=True)


def _upright(image: Image.Image) -> np.ndarray:
    _turn(image)
    return np.atleast_3d(np.asarray(image))


def _is_reordered(mask: Image.Image) -> bool:
    """Whether a palette's black background is not entry 0, as PNG optimisers leave it."""
    palette = mask.getpalette() or []
    lit = [any(palette[3 * index : 3 * index + 3]) for index in np.flatnonzero(mask.histogram())]
    return any(palette[:3]) and not all(lit)


def _raw_mode(image: ImageFile.ImageFile) -> str:
    arguments = image.tile[0].args if image.tile else ""
    return str(arguments[0] if isinstance(arguments, tuple) else arguments)


def _deep_grey(data: bytes, image: ImageFile.ImageFile) -> np.ndarray:
    """libtiff has already put big-endian values in order, and Pillow would swap them again."""
    native = _NATIVE_ORDER.get(_raw_mode(image))
    if native and image.tile[0].codec_name == "libtiff":
        return _unpacked_as(data, image.tell(), native)
    return _upright(image)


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
