"""Between TraX's regions and our prompts and predictions."""

import math
from contextlib import suppress
from typing import Any

import numpy as np
import trax

from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.plugins.tracker import Prediction, Prompt


def region_of(prompt: Prompt) -> Any:
    """The library turns it into the kind that the tracker takes, as it does for the VOT toolkit."""
    if prompt.mask is not None and (mask := Region.of(prompt.mask)):
        return trax.Mask.create(mask.pixels.view(np.uint8), mask.left, mask.top)
    x0, y0, x1, y1 = prompt.box
    return trax.Rectangle.create(x0, y0, x1 - x0, y1 - y0)


def prediction_of(region: Any, properties: dict[str, str], size: Size) -> Prediction:
    """A polygon becomes the box around it. A code, or a box that is NaN or has no area, is a miss."""
    confidence = _confidence(properties)
    if isinstance(region, trax.Mask):
        return Prediction(mask=Region.of(region.array() > 0, size, *region.offset()), confidence=confidence)
    box = None
    if isinstance(region, trax.Rectangle):
        x, y, width, height = region.bounds()
        box = x, y, x + width, y + height
    elif isinstance(region, trax.Polygon) and region.size():
        corners = np.array(list(region))
        box = *corners.min(0), *corners.max(0)
    is_box = box is not None and np.isfinite(box).all() and box[0] < box[2] and box[1] < box[3]
    return Prediction(box if is_box else None, confidence=confidence)


def _confidence(properties: dict[str, str]) -> float | None:
    with suppress(KeyError, ValueError):
        value = float(properties["confidence"])
        return value if math.isfinite(value) else None
    return None
