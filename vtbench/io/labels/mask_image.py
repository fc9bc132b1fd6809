"""The pixels of a user's mask file, before it is known whether they are labels or one object's soft edges."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from PIL import Image

from vtbench.data.boxes import Size
from vtbench.data.frames import open_image
from vtbench.data.masks import Region, slices
from vtbench.io.finding import files_by_stem
from vtbench.io.labels.label_images import (
    MASK_SUFFIXES,
    MAX_OBJECTS,
    PALETTE,
    VOID,
    has_indices,
    pack_colours,
    values_in,
)

_LOSSY_SUFFIXES = (".jpg", ".jpeg", ".webp")
_MARGIN = 2
"""Background kept around the crop, so that each pixel's neighbours are in it."""
_HIGHEST_SHARE = 1.5
"""Fractions up to this are coverage from 0 to 1. Resampling overshoots 1 a little."""


@dataclass(frozen=True)
class MaskImage:
    """A file's pixels, cropped to those that are not background. The crop's corner is at (`left`, `top`)."""

    path: Path
    size: Size
    left: int
    top: int
    values: np.ndarray
    """What names an object, if edges are hard: an index, a grey level or a packed colour. 0 is the background."""
    brightness: np.ndarray
    """What grows with the object's share of a pixel, if edges are soft. uint8 or uint16."""
    colours: np.ndarray | None
    """RGB, unless the image is grey."""
    has_palette: bool
    """Whether `values` are indices into a palette of colours."""
    is_exact: bool
    """Whether they are object ids in DAVIS's palette, which needs no second look."""
    is_jpeg: bool
    palette: np.ndarray | None
    """Shape (256, 3), if the file has one."""

    def region(self, pixels: np.ndarray) -> Region:
        """From a bool array of the crop's shape."""
        return Region.of(pixels, self.size, self.left, self.top)


def mask_files(folder: Path | None) -> dict[str, Path]:
    """The mask images in a folder. Where a frame has a lossless file and a lossy one, the lossless."""
    lossless = files_by_stem(folder, MASK_SUFFIXES)
    lossy = files_by_stem(folder, _LOSSY_SUFFIXES)
    return lossless | {stem: path for stem, path in lossy.items() if stem not in lossless}


def read_mask_image(path: Path) -> MaskImage:
    with open_image(path) as image:
        is_jpeg, size = image.format == "JPEG", (image.height, image.width)
        palette = _palette(image) if has_indices(image) else None
        pixels = np.asarray(image) if palette is not None else _levels_or_colours(image)
    drawn = pixels != 0 if pixels.ndim == 2 else _brightest_channel(pixels) != 0
    x0, y0, x1, y1 = Region.of(drawn).window
    left, top = max(x0 - _MARGIN, 0), max(y0 - _MARGIN, 0)
    crop = np.ascontiguousarray(pixels[slices((left, top, x1 + _MARGIN, y1 + _MARGIN))])
    values, colours, has_palette, is_exact = crop, None, False, False
    if palette is not None:
        used = np.array(values_in(crop), np.intp)
        ids = used[used != VOID]
        has_palette = not _is_grey(palette)
        is_davis = has_palette and np.array_equal(palette[ids], PALETTE[ids])
        is_exact = is_davis and bool((ids <= MAX_OBJECTS).all())
        if not is_davis:
            crop = palette[crop]
    if crop.ndim == 3 and not _is_grey(crop):
        colours = crop
    brightness = crop if crop.ndim == 2 else _brightest_channel(crop)
    if values.ndim == 3:
        values = brightness if colours is None else pack_colours(colours)
    if brightness.dtype == np.uint32:
        brightness = np.minimum(brightness, np.iinfo(np.uint16).max).astype(np.uint16)
    return MaskImage(
        path,
        size,
        left=left,
        top=top,
        values=values,
        brightness=brightness,
        colours=colours,
        has_palette=has_palette,
        is_exact=is_exact,
        is_jpeg=is_jpeg,
        palette=palette,
    )


def _palette(image: Image.Image) -> np.ndarray:
    """Shape (256, 3). Index 0 is the background, whatever its colour."""
    given = np.reshape(image.getpalette() or [], (-1, 3))
    palette = np.zeros((256, 3), np.uint8)
    palette[1 : len(given)] = given[1:]
    return palette


def _brightest_channel(colours: np.ndarray) -> np.ndarray:
    return np.maximum(np.maximum(colours[..., 0], colours[..., 1]), colours[..., 2])


def _is_grey(colours: np.ndarray) -> bool:
    return np.array_equal(colours[..., 0], colours[..., 1]) and np.array_equal(colours[..., 0], colours[..., 2])


def _levels_or_colours(image: Image.Image) -> np.ndarray:
    """Unsigned numbers of shape (height, width), or RGB with the transparent pixels black."""
    if image.mode in ("1", "L"):
        return np.asarray(image.convert("L"))
    if image.mode == "F" or image.mode.startswith("I"):
        return _whole_numbers(np.asarray(image))
    if not image.has_transparency_data:
        return np.asarray(image.convert("RGB"))
    pixels = np.asarray(image.convert("RGBA"))
    colours, alpha = pixels[..., :3], pixels[..., 3]
    if alpha.min() == alpha.max() > 0:
        return colours
    opaque = alpha > alpha.max() // 2
    if not colours[opaque].any() or (colours[alpha > 0] == 255).all():
        return alpha  # Plain black or white says nothing, so the mask is in the alpha channel.
    return np.where(opaque[..., None], colours, np.uint8(0))


def _whole_numbers(levels: np.ndarray) -> np.ndarray:
    if levels.dtype.kind == "f":
        levels = np.nan_to_num(levels)
        if levels.max() <= _HIGHEST_SHARE and (levels != levels.round()).any():
            levels = np.minimum(levels, 1) * 255
        levels = levels.round()
    levels = np.maximum(levels, 0)
    return levels.astype(np.uint8 if levels.max() <= 255 else np.uint32)
