"""Box geometry. A box is `(x0, y0, x1, y1)` in pixels, half-open. In arrays of shape (..., 4), NaN is no box."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike

Box = tuple[float, float, float, float]
Point = tuple[float, float]
"""(x, y) in pixels."""
Size = tuple[int, int]
"""Height and width, in pixels."""

SIZE_CLASSES = ("extremely tiny", "tiny", "small", "medium", "large")
SIZE_LIMITS = (8**2, 16**2, 32**2, 96**2)
"""FMOX's size classes, and the box areas between them."""


def as_box(values: ArrayLike) -> Box:
    x0, y0, x1, y1 = np.asarray(values, float).tolist()
    return x0, y0, x1, y1


def as_lists(values: Any) -> Any:
    """Arrays and tensors, on any device and also within lists, as nested lists of numbers. All else stays as it is."""
    if hasattr(values, "tolist"):
        return values.tolist()
    return [as_lists(item) for item in values] if isinstance(values, list | tuple) else values


def pixel_at(point: Point) -> Box:
    """The box that stands for a point."""
    x, y = point
    return x, y, x + 1, y + 1


def no_boxes(count: int) -> np.ndarray:
    """Float64 of shape (count, 4), all NaN."""
    return np.full((count, 4), np.nan)


def present(boxes: np.ndarray) -> np.ndarray:
    """From boxes of shape (..., 4) to bools of shape (...)."""
    return ~np.isnan(boxes[..., 0])


def extents(boxes: np.ndarray) -> np.ndarray:
    """Widths and heights, shape (..., 2)."""
    return boxes[..., 2:] - boxes[..., :2]


def centres(boxes: np.ndarray) -> np.ndarray:
    """As (x, y), shape (..., 2)."""
    return (boxes[..., 2:] + boxes[..., :2]) / 2


def areas(boxes: np.ndarray) -> np.ndarray:
    """In square pixels, shape (...). NaN where there is no box."""
    return (boxes[..., 2] - boxes[..., 0]) * (boxes[..., 3] - boxes[..., 1])


def without_empty(boxes: np.ndarray) -> np.ndarray:
    """Boxes without width or height become no box."""
    return np.where((extents(boxes) > 0).all(-1, keepdims=True), boxes, np.nan)


def from_xywh(rows: np.ndarray) -> np.ndarray:
    """From (x, y, width, height) to (x0, y0, x1, y1), both of shape (..., 4)."""
    return np.concatenate([rows[..., :2], rows[..., :2] + rows[..., 2:]], -1)


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    """From (x0, y0, x1, y1) to (x, y, width, height), both of shape (..., 4)."""
    return np.concatenate([boxes[..., :2], extents(boxes)], -1)


def iou(first: ArrayLike, second: ArrayLike) -> np.ndarray:
    """Intersection over union with continuous areas, of boxes of shape (..., 4), which are broadcast.

    The result is float64 of shape (...), from 0 to 1. It is 0 where either has no box or no area.
    """
    a, b = np.asarray(first, float), np.asarray(second, float)
    sides = np.maximum(np.minimum(a[..., 2:], b[..., 2:]) - np.maximum(a[..., :2], b[..., :2]), 0)
    shared = sides[..., 0] * sides[..., 1]
    union = areas(a) + areas(b) - shared
    return np.minimum(np.divide(shared, union, out=np.zeros(np.shape(union)), where=union > 0), 1)
