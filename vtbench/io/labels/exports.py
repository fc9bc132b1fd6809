"""What the readers of labelling tools' exports share: their result, and the way from loose boxes to objects."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frames import Frames, dimensions
from vtbench.data.sequence import Target
from vtbench.support import limits
from vtbench.support.errors import InputError

DECIMALS = 6
"""Boxes are rounded to this many, so that the error of floating point does not move an overlap across a threshold."""


@dataclass(frozen=True)
class Export:
    """The labels of one video in a tool's file or folder, which may hold those of others too."""

    path: Path
    targets: Callable[[Frames], list[Target]]
    """Reads the objects, given the frames that they are on."""
    video: str | None = None
    """The name of the video's file or folder, if the tool has recorded it."""
    title: str | None = None
    """A name that the user gave in the tool, which need not be the video's."""


def blank_targets(path: Path, ids: Iterable[int], labelled: np.ndarray) -> dict[int, Target]:
    """Objects that are absent on the `labelled` frames, which is bool of shape (frames,), and unknown on the others."""
    ordered = sorted(set(ids))
    if len(ordered) * len(labelled) > limits.OBJECT_FRAMES:
        raise InputError(
            f"{path}: {len(ordered):,} objects on {len(labelled):,} frames are past the limit of "
            f"{limits.OBJECT_FRAMES:,} for their product"
        )
    return {object_id: Target(object_id, boxes.no_boxes(len(labelled)), labelled.copy()) for object_id in ordered}


def in_pixels_of(path: Path, frames: Frames) -> Size:
    """The size that turns a file's shares of the frame into pixels."""
    size = frames.size()
    if size is None:
        raise InputError(f"{path}: the boxes are shares of the frame, but no frame is on disk to give its size")
    return size


def check_frame_size(path: Path, stated: Size | None, frames: Frames) -> None:
    size = frames.size() if stated else None
    if stated and size and stated != size:
        raise InputError(f"{path}: labels frames of {dimensions(stated)}, but these are {dimensions(size)}")


def between_key_frames(keys: np.ndarray, values: np.ndarray, count: int) -> np.ndarray:
    """Four coordinates and an angle on each of `count` frames, from those, of shape (keys, 5), on the rising `keys`.

    They change linearly, and the angle in degrees the shorter way round. After the last key frame they stay.
    """
    columns = [*values[:, :4].T, np.unwrap(values[:, 4], period=360)]
    return np.stack([np.interp(np.arange(count), keys, column) for column in columns], 1)


def latest_key(keys: np.ndarray, count: int) -> np.ndarray:
    """For each of `count` frames, the index among the rising `keys` of the last one up to it, or -1."""
    return np.searchsorted(keys, np.arange(count), side="right") - 1


def upright(found: np.ndarray, degrees: np.ndarray, pivots: np.ndarray) -> np.ndarray:
    """The boxes around boxes of shape (rows, 4) that are turned clockwise about points of shape (rows, 2)."""
    x = found[:, [0, 2, 2, 0]] - pivots[:, :1]
    y = found[:, [1, 1, 3, 3]] - pivots[:, 1:]
    cos, sin = np.cos(np.radians(degrees))[:, None], np.sin(np.radians(degrees))[:, None]
    corners = np.stack([x * cos - y * sin, x * sin + y * cos], 2) + pivots[:, None]
    return boxes.without_empty(np.concatenate([corners.min(1), corners.max(1)], 1).round(DECIMALS))
