"""From low-resolution logits to a mask at the frame's size, on the host and only around the object."""

import cv2
import numpy as np

from vtbench.boxes import Size
from vtbench.masks import Region, slices
from vtbench.tracker import Prediction


def fill_holes(logits: np.ndarray, max_area: int) -> np.ndarray:
    """Set 8-connected background of at most `max_area` pixels to 0.1, as SAM 2's CUDA extension does."""
    background = logits <= 0
    if not max_area or background.all():
        return logits
    _, labels, stats, _ = cv2.connectedComponentsWithStats(background.view(np.uint8), connectivity=8)
    small = stats[:, cv2.CC_STAT_AREA] <= max_area
    small[0] = False  # Label 0 is the object.
    return np.where(small[labels], np.float32(0.1), logits) if small.any() else logits


def _taps(source: int, target: int, first: int, end: int) -> tuple[int, np.ndarray, np.ndarray, np.ndarray]:
    """For the target pixels that source pixels `first` to `end` reach: the first, both sources, the upper's weight."""
    position = np.maximum(np.float32(source / target) * (np.arange(target, dtype=np.float32) + 0.5) - 0.5, 0)
    lower = position.astype(np.intp)
    start, stop = np.searchsorted(lower, [first - 1, end])
    lower = lower[start:stop]
    return int(start), lower, np.minimum(lower + 1, source - 1), position[start:stop] - lower.astype(np.float32)


def resize_logits(logits: np.ndarray, size: Size) -> tuple[Region, np.ndarray | None]:
    """Where `logits`, resized bilinearly as by torch without aligned corners, are positive; and their values there."""
    positive = Region.of(logits > 0)
    if not positive:
        return Region.empty(size), None
    x0, y0, x1, y1 = positive.window
    left, left_source, right_source, right_weight = _taps(logits.shape[1], size[1], x0, x1)
    top, upper_source, lower_source, lower_weight = _taps(logits.shape[0], size[0], y0, y1)
    wide = logits[:, left_source] * (1 - right_weight) + logits[:, right_source] * right_weight
    wide = np.ascontiguousarray(wide)
    resized = wide[upper_source] * (1 - lower_weight)[:, None] + wide[lower_source] * lower_weight[:, None]
    region = Region.of(resized > 0, size, left, top)
    return region, resized[slices(region.window, left, top)] if region else None


def predict(logits: np.ndarray, size: Size, confidence: float) -> Prediction:
    region, values = resize_logits(logits, size)
    return Prediction(mask=region, confidence=confidence, logits=values)
