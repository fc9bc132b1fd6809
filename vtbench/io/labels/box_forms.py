"""From a box table's numbers to boxes in pixels. A form that the numbers contradict is refused, never guessed."""

from collections.abc import Callable

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import dimensions
from vtbench.io.labels.box_tables import BoxForm, BoxTable
from vtbench.io.labels.text import check_sides
from vtbench.support.errors import InputError

FrameSize = Callable[[], Size | None]
"""Is called only if the size matters, since it may decode a frame."""

HIGHEST_SHARE = 2
"""A share passes 1 where a box reaches past the edge. No real box in pixels stays within two pixels of the origin."""
_PAST_THE_EDGE = 0.1
"""Labels reach a little past the edge. By more than this share of the frame, they are in doubt."""
_LEAST_TRAVEL = 4
"""Pixels. Less movement than this is the jitter of labelling, and says nothing."""
_IN_STEP = 0.5
"""Corners move together, so their distance varies by less than this share of what the second corner does."""


def _drawn(values: np.ndarray) -> np.ndarray:
    """The rows that hold a box, in any form."""
    return values[(values[:, 2:] > 0).all(1) & ~np.isnan(values).any(1)]


def are_shares(values: np.ndarray) -> bool:
    """Whether floats of shape (rows, 4) are fractions of the frame's sides, and not pixels."""
    drawn = _drawn(values)
    return bool((np.abs(drawn) <= HIGHEST_SHARE).all() and (drawn != drawn.round()).any())


def as_corners(values: np.ndarray, form: BoxForm) -> np.ndarray:
    """From floats of shape (rows, 4) in that form to (x0, y0, x1, y1), in the same unit."""
    if form == "yolo":
        return np.concatenate([values[:, :2] - values[:, 2:] / 2, values[:, :2] + values[:, 2:] / 2], 1)
    return values if form == "xyxy" else boxes.from_xywh(values)


def in_pixels(shares: np.ndarray, size: Size) -> np.ndarray:
    """From boxes of shape (rows, 4), as (x0, y0, x1, y1) from 0 to 1."""
    height, width = size
    return shares * [width, height, width, height]


def table_boxes(table: BoxTable, frame_size: FrameSize) -> np.ndarray:
    """A box for each row, NaN where there is none. Without a stated form, the rows are `x,y,w,h`."""
    found = as_corners(table.values, table.form or "xywh")
    check_sides(found, table.values, table.rows)
    found = boxes.without_empty(found)
    if table.is_plain or not are_shares(table.values):
        return found
    size = frame_size()
    if size is None:
        raise InputError(f"{table.path}: the boxes are shares of the frame, but no frame is on disk to give its size")
    return in_pixels(found, size)


def label_boxes(table: BoxTable, frame_size: FrameSize, stated: BoxForm | None) -> np.ndarray:
    """As `table_boxes`, for ground truth."""
    has_shares = are_shares(table.values)
    if has_shares and table.is_plain:
        raise InputError(
            f"{table.path}: the boxes are shares of the frame, not pixels, and may begin with a centre or a corner. "
            "Give boxes=yolo (centre and sides), boxes=xywh (corner and sides) or boxes=xyxy (two corners)"
        )
    if stated == "yolo" and not has_shares and len(_drawn(table.values)):
        raise InputError(
            f"{table.path}: boxes=yolo is for shares of the frame, from 0 to 1, but these are pixels. "
            "For centres in pixels, leave it out and add the first line cx,cy,w,h"
        )
    if table.form is None and (evidence := corner_evidence(table.values, frame_size)):
        raise InputError(
            f"{table.path}: the boxes look like corners (x0,y0,x1,y1): {evidence}. "
            "Give boxes=xyxy if they are, or boxes=xywh if they are x,y,w,h"
        )
    return table_boxes(table, frame_size)


def corner_evidence(values: np.ndarray, frame_size: FrameSize) -> str | None:
    """Why rows that would be read as `x,y,w,h` seem to be two corners, if they do."""
    drawn = _drawn(values)
    first, second = drawn[:, :2], drawn[:, 2:]
    if not len(drawn) or (second < first).any():
        return None
    if size := frame_size():
        limit = (1 + _PAST_THE_EDGE) * np.array(size[::-1])
        fits_as_corners = (second <= limit).all()
        if fits_as_corners and (first + second > limit).any():
            return f"as sides, the last two numbers lead out of the frame of {dimensions(size)}"
    travel = np.ptp(first, axis=0).max()
    distance_spread, second_spread = (np.sqrt(part.var(0).sum()) for part in (second - first, second))
    if travel >= _LEAST_TRAVEL and distance_spread < _IN_STEP * second_spread:
        return "the last two numbers move in step with the first two"
    return None


def result_boxes(table: BoxTable, frame_size: FrameSize, truth: np.ndarray) -> np.ndarray:
    """As `table_boxes`, for a tracker's answers. `truth` has the true box of each row's frame.

    A bad tracker may answer anything, so odd numbers are refused only if they fit the truth in another form.
    """
    found = table_boxes(table, frame_size)
    if not table.is_plain:
        return found
    values = table.values
    advice = "Say which in a first line: left,top,w,h or x0,y0,x1,y1 or cx,cy,w,h"
    if are_shares(values[1:]) or are_shares(values):  # The first line may be the prompt, in pixels.
        size = frame_size()
        forms: tuple[BoxForm, ...] = ("xywh", "xyxy", "yolo")
        if size is None or any(boxes.iou(in_pixels(as_corners(values, f), size), truth).max() > 0.5 for f in forms):
            raise InputError(
                f"{table.path}: the boxes are shares of the frame, and could be in several forms. {advice}"
            )
    drawn = _drawn(values)
    if table.form is None and (drawn[:, 2:] >= drawn[:, :2]).all():
        fit_as_corners, fit_as_sides = boxes.iou(values, truth), boxes.iou(found, truth)
        # The first line is usually the prompt, and so the truth itself. Later ones count only by a wide margin.
        starts_as_corners = fit_as_corners[0] > max(0.95, fit_as_sides[0] + 0.05)
        fits_throughout = fit_as_sides[0] < 0.9 and fit_as_corners.mean() > fit_as_sides.mean() + 0.25
        if starts_as_corners or fits_throughout:
            raise InputError(f"{table.path}: the boxes fit the truth as corners, not as x,y,w,h. {advice}")
    return found
