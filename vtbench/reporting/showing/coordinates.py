"""A frame at its own size, with a grid of coordinates to read a box from."""

import itertools
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from vtbench.reporting.drawing import font

_MOST_LINES = 20
"""Across the longer side."""
_TICKS_A_LINE = 5
_DARK, _LIGHT = (0, 0, 0, 110), (255, 255, 255, 150)


def with_coordinates(frame: np.ndarray) -> Image.Image:
    """Nothing is added around the frame, so a viewer's own pixel position is the frame's too."""
    image = Image.fromarray(frame)
    longer = max(image.size)
    text_size, thickness = max(10, round(longer / 90)), max(1, round(longer / 1500))
    step = _round_step(max(longer / _MOST_LINES, 2 * text_size if longer <= 100 else 3.5 * text_size))
    pen = ImageDraw.Draw(image, "RGBA")
    # A light line beside a dark one shows on any ground. The light one is on the coordinate.
    for shift, colour in ((thickness, _DARK), (0, _LIGHT)):
        for position in range(0, longer, step // _TICKS_A_LINE):
            near, far = position + shift, position + shift + thickness - 1
            length = longer if position and position % step == 0 else text_size // 2
            pen.rectangle((near, 0, far, length), colour)
            pen.rectangle((0, near, length, far), colour)
    lettering: dict[str, Any] = {"font": font(text_size), "stroke_width": thickness, "stroke_fill": "black"}
    inset = text_size // 2 + thickness
    for position in range(step, longer, step):
        half_width = pen.textlength(str(position), font(text_size)) / 2
        if position + half_width <= image.width:
            pen.text((position, inset), str(position), "yellow", anchor="mt", **lettering)
        if position + text_size / 2 <= image.height:
            pen.text((inset, position), str(position), "yellow", anchor="lm", **lettering)
    return image


def _round_step(least: float) -> int:
    steps = (leading * 10**power for power in itertools.count(1) for leading in (1, 2, 5))
    return next(step for step in steps if step >= least)
