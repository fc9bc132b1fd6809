"""VOT's run-length masks, which go along the rows of a window, as COCO's, which go down the columns of the frame.

Many masks are converted at once and without their pixels, so the work grows with their outlines.
"""

from typing import NamedTuple

import numpy as np
from pycocotools import mask as coco

from vtbench.data import boxes
from vtbench.data.boxes import Size

_BITS = 27
"""Of a coordinate in a sorting key: enough for an image of one row at the limit of pixels."""
AT_ONCE = 256
"""The most masks in a call. Their numbers fit the rest of a key, and their arrays the processor's cache."""


class RowRuns(NamedTuple):
    """Some masks. Each has runs of background and object in turn."""

    windows: np.ndarray
    """Shape (masks, 4): left, top, width and height."""
    runs: np.ndarray
    """Those of all masks, one after another."""
    counts: np.ndarray
    """How many of them each mask has."""


class _Spans(NamedTuple):
    """Half-open stretches of rows, in the order of their masks and then from top to bottom."""

    mask: np.ndarray
    y: np.ndarray
    x0: np.ndarray
    x1: np.ndarray


def to_coco(masks: RowRuns, size: Size) -> tuple[np.ndarray, list[bytes]]:
    """The boxes, of shape (masks, 4), and the codes. What lies outside the frame is cut off; NaN is an empty mask."""
    spans = _spans(masks, size)
    return _boxes(spans, len(masks.counts)), _codes(spans, len(masks.counts), size)


def ramps(lengths: np.ndarray) -> np.ndarray:
    """0, 1, 2, ... for each of the lengths, one after another."""
    return np.arange(lengths.sum()) - np.repeat(np.cumsum(lengths) - lengths, lengths)


def _spans(masks: RowRuns, size: Size) -> _Spans:
    frame_height, frame_width = size
    firsts, objects = np.cumsum(masks.counts) - masks.counts, masks.counts // 2
    mask = np.repeat(np.arange(len(objects)), objects)
    places = firsts[mask] + 2 * ramps(objects) + 1
    edges = np.append(0, np.cumsum(masks.runs))
    start, length = edges[places] - edges[firsts][mask], masks.runs[places]
    left, top, width, _ = (column[mask] for column in masks.windows.T)
    y, x0 = np.divmod(start, np.maximum(width, 1))
    x1 = x0 + length
    if (x1 > width).any():  # Such a run goes on in the next rows.
        rows = np.maximum(-(-x1 // np.maximum(width, 1)), 1)
        mask, y, x0, x1, left, top, width = (np.repeat(array, rows) for array in (mask, y, x0, x1, left, top, width))
        down = ramps(rows)
        y, x0, x1 = y + down, np.maximum(x0 - down * width, 0), np.minimum(x1 - down * width, width)
    y, x0, x1 = y + top, np.maximum(x0 + left, 0), np.minimum(x1 + left, frame_width)
    inside = (x0 < x1) & (y >= 0) & (y < frame_height)
    return _Spans(mask[inside], y[inside], x0[inside], x1[inside])


def _boxes(spans: _Spans, count: int) -> np.ndarray:
    found = boxes.no_boxes(count)
    firsts = np.flatnonzero(np.diff(spans.mask, prepend=-1))
    if len(firsts):
        low = [np.minimum.reduceat(values, firsts) for values in (spans.x0, spans.y)]
        high = [np.maximum.reduceat(values, firsts) for values in (spans.x1, spans.y + 1)]
        found[spans.mask[firsts]] = np.stack([*low, *high], 1)
    return found


def _codes(spans: _Spans, count: int, size: Size) -> list[bytes]:
    height, width = size
    pixels, coordinate = height * width, 2**_BITS - 1
    # A column's run begins or ends where a row differs from the one above it. With the ends of both rows' spans in
    # order, that is from the first to the second, from the third to the fourth, and so on.
    row = ((spans.mask << _BITS) + spans.y) << _BITS
    ends = np.concatenate([row + spans.x0, row + spans.x1])
    ends = np.sort(np.concatenate([ends, ends + (1 << _BITS)]))
    first, lengths = ends[::2], ends[1::2] - ends[::2]
    mask, y, x = first >> 2 * _BITS, (first >> _BITS) & coordinate, first & coordinate
    # The masks' frames are laid end to end, with a gap, so that one sort serves all.
    frames = np.arange(count) * (pixels + 1)
    edges = np.sort(np.repeat(frames[mask] + x * height + y, lengths) + ramps(lengths) * height)
    # A run that ends one column and one that begins the next are a single run.
    twice = np.flatnonzero(edges[1:] == edges[:-1])
    edges = np.delete(edges, np.concatenate([twice, twice + 1]))
    return _encoded(edges, frames, size)


def _encoded(edges: np.ndarray, frames: np.ndarray, size: Size) -> list[bytes]:
    """From where the runs end, in frames that begin at `frames`."""
    height, width = size
    counts = np.diff(np.searchsorted(edges, frames), append=len(edges))
    stops = np.cumsum(counts + 1)
    ends = np.insert(edges - np.repeat(frames, counts), np.cumsum(counts), height * width)
    runs, firsts = np.diff(ends, prepend=0), stops - counts - 1
    runs[firsts] = ends[firsts]
    stops -= runs[stops - 1] == 0  # The object has the frame's last pixel.
    runs = runs.astype(np.uint32)
    given = [{"size": size, "counts": runs[a:b]} for a, b in zip(firsts.tolist(), stops.tolist(), strict=True)]
    return [code["counts"] for code in coco.frPyObjects(given, height, width)]
