"""Per-frame values as TrackingNet's and TNL2K's own programs compute them, flaws included.

They work on `x,y,w,h` as it stands in the files, since the order of the arithmetic decides ties with a threshold.
"""

from collections.abc import Callable

import numpy as np

from vtbench.data import boxes
from vtbench.store.record import Info, Track

_BELOW_EVERY_THRESHOLD = -1.0


def _as_written(found: np.ndarray) -> np.ndarray:
    """Rows of x, y, w, h as an export has them: without the rounding error of `x1 - x0`, and zeros for no box."""
    rows = boxes.to_xywh(found).round(9)
    rows[~boxes.present(found)] = 0
    return rows


def _overlap(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    return boxes.iou(boxes.from_xywh(found), boxes.from_xywh(truth))


def _lengths(offsets: np.ndarray) -> np.ndarray:
    """An offset that was divided by a side of 0 is infinitely long."""
    lengths = np.sqrt(offsets[:, 0] ** 2 + offsets[:, 1] ** 2)
    return np.where(np.isnan(lengths), np.inf, lengths)


def _in_whole_pixels(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """TrackingNet's answers and truth. A miss is a box without area at the origin."""
    return _as_written(track.boxes).round(), _as_written(track.truth).round()


def _trackingnet_iou(track: Track, _: Info) -> np.ndarray:
    found, truth = _in_whole_pixels(track)
    either_has_area = (found[:, 2] * found[:, 3] > 0) | (truth[:, 2] * truth[:, 3] > 0)
    return np.where(either_has_area, _overlap(found, truth), _BELOW_EVERY_THRESHOLD)


def _trackingnet_offsets(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    difference = truth - found
    return difference[:, :2] + difference[:, 2:] / 2


def _trackingnet_error(track: Track, _: Info) -> np.ndarray:
    return _lengths(_trackingnet_offsets(*_in_whole_pixels(track)))


def _trackingnet_relative_error(track: Track, _: Info) -> np.ndarray:
    found, truth = _in_whole_pixels(track)
    offsets, sides = _trackingnet_offsets(found, truth), truth[:, 2:]
    with np.errstate(divide="ignore", invalid="ignore"):
        squares = offsets / sides * offsets / sides
    return np.nan_to_num(np.sqrt(squares[:, 0] + squares[:, 1]), nan=np.inf, posinf=np.inf)


def _held(track: Track) -> np.ndarray:
    """TNL2K's answers: a miss is replaced by the last box before it, and only then the first by the truth."""
    rows = np.arange(len(track.boxes))
    last_with_a_box = np.maximum.accumulate(np.where(boxes.present(track.boxes), rows, 0))
    held = track.boxes[last_with_a_box]
    held[0] = track.truth[0]
    return _as_written(held)


def _is_usable(truth: np.ndarray) -> np.ndarray:
    """TNL2K wants all four numbers above 0, which rules out boxes on the top or left edge."""
    return truth.min(1) > 0


def _tnl2k_iou(track: Track, _: Info) -> np.ndarray:
    truth = _as_written(track.truth)
    return np.where(_is_usable(truth), _overlap(_held(track), truth), 0)


def _tnl2k_error(track: Track, *, relative: bool) -> np.ndarray:
    """A frame without the target fails, but one whose label is not usable passes."""
    found, truth = _held(track), _as_written(track.truth)
    scale = truth[:, 2:] if relative else 1
    with np.errstate(divide="ignore", invalid="ignore"):
        centre, true_centre = ((rows[:, :2] + (rows[:, 2:] - 1) / 2) / scale for rows in (found, truth))
        errors = _lengths(centre - true_centre)
    errors[~_is_usable(truth)] = 0
    errors[track.truth_count == 0] = np.inf
    return errors


TOOLKIT_COLUMNS: dict[str, Callable[[Track, Info], np.ndarray]] = {
    "trackingnet_iou": _trackingnet_iou,
    "trackingnet_error": _trackingnet_error,
    "trackingnet_relative_error": _trackingnet_relative_error,
    "tnl2k_iou": _tnl2k_iou,
    "tnl2k_error": lambda track, _: _tnl2k_error(track, relative=False),
    "tnl2k_relative_error": lambda track, _: _tnl2k_error(track, relative=True),
}
