"""Draws the truth and predictions onto frames, for thumbnails, contact sheets and videos."""

import math
from dataclasses import dataclass
from functools import cache

import cv2
import numpy as np
from matplotlib import get_data_path
from PIL import Image, ImageColor, ImageDraw, ImageFont

from vtbench.data import boxes
from vtbench.data.masks import Region, Window, slices
from vtbench.reporting.tables import printable

TRUTH_COLOUR = "#ffffff"
_SMALL = 0.12
"""An object whose longer side is under this share of the frame's is magnified."""
_LINE = 18
"""The height of a line of a caption, in pixels."""
_MASK_OPACITY = 0.35


@dataclass(frozen=True)
class Mark:
    colour: str
    box: np.ndarray
    region: Region | None = None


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
    if focus is not None and boxes.present(focus):
        side = int(min(max(2.5 * boxes.extents(focus).max(), 24), rows, columns))
        centre = boxes.centres(focus)
        x, y = np.clip(centre - side / 2, 0, [columns - side, rows - side]).astype(int).tolist()
        inset = min(width, height) * 9 // 20
        centre_x, centre_y = centre
        left = width - inset if centre_x < columns / 2 else 0
        top = height - inset if centre_y < rows / 2 else 0
        image[top : top + inset, left : left + inset] = _view(frame, marks, (x, y, x + side, y + side), inset, inset)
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
            image[inside > 0] = (1 - _MASK_OPACITY) * image[inside > 0] + _MASK_OPACITY * np.array(colour)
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
def _font() -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(f"{get_data_path()}/fonts/ttf/DejaVuSans.ttf", 12)


def captioned(image: np.ndarray, lines: list[tuple[str, str]]) -> np.ndarray:
    """With lines of text above it, each after a swatch of its colour."""
    band = Image.new("RGB", (image.shape[1], _LINE * len(lines)), "#202020")
    pen = ImageDraw.Draw(band)
    for index, (text, colour) in enumerate(lines):
        pen.rectangle((4, index * _LINE + 4, 13, index * _LINE + 13), colour)
        pen.text((19, index * _LINE + 2), printable(text)[:200], "white", _font())
    return np.concatenate([np.asarray(band), image])


def tiled(images: list[np.ndarray], across: int) -> np.ndarray:
    """Images of one size in a grid, whose sides are even, as video codecs need."""
    height, width = (2 * (side // 2) + 2 for side in images[0].shape[:2])
    sheet = np.full((math.ceil(len(images) / across) * height, across * width, 3), 32, np.uint8)
    for index, image in enumerate(images):
        top, left = index // across * height, index % across * width
        sheet[top : top + image.shape[0], left : left + image.shape[1]] = image
    return sheet
