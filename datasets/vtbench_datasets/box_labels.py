"""A sequence from a user's box files, or from the objects of a labelling tool's export."""

from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np

from vtbench.data.frames import Frames, Rotation
from vtbench.data.sequence import Sequence, Target, TruthKind
from vtbench.io.labels.box_forms import label_boxes
from vtbench.io.labels.box_tables import BoxForm, BoxTable, table_of
from vtbench.io.labels.exports import blank_targets
from vtbench.io.labels.frame_column import frame_indices, object_numbers, rows_by_object, whole_numbers
from vtbench.io.labels.mot import is_mot, mot_targets
from vtbench.io.labels.text import TextTable, read_rows
from vtbench.io.names import last_number
from vtbench.io.video import VideoFrames
from vtbench.support.console import say
from vtbench.support.errors import InputError
from vtbench_datasets.common import box_target, frames_for_lines
from vtbench_datasets.tool_files import KNOWN_FORMATS

_DIGITS = 8
"""Of the names given to frames that are not on disk."""


def box_sequence(
    name: str, frames: Frames, images: dict[str, Path], files: list[Path], form: BoxForm | None, rotation: Rotation
) -> Sequence:
    """From one file, or from one for each object. `images` is empty for a video.

    One row for each object is a prompt, not ground truth.
    """
    texts = [read_rows(file) for file in files]
    if len(files) == 1 and is_mot(texts[0]):
        return tracked_sequence(name, frames, mot_targets(texts[0].rows, frames, form))
    tables = [_table(file, text, form) for file, text in zip(files, texts, strict=True)]
    if images:
        frames = _with_missing_frames(frames, tables, images, rotation)
    frame_size = cache(frames.size)
    objects, rows_that_count = {}, 0
    for file_id, table, indices in zip(_file_ids(files), tables, _row_frames(tables, frames), strict=True):
        found, known = label_boxes(table, frame_size, form), ~np.isnan(table.values).any(1)
        rows_that_count += len(table.rows) if table.frames is None else int(np.count_nonzero(known))
        by_object = rows_by_object(table, indices)
        if len(files) > 1 and len(by_object) > 1:
            raise InputError(f"{table.path}: holds several objects, but lies among files for one object each")
        for object_id, rows in by_object.items():
            objects[file_id if len(files) > 1 else object_id] = indices[rows], found[rows], known[rows]
    targets = blank_targets(files[0], objects, np.zeros(len(frames), bool))
    for object_id, (indices, found, known) in objects.items():
        targets[object_id].boxes[indices], targets[object_id].annotated[indices] = found, known
    if len(targets) == 1:  # Of several objects, one may enter late.
        ((object_id, only),) = targets.items()
        targets[object_id] = box_target(only.boxes, only.annotated, len(frames), files[0], object_id)
    prompts_only = rows_that_count == len(targets) and len(frames) > 1
    return Sequence(name, frames, list(targets.values()), "none" if prompts_only else "boxes")


def tracked_sequence(name: str, frames: Frames, targets: list[Target]) -> Sequence:
    """From the objects of a tool's export. If each is there on one frame only, they are prompts."""
    targets = [target for target in targets if len(target.visible)]
    has_masks = all(len(target.masks) == len(target.visible) for target in targets)
    if not has_masks:
        targets = [replace(target, masks={}) for target in targets]
    truth: TruthKind = "masks" if has_masks else "boxes"
    if len(frames) > 1 and all(len(target.visible) == 1 for target in targets):
        truth = "none"
    return Sequence(name, frames, targets, truth, size=frames.size() if has_masks else None)


def _table(file: Path, text: TextTable, form: BoxForm | None) -> BoxTable:
    try:
        return table_of(file, text, form)
    except InputError as error:
        if text.rows and len(text.rows[0].fields) == 4:  # Then it is surely meant as a box file.
            raise
        raise InputError(f"{error}. {KNOWN_FORMATS}") from error


def _file_ids(files: list[Path]) -> list[int]:
    """The numbers that end the files' names, or else their places in order."""
    numbers = [number for file in files if (number := last_number(file.stem)) is not None]
    if len(set(numbers)) == len(files):
        return object_numbers(numbers)
    if len(files) > 1:
        say(f"{files[0].parent}: the objects are {', '.join(f'{n} = {file.name}' for n, file in enumerate(files, 1))}.")
    return list(range(1, len(files) + 1))


def _with_missing_frames(frames: Frames, tables: list[BoxTable], images: dict[str, Path], rotation: Rotation) -> Frames:
    """The images, and those that the longest table has rows for but the disk lacks."""
    longest = max(tables, key=lambda table: len(table.rows))
    count = len(longest.rows) if longest.frames is None else _frames_listed(longest, images)
    if count and (count > 1 or longest.frames is not None):
        return frames_for_lines(images, count, longest.path, rotation, _DIGITS)
    return frames


def _row_frames(tables: list[BoxTable], frames: Frames) -> list[np.ndarray]:
    """For each table, the frame of each row. Frame columns are judged together, as they count alike."""
    numbered = [table for table in tables if table.frames is not None]
    indices = np.zeros(0, int)
    if numbered:
        rows = [row for table in numbered for row in table.rows]
        joined = replace(numbered[0], rows=rows, frames=[cell for table in numbered for cell in table.frames or []])
        indices = frame_indices(joined, frames.names, is_video=isinstance(frames, VideoFrames))
    by_table = []
    for table in tables:
        lines = len(table.rows)
        if table.frames is not None:
            own, indices = np.split(indices, [lines])
        elif lines in (1, len(frames)):
            own = np.arange(lines)
        else:
            advice = "; where an object is absent, write 0,0,0,0" if len(tables) > 1 else ""
            raise InputError(f"{table.path}: has {lines} lines for {len(frames)} frames{advice}")
        by_table.append(own)
    return by_table


def _frames_listed(table: BoxTable, images: dict[str, Path]) -> int | None:
    """The length of the sequence, if the frame column lists every image's number and those of missing ones too."""
    numbers = set(whole_numbers(table.frames or []) or ())
    on_disk = {last_number(stem) for stem in images}
    first = 0 if 0 in on_disk else 1
    is_complete = numbers == set(range(first, first + len(numbers)))
    return len(numbers) if images and is_complete and on_disk < numbers else None
