"""A sequence from a user's box file."""

from functools import cache
from pathlib import Path

import numpy as np

from vtbench.data.frames import Frames, Rotation
from vtbench.data.sequence import Sequence
from vtbench.io.labels.box_forms import label_boxes
from vtbench.io.labels.box_tables import BoxForm, BoxTable, read_table
from vtbench.io.labels.frame_column import frame_indices, rows_by_object, whole_numbers
from vtbench.io.names import last_number
from vtbench.support.errors import InputError
from vtbench_datasets.common import box_target, frames_for_lines

_DIGITS = 8
"""Of the names given to frames that are not on disk."""


def box_sequence(
    name: str, frames: Frames, images: dict[str, Path], labels: Path, form: BoxForm | None, rotation: Rotation
) -> Sequence:
    """`images` is empty for a video. One row for each object is a prompt, not ground truth."""
    table = read_table(labels, form)
    lines = len(table.rows)
    if table.frames is not None:
        if listed := _frames_listed(table, images):
            frames = frames_for_lines(images, listed, labels, rotation, _DIGITS)
        indices = frame_indices(table, frames.names, is_video=not images)
    else:
        indices = np.arange(lines)
        if images and lines > 1:
            frames = frames_for_lines(images, lines, labels, rotation, _DIGITS)
        elif lines not in (1, len(frames)):
            raise InputError(f"{labels}: has {lines} lines for {len(frames)} frames")
    found = label_boxes(table, cache(frames.size), form)
    known = ~np.isnan(table.values).any(1)
    targets = []
    for object_id, rows in rows_by_object(table, indices).items():
        own_boxes, own_known = np.full((len(frames), 4), np.nan), np.zeros(len(frames), bool)
        own_boxes[indices[rows]], own_known[indices[rows]] = found[rows], known[rows]
        targets.append(box_target(own_boxes, own_known, len(frames), labels, object_id))
    rows_that_count = lines if table.frames is None else np.count_nonzero(known)
    prompts_only = rows_that_count == len(targets) and len(frames) > 1
    return Sequence(name, frames, targets, "none" if prompts_only else "boxes")


def _frames_listed(table: BoxTable, images: dict[str, Path]) -> int | None:
    """The length of the sequence, if the frame column lists every image's number and those of missing ones too."""
    numbers = set(whole_numbers(table.frames or []) or ())
    on_disk = {last_number(stem) for stem in images}
    first = 0 if 0 in on_disk else 1
    is_complete = numbers == set(range(first, first + len(numbers)))
    return len(numbers) if images and is_complete and on_disk < numbers else None
