"""Which frame and which object each row of a box table is of."""

import re
from collections.abc import Sequence
from pathlib import Path, PureWindowsPath
from typing import Any

import numpy as np

from vtbench.io.finding import IMAGE_SUFFIXES
from vtbench.io.labels.box_tables import BoxTable
from vtbench.io.names import last_number
from vtbench.support.errors import InputError

_HIGHEST_ID = 2**31 - 1
"""That a result file can hold."""


def whole_numbers(cells: list[str]) -> list[int] | None:
    """None unless each cell is one. Spreadsheets may write 3 as 3.0."""
    try:
        numbers = [float(cell) for cell in cells]
    except ValueError:
        return None
    return [int(number) for number in numbers] if all(number.is_integer() for number in numbers) else None


def object_numbers(written: Sequence[int | str]) -> list[int]:
    """Ids from 1 up are kept. Other ids, and names, are numbered from 1 in their order."""
    cells = [str(cell) for cell in written]
    ids = whole_numbers(cells)
    if ids is not None and all(1 <= number <= _HIGHEST_ID for number in ids):
        return ids
    keys: list[Any] = ids or cells
    ranks = {key: rank for rank, key in enumerate(sorted(set(keys)), 1)}
    return [ranks[key] for key in keys]


def rows_by_object(table: BoxTable, frames: np.ndarray) -> dict[int, np.ndarray]:
    """The row indices of each object."""
    ids = object_numbers(table.objects or ["1"] * len(table.rows))
    lines: dict[tuple[int, int], int] = {}
    for row, object_id, frame in zip(table.rows, ids, frames.tolist(), strict=True):
        earlier = lines.setdefault((object_id, frame), row.line)
        if earlier != row.line:
            raise row.error(f"is of the same frame as line {earlier}. Several objects need a column id")
    return {object_id: np.flatnonzero(np.equal(ids, object_id)) for object_id in sorted(set(ids))}


def frame_indices(table: BoxTable, names: list[str], *, is_video: bool) -> np.ndarray:
    """For each row of a table with a frame column, the index of its frame among `names`."""
    cells = table.frames or []
    numbers = whole_numbers(cells)
    if numbers is None:
        by_name = {name.casefold(): index for index, name in enumerate(names)}
        stems = [image_stem(cell).casefold() for cell in cells]
        if all(stem in by_name for stem in stems):
            return np.array([by_name[stem] for stem in stems])
        numbers = _numbers_in_names(table, stems, by_name)
    advice = f"Add a row of NaN for frame 0 if it counts from 0, or for frame {len(names)} if it counts from 1"
    return numbered_frames(table.path, numbers, names, is_video=is_video, advice=advice)


def image_stem(cell: str) -> str:
    path = PureWindowsPath(cell)  # Splits at either kind of slash.
    return path.stem if path.suffix.lower() in IMAGE_SUFFIXES else path.name


def _numbers_in_names(table: BoxTable, stems: list[str], by_name: dict[str, int]) -> list[int]:
    """For file names that are not the frames' own, as those of a video's extracted frames."""
    some_match = any(stem in by_name for stem in stems)
    numbers = []
    for row, stem in zip(table.rows, stems, strict=True):
        number = last_number(stem)
        if number is None or not re.fullmatch(r"[\w ()-]+", stem) or (some_match and stem not in by_name):
            raise row.error(f"no frame has the name or number {stem!r}")
        numbers.append(number)
    return numbers


def numbered_frames(path: Path, numbers: list[int], names: list[str], *, is_video: bool, advice: str) -> np.ndarray:
    """Numbers are those of the frames' files. Otherwise they count the frames, from 0 or from 1.

    `advice` says how to settle it if both would fit.
    """
    lowest, highest, count = min(numbers), max(numbers), len(names)
    by_number = {} if is_video else {last_number(name): index for index, name in enumerate(names)}
    are_file_numbers = len(by_number) == count and all(number in by_number for number in numbers)
    fits_from_0, fits_from_1 = lowest >= 0 and highest < count, lowest >= 1 and highest <= count
    could_skip_file_0 = lowest == 1 and 0 in by_number and fits_from_1
    if are_file_numbers and not could_skip_file_0:
        return np.array([by_number[number] for number in numbers])
    if fits_from_0 and fits_from_1:
        raise InputError(
            f"{path}: the frame numbers, {lowest} to {highest} for {count} frames, could count from 0 or from 1. "
            + advice
        )
    is_cut_from_longer = len(set(numbers)) == count == highest - lowest + 1
    shares_file_numbers = any(number in by_number for number in numbers)
    if fits_from_0 or fits_from_1:
        return np.array(numbers) - (0 if fits_from_0 else 1)
    if is_cut_from_longer and not shares_file_numbers:
        return np.array(numbers) - lowest
    raise InputError(
        f"{path}: the numbering of the frames runs from {lowest} to {highest}, but there are {count} frames, "
        f"{names[0]} to {names[-1]}"
    )
