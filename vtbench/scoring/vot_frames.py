"""What the VOT toolkit makes of each frame: the overlap of two regions, and whether the object was tracked."""

from enum import IntEnum

import numpy as np
from pycocotools import mask as coco

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.sequence import Target
from vtbench.store.record import Info, Track
from vtbench.support.errors import InputError

VOT_LAYOUTS = frozenset({"vot", "vot-lt", "vots", "didi"})
"""The datasets whose labels are the toolkit's, with a line for every frame."""
_NOWHERE = (0, 0, 1, 1)
"""The toolkit gives an empty region the extent of the frame's first pixel."""
_PAIRS_IN_A_CALL = 8
"""pycocotools compares each mask with each, but a call costs as much as 30 comparisons."""


class Outcome(IntEnum):
    MISSED = 0
    """The object is there, and the answer is empty. The toolkit counts the prompt frame as such."""
    TRACKED = 1
    DRIFTED = 2
    """The object is there, and the answer does not touch it."""
    FALSE_ALARM = 3
    RIGHTLY_EMPTY = 4


def submits_masks(info: Info) -> bool:
    """Whether a VOT result is its masks. Where the truth is boxes or polygons, a tracker of ours submits its box."""
    return info.truth == "masks" or info.imported


def needed_size(info: Info) -> Size:
    if info.size is None:
        raise InputError(f"{info.sequence}: this protocol needs the frame size, but no frame is on disk")
    return info.size


def overlaps(track: Track, target: Target, info: Info) -> np.ndarray:
    """The IoU on each row, of the pixels inside the frame that are not to be ignored.

    As in the toolkit, it is 1 where both regions together span one row or column at most, as two empty ones do.
    """
    size, frames = needed_size(info), track.frames.tolist()
    found_masks = track.masks if submits_masks(info) else [None] * len(frames)
    true_masks = [target.masks.get(frame) for frame in frames]
    found, truth = _windows(track.boxes), _windows(track.truth)
    found_inside, truth_inside = _inside(found, size), _inside(truth, size)
    values = boxes.iou(found_inside, truth_inside)
    pairs = {
        row: [_runs(found_masks[row], found_inside[row], size), _runs(true_masks[row], truth_inside[row], size)]
        for row in np.flatnonzero(boxes.present(found_inside) & boxes.present(truth_inside)).tolist()
        if found_masks[row] or true_masks[row] or frames[row] in target.ignored
    }
    values[list(pairs)] = _ious(list(pairs.values()))
    for row, pair in pairs.items():
        if ignored := target.ignored.get(frames[row]):
            values[row] = _iou_without(pair, ignored, size)
    both = _around(found, truth)
    values[_is_thin(_inside(both, size))] = 0
    values[_is_thin(both)] = 1
    return values


def _windows(given: np.ndarray) -> np.ndarray:
    """The boxes on whole pixels, rounded as `Region.of_box` does."""
    corners = given[:, :2].round()
    return np.concatenate([corners, corners + boxes.extents(given).round(6).round()], 1)


def _inside(windows: np.ndarray, size: Size) -> np.ndarray:
    height, width = size
    return np.clip(windows, 0, [width, height, width, height])


def _around(found: np.ndarray, truth: np.ndarray) -> np.ndarray:
    found, truth = (np.where(np.isnan(windows), _NOWHERE, windows) for windows in (found, truth))
    return np.concatenate([np.minimum(found, truth)[:, :2], np.maximum(found, truth)[:, 2:]], 1)


def _is_thin(windows: np.ndarray) -> np.ndarray:
    return boxes.extents(windows).min(1) <= 1


def _runs(mask: bytes | None, window: np.ndarray, size: Size) -> dict[str, object]:
    """A mask, or else the filled window, as pycocotools takes it."""
    if mask:
        return {"size": size, "counts": mask}
    return coco.frPyObjects(boxes.to_xywh(window[None]), *size)[0]


def _ious(pairs: list[list[dict[str, object]]]) -> list[float]:
    values: list[float] = []
    for first in range(0, len(pairs), _PAIRS_IN_A_CALL):
        found, truth = zip(*pairs[first : first + _PAIRS_IN_A_CALL], strict=True)
        values += coco.iou(list(found), list(truth), [0] * len(truth)).diagonal().tolist()
    return values


def _iou_without(pair: list[dict[str, object]], ignored: bytes, size: Size) -> float:
    left_out = {"size": size, "counts": ignored}
    parts = [coco.merge([coco.merge(pair, intersect=True), left_out]), coco.merge([*pair, left_out]), left_out]
    with_shared, with_either, alone = coco.area(parts).tolist()
    return (with_shared - alone) / (with_either - alone) if with_either > alone else 0.0


def has_region(track: Track, target: Target) -> np.ndarray:
    """Whether each row's label is a region, though perhaps an empty one, and not a code."""
    return boxes.present(track.truth) | np.isin(track.frames, list(target.empty_regions))


def overlaps_with_unknown(track: Track, info: Info) -> np.ndarray:
    """The stored overlaps. A frame without a label is taken for one without the object."""
    return np.where(track.annotated, track.measures["overlap"], ~boxes.present(track.boxes))


def is_empty(given: np.ndarray, info: Info) -> np.ndarray:
    """Of true or predicted boxes. The toolkit takes a mask of one row or column for an empty one."""
    return ~boxes.present(given) | (_is_thin(given) & (info.truth == "masks"))


def outcomes(track: Track, info: Info) -> np.ndarray:
    """The `Outcome` of each row."""
    absent, unreported = is_empty(track.truth, info) | ~track.annotated, is_empty(track.boxes, info)
    return np.select(
        [absent & unreported, absent, track.measures["overlap"] > 0, unreported],
        [Outcome.RIGHTLY_EMPTY, Outcome.FALSE_ALARM, Outcome.TRACKED, Outcome.MISSED],
        Outcome.DRIFTED,
    ).astype(float)


def is_visible(outcome: np.ndarray) -> np.ndarray:
    """From a column of `Outcome`s."""
    return np.isin(outcome, [Outcome.MISSED, Outcome.TRACKED, Outcome.DRIFTED])
