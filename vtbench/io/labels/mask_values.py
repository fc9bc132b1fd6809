"""Which object each value of a user's hard-edged masks stands for. What could be read in two ways is refused."""

from collections import Counter
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.masks import Region, Window
from vtbench.io.labels.label_images import HIGHEST_FIRST_ID, MAX_OBJECTS, VOID, object_ids
from vtbench.io.labels.mask_image import MaskImage
from vtbench.io.labels.soft_edges import grown, shrunk
from vtbench.support.errors import InputError

_STRAY_PIXELS = 8
"""A value with no more pixels than this, in hardly any frame, is a slip of the brush."""
_VOID_WIDTH = 6
"""How far a void outline reaches from its object. PASCAL VOC's are five pixels wide."""
_LOW_ID = 9
"""Beside ids up to this, 255 is void wherever it lies. Nobody draws an object so dark next to a white one."""
_DEEP_WHITE = 65535
"""White in a 16-bit image."""


@dataclass(frozen=True)
class Patch:
    """The pixels of one value in one file."""

    window: Window
    code: bytes
    area: int
    is_solid: bool
    """Whether it holds a square of 3 x 3."""
    frames_the_image: bool
    """Whether it covers the image's whole border, but not the whole image."""

    @classmethod
    def of(cls, region: Region) -> "Patch":
        pixels, area = region.pixels, region.area
        border = pixels[0], pixels[-1], pixels[:, 0], pixels[:, -1]
        frames_the_image = pixels.shape == region.size and area < pixels.size and all(side.all() for side in border)
        is_solid = bool(shrunk(np.pad(pixels, 1), 1).any())
        return cls(region.window, region.encode(), area, is_solid, frames_the_image)


@dataclass(frozen=True)
class Labels:
    """One file, with each value taken for a label."""

    path: Path
    has_palette: bool
    patches: dict[int, Patch]
    white_contact: Counter[str]
    """See `measure_white_contact`."""
    colours: dict[int, tuple[int, ...]]
    """What the palette, if there is one, shows for each value."""


def measure_white_contact(image: MaskImage) -> Counter[str]:
    """Pixel counts: `white` (255), those of them `near` other values, the others' `outline`, and its part `lined`."""
    white = image.values == VOID
    others = (image.values != 0) & ~white
    outline = others & ~shrunk(others, 1)
    parts = {
        "white": white,
        "near": white & grown(others, _VOID_WIDTH),
        "outline": outline,
        "lined": outline & grown(white, 1),
    }
    return Counter({name: int(np.count_nonzero(pixels)) for name, pixels in parts.items()})


def _lined_share(files: list[Labels]) -> float:
    """The share of the other values' outline that 255 runs along. 0 if 255 has an area of its own."""
    contact = sum((file.white_contact for file in files), Counter[str]())
    if contact["near"] < 0.9 * contact["white"] or not contact["outline"]:
        return 0
    return contact["lined"] / contact["outline"]


def _values(files: list[Labels]) -> set[int]:
    return {value for file in files for value in file.patches}


def _is_solid(files: list[Labels], values: set[int]) -> bool:
    return any(patch.is_solid for file in files for value, patch in file.patches.items() if value in values)


def _are_specks_beside_white(files: list[Labels]) -> bool:
    """Whether 255 has the only real area, and all else is too dark to see."""
    others = _values(files) - {VOID}
    are_faint = max(others, default=0) <= HIGHEST_FIRST_ID and not any(file.has_palette for file in files)
    return are_faint and _is_solid(files, {VOID}) and not _is_solid(files, others) and not _lined_share(files)


def one_objects_values(files: list[Labels]) -> set[int]:
    """For results on a single object: every value, but for a void outline and for faint specks beside 255."""
    values = _values(files)
    if _are_specks_beside_white(files):
        return {VOID}
    return values - {VOID} if _lined_share(files) > 0.5 else values


def ids_of_values(files: list[Labels]) -> dict[int, int]:
    """The object of each value in a sequence's files, which are in the frames' order. Void has none."""
    values = _values(files)
    if VOID in values and len(values) > 1 and _white_is_void(files):
        values.remove(VOID)
        ids = object_ids(values)
    else:
        ids = _ids_of_any_depth(values)
    for value in ids:
        _check_not_stray(files, value)
        _check_not_background(files, value)
    _check_no_change_of_value(files, set(ids))
    _check_same_indices(files)
    return ids


