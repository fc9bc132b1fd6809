"""Draws the truth and predictions onto frames, for thumbnails, contact sheets and videos."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageColor, ImageDraw, ImageFont

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.masks import Region, Window, slices
from vtbench.reporting.tables import printable

TRUTH_COLOUR = "#ffffff"
_SMALL = 0.12
"""An object whose longer side is under this share of the frame's is magnified."""
_LINE = 18
"""The height of a line of a caption, in pixels."""
_LONGEST_TEXT = 200
_GROUND = "#202020"
MASK_OPACITY = 0.35
INSET_SHARE = 0.45
"""The side of a close-up, as a share of the picture's shorter side."""


@dataclass(frozen=True)
class Mark:
    colour: str
    box: np.ndarray
    """NaN for none. A mask without a box gets an outline."""
    region: Region | None = None
    filled: bool = True
    dashes: tuple[float, ...] = ()
    """Only figures have them."""


@dataclass(frozen=True)
class Magnifier:
    """The part of a frame that is magnified, and the corner for it: the one farthest from the object."""

    window: Window
    at_right: bool
    at_bottom: bool


def magnifier(size: Size, focus: np.ndarray | None) -> Magnifier | None:
    """Around `focus`, a box (x0, y0, x1, y1) in the frame's pixels, if there is one."""
    if focus is None or not boxes.present(focus):
        return None
    rows, columns = size
    side = int(min(max(2.5 * boxes.extents(focus).max(), 24), rows, columns))
    centre = boxes.centres(focus)
    x, y = np.clip(centre - side / 2, 0, [columns - side, rows - side]).astype(int).tolist()
    centre_x, centre_y = centre
    return Magnifier((x, y, x + side, y + side), at_right=centre_x < columns / 2, at_bottom=centre_y < rows / 2)


def is_small(found: np.ndarray, frame: np.ndarray) -> bool:
    """For boxes of shape (count, 4), by their median size."""
    found = found[boxes.present(found)]
    return len(found) > 0 and np.median(boxes.extents(found).max(1)) < _SMALL * max(frame.shape[:2])


def picture(frame: np.ndarray, marks: list[Mark], width: int, focus: np.ndarray | None) -> np.ndarray:
    """The frame with its marks, `width` wide. Both images are uint8 RGB of shape (height, width, 3).

    Around `focus`, a box (x0, y0, x1, y1) in the frame's pixels, it is magnified in the farthest corner.
    """
    rows, columns = frame.shape[:2]
    height = min(max(round(width * rows / columns), 16), 4 * width)
    image = _view(frame, marks, (0, 0, columns, rows), width, height)
    if lens := magnifier((rows, columns), focus):
        inset = int(min(width, height) * INSET_SHARE)
        left = width - inset if lens.at_right else 0
        top = height - inset if lens.at_bottom else 0
        image[top : top + inset, left : left + inset] = _view(frame, marks, lens.window, inset, inset)
        cv2.rectangle(image, (left, top), (left + inset - 1, top + inset - 1), (0, 0, 0), 2)
    return image


def _view(frame: np.ndarray, marks: list[Mark], window: Window, width: int, height: int) -> np.ndarray:
    crop = frame[slices(window)]
    image = cv2.resize(
        crop, (width, height), interpolation=cv2.INTER_AREA if width < crop.shape[1] else cv2.INTER_LINEAR
    )
    scale = np.array([width / crop.shape[1], height / crop.shape[0]] * 2)
    for mark in marks:
        colour = ImageColor.getrgb(mark.colour)
        if mark.region:
            inside = cv2.resize(
                mark.region.within(window).view(np.uint8), (width, height), interpolation=cv2.INTER_NEAREST_EXACT
            )
            if mark.filled:
                image[inside > 0] = (1 - MASK_OPACITY) * image[inside > 0] + MASK_OPACITY * np.array(colour)
            if not boxes.present(mark.box):
                outlines, _ = cv2.findContours(inside, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
                cv2.drawContours(image, outlines, -1, colour, lineType=cv2.LINE_AA)
        if boxes.present(mark.box):
            left, top, _, _ = window
            corners = (mark.box - (left, top, left, top)) * scale
            # Far corners are drawn just out of sight, since OpenCV takes only 32-bit coordinates.
            x0, y0, x1, y1 = np.clip(corners, -9, 1e4).round().astype(int).tolist()
            if mark.colour == TRUTH_COLOUR:
                cv2.rectangle(image, (x0, y0), (x1, y1), (0, 0, 0), 3)
            cv2.rectangle(image, (x0, y0), (x1, y1), colour, 1 if mark.colour == TRUTH_COLOUR else 2)
    return image


@cache
def font(size: int = 12) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", size)


def captioned(image: np.ndarray, lines: Sequence[tuple[str, str | None]]) -> np.ndarray:
    """With lines of text above it, each after a swatch of its colour, if it has one."""
    band = Image.new("RGB", (image.shape[1], _LINE * len(lines)), _GROUND)
    for index, (text, colour) in enumerate(lines):
        _write(band, 0, index * _LINE, text, colour)
    return np.concatenate([np.asarray(band), image])


def key_band(entries: list[tuple[str, str]], width: int) -> np.ndarray:
    """A legend: each text after a swatch of its colour, on as many lines as they take."""
    places, left, top = [], 0, 0
    for text, _ in entries:
        room = 2 * _LINE + round(font().getlength(printable(text)[:_LONGEST_TEXT]))
        if left and left + room > width:
            left, top = 0, top + _LINE
        places.append((left, top))
        left += room
    band = Image.new("RGB", (width, top + _LINE), _GROUND)
    for (left, top), (text, colour) in zip(places, entries, strict=True):
        _write(band, left, top, text, colour)
    return np.asarray(band)


def _write(band: Image.Image, left: int, top: int, text: str, colour: str | None) -> None:
    pen = ImageDraw.Draw(band)
    if colour:
        pen.rectangle((left + 4, top + 4, left + 13, top + 13), colour)
    pen.text((left + (19 if colour else 4), top + 2), printable(text)[:_LONGEST_TEXT], "white", font())


def tiled(images: list[np.ndarray], across: int) -> np.ndarray:
    """Images of one size in a grid, whose sides are even, as video codecs need."""
    height, width = (2 * (side // 2) + 2 for side in images[0].shape[:2])
    sheet = np.full((math.ceil(len(images) / across) * height, across * width, 3), 32, np.uint8)
    for index, image in enumerate(images):
        top, left = index // across * height, index % across * width
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet
