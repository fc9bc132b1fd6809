"""From low-resolution logits to a mask at the frame's size, on the host and only around the object."""

import cv2
import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.masks import Region, slices
from vtbench.plugins.tracker import Prediction


def fill_holes(logits: np.ndarray, max_area: int) -> np.ndarray:
    """Set 8-connected background of at most `max_area` pixels to 0.1, as SAM 2's CUDA extension does."""
    background = logits <= 0
    if not max_area or background.all():
        return logits
    _, labels, stats, _ = cv2.connectedComponentsWithStats(background.view(np.uint8), connectivity=8)
    small = stats[:, cv2.CC_STAT_AREA] <= max_area
    small[0] = False  # Label 0 is the object.
    return np.where(small[labels], np.float32(0.1), logits) if small.any() else logits


def _reach(first: int, end: int, source: int, target: int) -> slice:
    """The target pixels that the source pixels from `first` up to `end` can have a share in."""
    return slice(max((first - 1) * target // source, 0), min((end + 1) * target // source + 1, target))


def resize_logits(logits: np.ndarray, size: Size) -> tuple[Region, np.ndarray | None]:
    """Where `logits`, resized bilinearly as by torch without aligned corners, are positive; and their values there.

    `logits` is float32 of shape (height, width), and the values have the shape of the region's pixels.
    One axis is resized at a time, so that each pass can leave out what is far from the object along the other.
    """
    positive = Region.of(logits > 0)
    if not positive:
        return Region.empty(size), None
    (x0, y0, x1, y1), (height, width) = positive.window, logits.shape
    frame_height, frame_width = size
    rows, columns = _reach(y0, y1, height, frame_height), _reach(x0, x1, width, frame_width)
    band = slice(max(y0 - 1, 0), y1 + 1)
    wide = np.zeros((height, columns.stop - columns.start), np.float32)
    wide[band] = cv2.resize(logits[band], (frame_width, len(logits[band])))[:, columns]
    resized = cv2.resize(wide, (wide.shape[1], frame_height))[rows]
    region = Region.of(resized > 0, size, columns.start, rows.start)
    return region, resized[slices(region.window, columns.start, rows.start)] if region else None


def predict(logits: np.ndarray, size: Size, confidence: float) -> Prediction:
    region, values = resize_logits(logits, size)
    return Prediction(mask=region, confidence=confidence, logits=values)
