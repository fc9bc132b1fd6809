"""Describes the decoder's masks for the stored results, from the logits that are on the host anyway."""

import math

import cv2
import numpy as np

from vtbench.data.boxes import Size
from vtbench.data.choices import Candidate

_SAMPLES = 128
"""A mask is measured at up to this many points a side, so that a large one costs no more than a small one."""
_TO_SOURCE = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
_ONE_BIT = cv2.IMWRITE_PNG_BILEVEL, 1


def describe(logits: np.ndarray, score: float, size: Size) -> Candidate:
    """From one mask's float32 logits of shape (side, side), for a frame of `size`. Holes are not filled."""
    x, y, width, height = cv2.boundingRect((logits > 0).view(np.uint8))
    if not width:
        return Candidate(score)
    rows, row_map = _sampled(y, y + height, logits.shape[0], size[0])
    columns, column_map = _sampled(x, x + width, logits.shape[1], size[1])
    matrix = np.array([[column_map[0], 0, column_map[1]], [0, *row_map]])
    values = cv2.warpAffine(logits, matrix, (len(columns), len(rows)), None, _TO_SOURCE, cv2.BORDER_REPLICATE)
    inside = (values > 0).view(np.uint8)
    x, y, width, height = cv2.boundingRect(inside)
    if not width:
        return Candidate(score)
    shape, rows, columns = inside[y : y + height, x : x + width], rows[y : y + height], columns[x : x + width]
    box = columns.start, rows.start, min(columns.stop, size[1]), min(rows.stop, size[0])
    area = round(np.count_nonzero(shape) / shape.size * (box[2] - box[0]) * (box[3] - box[1]))
    return Candidate(score, box, area, cv2.imencode(".png", shape, _ONE_BIT)[1].tobytes())


def _sampled(first: int, end: int, side: int, frame_side: int) -> tuple[range, tuple[float, float]]:
    """Along one axis: the frame's pixels that the logits from `first` up to `end` can make positive, in even cells.

    With them come the factor and the offset that take a cell's number to its centre among the logits.
    """
    scale = side / frame_side
    start, stop = max(math.floor((first - 0.5) / scale), 0), min(math.ceil((end + 0.5) / scale), frame_side)
    step = math.ceil((stop - start) / _SAMPLES)
    return range(start, stop, step), (step * scale, (start + step / 2) * scale - 0.5)
