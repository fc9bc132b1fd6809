"""MOTChallenge's text: `frame,id,left,top,width,height` on each line, then a flag and further columns."""

from functools import cache

import numpy as np

from vtbench.data.frames import Frames
from vtbench.data.sequence import Target
from vtbench.io.labels.box_forms import label_boxes
from vtbench.io.labels.box_tables import BoxForm, BoxTable, column_numbers, plain_column
from vtbench.io.labels.exports import DECIMALS, blank_targets
from vtbench.io.labels.frame_column import object_numbers, whole_numbers
from vtbench.io.labels.text import Row, TextTable
from vtbench.io.names import last_number
from vtbench.io.video import VideoFrames

_FRAME, _ID, _BOX, _FLAG = 0, 1, [2, 3, 4, 5], 6
_WIDTHS = range(6, 11)
_FULL_WIDTH = 9
"""MOT16 and later have nine columns, and MOT15 has ten."""
_NO_ID = -1


def is_mot(text: TextTable) -> bool:
    """A header names the columns of a box table instead, unless it has all of MOT's."""
    header, rows = text
    if not rows or len(rows[0].fields) not in _WIDTHS:
        return False
    first = rows[0].fields
    if header and len(header.fields) >= len(first):
        names = [plain_column(field) for field in header.fields]
        return len(first) >= _FULL_WIDTH and names[2:4] == ["bbleft", "bbtop"]
    if whole_numbers(first[:2]) is None:
        return False
    if len(first) == 8:  # As many as the corners of a polygon, but these would be no flag.
        return all(row.fields[_FLAG:] and whole_numbers([row.fields[_FLAG]]) in ([-1], [0], [1]) for row in rows)
    return True


def mot_targets(rows: list[Row], frames: Frames, form: BoxForm | None) -> list[Target]:
    """An object is absent on a frame without its row, and not annotated where the row's flag is 0."""
    path, width = rows[0].path, len(rows[0].fields)
    for row in rows:
        if len(row.fields) != width:
            raise row.error(f"expected {width} numbers, as on MOT's first line, but there are {len(row.fields)}")
    values = column_numbers(rows, list(range(min(width, _FLAG + 1))))
    _refuse(rows, (values[:, :2] != values[:, :2].round()).any(1), "MOT's frame and id are whole numbers")
    if (values[:, 5] <= 1).all() and (values[:, 2:4] > 2).any():
        raise rows[0].error(
            "read as MOT's frame,id,left,top,width,height, no box is over a pixel high. "
            "Name the columns in a first line"
        )
    numbers, written_ids = values[:, _FRAME].astype(int), values[:, _ID].astype(int)
    if (written_ids == _NO_ID).any() and not ((written_ids == _NO_ID).all() and _all_differ(numbers)):
        _refuse(rows, written_ids == _NO_ID, "the id -1 marks a detection, which does not say which object it is")
    indices, ids = _frame_indices(rows, numbers, frames), np.array(object_numbers(written_ids.tolist()))
    _, firsts = np.unique(ids * len(frames) + indices, return_index=True)
    _refuse(rows, ~np.isin(np.arange(len(rows)), firsts), "an earlier line has the same frame and id")
    # Six columns could as well end in two corners, which `label_boxes` notices if no form is stated.
    table = BoxTable(path, rows, values[:, _BOX], form or ("xywh" if width > _FLAG else None), is_plain=not form)
    found = label_boxes(table, cache(frames.size), form).round(DECIMALS)
    counts = ~np.isnan(values[:, _BOX]).any(1)
    if width > _FLAG:
        counts &= values[:, _FLAG] != 0
    targets = blank_targets(path, ids[counts].tolist(), np.ones(len(frames), bool))
    for object_id, index, box, is_known in zip(ids.tolist(), indices.tolist(), found, counts.tolist(), strict=True):
        if is_known:
            targets[object_id].boxes[index] = box
        elif object_id in targets:
            targets[object_id].annotated[index] = False
    return list(targets.values())


def _frame_indices(rows: list[Row], numbers: np.ndarray, frames: Frames) -> np.ndarray:
    """Frames count from 1. CVAT gives images that have numbers for names those numbers instead, as MOT's own have."""
    on_disk = [] if isinstance(frames, VideoFrames) else [last_number(name) for name in frames.names]
    by_number = {number: index for index, number in enumerate(on_disk)}
    are_numbered = len(by_number) == len(frames) and None not in by_number
    has_file = np.array([number in by_number for number in numbers.tolist()])
    counts_from_1 = (numbers >= 1) & (numbers <= len(frames))
    if are_numbered and has_file.all() and (on_disk[0] == 1 or not counts_from_1.all()):
        return np.array([by_number[number] for number in numbers.tolist()])
    if are_numbered and on_disk[0] == 1 and len(set(np.diff(np.array(on_disk)))) > 1:  # Some files are missing.
        _refuse(rows, ~has_file, "no image has the number of this frame")
    _refuse(rows, numbers < 1, "MOT's frames count from 1. If this file counts from 0, add 1 to its first column")
    _refuse(rows, ~counts_from_1, f"the frame is past the last of the {len(frames)} that there are")
    return numbers - 1


def _all_differ(numbers: np.ndarray) -> bool:
    return len(np.unique(numbers)) == len(numbers)


def _refuse(rows: list[Row], faulty: np.ndarray, cause: str) -> None:
    if faulty.any():
        raise rows[int(faulty.argmax())].error(cause)