def _check_same_indices(files: list[Labels]) -> None:
    """A palette that is made for each file keeps an object's colour, but may give it another index."""
    first_colours: dict[int, tuple[int, ...]] = {}
    for file in files:
        for index, colour in file.colours.items():
            first_colour = first_colours.setdefault(index, colour)
            if colour != first_colour and colour in first_colours.values():
                raise InputError(
                    f"{file.path}: the index {index} has the colour {colour}, which is another index's in the masks "
                    "before it. Save all masks with one palette, or as RGB"
                )


def _ids_of_any_depth(values: set[int]) -> dict[int, int]:
    """Levels of 16 bits count as their upper bytes, if those tell them apart."""
    upper_bytes = {value >> 8: value for value in values}
    if len(upper_bytes) == len(values) and all(VOID < value <= _DEEP_WHITE for value in values):
        return {upper_bytes[byte]: object_id for byte, object_id in object_ids(upper_bytes).items()}
    return object_ids(values)


def _white_is_void(files: list[Labels]) -> bool:
    """For a sequence that has 255 and other values."""
    others = _values(files) - {VOID}
    if max(others) > VOID:
        return False
    lowest = min(others)
    with_white = [file for file in files if VOID in file.patches]
    only_white = [file for file in with_white if len(file.patches) == 1]
    first_other = next(file for file in files if lowest in file.patches)
    has_palette = all(file.has_palette for file in with_white)
    could_be_ids = lowest <= HIGHEST_FIRST_ID or has_palette
    if could_be_ids and len(only_white) == len(with_white):
        raise InputError(
            f"{only_white[0].path}: marks its object with 255, but {first_other.path.name} with {lowest}. "
            "Give an object the same value in every mask"
        )
    if _are_specks_beside_white(files) or (could_be_ids and not has_palette and len(only_white) > len(files) / 2):
        raise InputError(
            f"{first_other.path}: has stray pixels of the value {lowest} beside 255, which would make them the object "
            "and 255 void. Remove them or, if 255 is void, set it to 0"
        )
    lined = _lined_share(files)
    if has_palette or lowest <= _LOW_ID or (lined > 0.5 and max(others) <= MAX_OBJECTS):
        return True
    if could_be_ids or lined > 0.2:
        raise InputError(
            f"{with_white[0].path}: beside the value {lowest}, 255 could be void or an object. Number the objects "
            "1, 2, ...; 255 is then void"
        )
    return False


def _check_not_stray(files: list[Labels], value: int) -> None:
    having = [file for file in files if value in file.patches]
    area = max(file.patches[value].area for file in having)
    is_rare = len(files) > 1 and len(having) <= max(1, len(files) // 10)
    if is_rare and area <= _STRAY_PIXELS and _is_solid(files, _values(files) - {value}):
        x, y = having[0].patches[value].window[:2]
        raise InputError(
            f"{having[0].path}: has stray pixels: a value with at most {area} of them, in {len(having)} of "
            f"{len(files)} masks, would count as an object. Remove them, near x={x}, y={y}"
        )


def _check_not_background(files: list[Labels], value: int) -> None:
    framed = [file for file in files if value in file.patches and file.patches[value].frames_the_image]
    if len(framed) > len(files) / 2:
        raise InputError(f"{framed[0].path}: its background is not 0, so it would count as an object. Make it black")


def _check_no_change_of_value(files: list[Labels], values: set[int]) -> None:
    """Refuse two values that never share a frame, where one takes the other's place in the next file."""
    for before, after in pairwise(files):
        if len(before.patches) != 1 or len(after.patches) != 1:
            continue
        ((old, old_patch),), ((new, new_patch),) = before.patches.items(), after.patches.items()
        if old == new or not {old, new} <= values or boxes.iou(old_patch.window, new_patch.window) < 0.3:
            continue
        has_ids = before.has_palette and after.has_palette
        if not has_ids and not any(old in file.patches and new in file.patches for file in files):
            raise InputError(
                f"{after.path}: marks its object with another value than {before.path.name} does, so it would count "
                "as a new one. Give an object the same value in every mask"
            )
