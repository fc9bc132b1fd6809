"""Masks as the benchmarks publish them: 0/1, 0/255, palette indices, colours, or grey maps."""

from collections.abc import Collection
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from vtbench.data.boxes import Size
from vtbench.data.frames import open_image
from vtbench.data.masks import Region, slices
from vtbench.support.errors import InputError

MASK_SUFFIXES = (".png", ".bmp", ".tif", ".tiff")
VOID = 255
"""DAVIS's label for pixels that belong to no object and are not sure to be background."""
MAX_OBJECTS = 100
HIGHEST_FIRST_ID = 25
"""Values that begin above this are grey levels, not object ids."""

# The palette of PASCAL VOC and DAVIS: an index's bits go in turn to red, green and blue, from the highest down.
PALETTE = np.array(
    [
        [sum((index >> (3 * bit + channel) & 1) << (7 - bit) for bit in range(3)) for channel in range(3)]
        for index in range(256)
    ],
    np.uint8,
)
_PACK = np.array([1 << 16, 1 << 8, 1], np.uint32)
_COLOUR = 1 << 24
"""Added to packed colours, so that none equals a grey level."""
_INDEX_OF_COLOUR = {int(colour): index for index, colour in enumerate(PALETTE @ _PACK)}


def has_indices(image: Image.Image) -> bool:
    """Whether it is a palette image with the background at index 0. If a quantiser put it elsewhere, colours count."""
    if image.mode != "P":
        return False
    palette = np.reshape(image.getpalette() or [], (-1, 3))
    black = np.flatnonzero(~palette.any(1))
    return not len(black) or black[0] == 0 or not (np.asarray(image) == black[0]).any()


def pack_colours(colours: np.ndarray) -> np.ndarray:
    """One number for each RGB pixel, and 0 for black."""
    return colours @ _PACK + _COLOUR * colours.any(2)


def unpack_colours(values: list[int]) -> np.ndarray:
    """Shape (values, 3)."""
    return np.array(values)[:, None] // _PACK % 256


def label_of(value: int) -> int:
    """The value itself, but the index for one of DAVIS's colours."""
    return _INDEX_OF_COLOUR.get(value - _COLOUR, value)


def values_in(values: np.ndarray) -> list[int]:
    """The different values of an image in rising order, without the background's."""
    if values.dtype == np.uint8:
        counts = cv2.calcHist([values], [0], None, [256], [0, 256]).ravel()
        return (np.flatnonzero(counts[1:]) + 1).tolist()
    return np.unique(values[values != 0]).tolist()


def read_values(path: Path) -> np.ndarray:
    """A number for each pixel, 0 for the background: its index, its grey level, or its colour packed into one."""
    with open_image(path) as image:
        if has_indices(image):
            return np.asarray(image)
        if image.mode in ("1", "L"):
            return np.asarray(image.convert("L"))
        if image.mode in ("I", "I;16", "I;16B", "F"):
            deep = np.asarray(image)
            return (deep >> 8 if image.mode != "F" and deep.max() > 255 else deep).astype(np.uint8)
        pixels = np.asarray(image.convert("RGBA"))
    colours, opaque = pixels[..., :3], pixels[..., 3] > 127
    if not opaque.all():
        colours = np.where(opaque[..., None], colours if colours[opaque].any() else 255, 0).astype(np.uint8)
    if (colours == colours[..., :1]).all():
        return colours[..., 0].copy()
    return pack_colours(colours)


def read_labels(path: Path) -> tuple[dict[int, Region], Size]:
    """The region of each value but the background's, and the image's size. DAVIS's colours give their indices."""
    values = read_values(path)
    size = values.shape[0], values.shape[1]
    anything = Region.of(values != 0)
    crop = values[slices(anything.window)]
    if not anything:
        return {}, size
    present = values_in(crop)
    if len(present) > MAX_OBJECTS:
        raise InputError(
            f"{path}: has {len(present)} different values; a label image needs hard edges and one value an object"
        )
    return {label_of(value): Region.of(crop == value, size, anything.left, anything.top) for value in present}, size


def object_ids(values: Collection[int]) -> dict[int, int]:
    """The object that each value of a sequence's label images stands for.

    Beside indices, 255 is void. Grey levels and colours are numbered in rising order, so a 0/255 mask is object 1.
    """
    indices = sorted(value for value in values if value != VOID)
    if indices and indices[0] <= HIGHEST_FIRST_ID and indices[-1] < VOID:
        return {value: value for value in indices}
    return {value: number for number, value in enumerate(sorted(values), 1)}


def read_binary(path: Path, *, soft: bool) -> Region:
    """One object: every value but 0 or, if edges may be `soft`, the upper half of a grey image's range."""
    values = read_values(path)
    return Region.of(values > (128 if soft and values.dtype == np.uint8 and values.max() > 128 else 0))


def read_grey_map(path: Path, size: Size) -> Region | np.ndarray:
    """A mask if the file holds one, else its uint8 grey map. Another size is resized bicubically, as SLT-Net does."""
    values = read_values(path)
    if values.dtype != np.uint8 or values.max() == 1 or _has_coloured_palette(path, int(values.max())):
        values = (values != 0).astype(np.uint8) * 255
    if values.shape != size:
        values = np.asarray(Image.fromarray(values).resize(size[::-1], Image.Resampling.BICUBIC))
    return values if cv2.countNonZero(cv2.inRange(values, 1, 254)) else Region.of(values > 0)


def _has_coloured_palette(path: Path, index: int) -> bool:
    """Whether the file is a palette image in which `index` names an object, not its own grey level."""
    with open_image(path) as image:
        return image.mode == "P" and (image.getpalette() or [])[3 * index : 3 * index + 3] != [index] * 3


def write_labels(path: Path, regions: dict[int, Region], size: Size) -> None:
    """A palette PNG. Where regions overlap, the lowest id takes the pixel."""
    labels = np.zeros(size, np.uint8)
    for object_id, region in sorted(regions.items(), reverse=True):
        if not 0 < object_id < VOID:
            raise InputError(f"{path}: a palette image cannot hold the object id {object_id}")
        labels[slices(region.window)][region.pixels] = object_id
    image = Image.fromarray(labels)
    image.putpalette(PALETTE.tobytes())
    image.save(path, "PNG", compress_level=3)
