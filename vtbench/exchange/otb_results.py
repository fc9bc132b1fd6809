"""What is particular to results on OTB: the toolkits' names for second targets, and the JSON of OTB's own."""

import json
import re
from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, RootModel

from vtbench.data import boxes
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import frames_of_lines, normal, object_name, placed
from vtbench.io.names import last_number
from vtbench.io.reading import read_json, validate
from vtbench.store.record import Track
from vtbench.store.results import TrackerResults
from vtbench.support.errors import InputError

_TWO_TARGETS = re.compile(r"(jogging|skating2|human4)[._-]([12])", re.IGNORECASE)
_HUMAN4 = ("human4", "human4_2")
"""Only its second target has labels. The got10k toolkit leaves the number out, and the others keep it."""


def other_names(name: str) -> list[str]:
    """What else results may call the sequence, besides other separators and letter case."""
    return [other for other in _HUMAN4 if other != normal(name)] if normal(name) in _HUMAN4 else []


def toolkit_name(name: str, separator: str) -> str:
    """The name in a toolkit that puts `separator` before the target's number."""
    if name.casefold() == "human4":
        return f"{name}{separator}2"
    match = _TWO_TARGETS.fullmatch(name)
    return separator.join(match.groups()) if match else name


class _Pass(BaseModel):
    res: list[tuple[float, float, float, float]] = Field(min_length=1)
    start_frame: int | None = Field(None, alias="startFrame")


class _File(RootModel[list[_Pass]]):
    """One pass is the one-pass evaluation."""

    root: list[_Pass] = Field(min_length=1, max_length=1)


def read_pass(path: Path, sequence: Sequence) -> tuple[np.ndarray, np.ndarray]:
    """The frames that a JSON file of OTB's toolkit answers, and their boxes (x0, y0, x1, y1)."""
    (one_pass,) = validate(_File, read_json(path), path).root
    rows = np.array(one_pass.res)
    numbers = [last_number(name) for name in sequence.frames.names]
    # Some toolkits count every sequence from 1, also those whose first file has another number.
    if one_pass.start_frame is None or (one_pass.start_frame == 1 and numbers[0] != 0):
        frames = frames_of_lines(sequence, len(rows), path)
    elif one_pass.start_frame in numbers[: max(len(numbers) - len(rows) + 1, 0)]:
        frames = numbers.index(one_pass.start_frame) + np.arange(len(rows))
    else:
        raise InputError(
            f"{path}: has {len(rows)} boxes from frame {one_pass.start_frame} on, "
            f"but {sequence.name} has the frames {numbers[0]} to {numbers[-1]}"
        )
    return frames, boxes.without_empty(boxes.from_xywh(rows[: len(frames)]))


def write_otb_json(results: TrackerResults, out: Path) -> None:
    """`out` is the toolkit's `results/OPE/<tracker>`."""
    for record, folder, sequence in placed(results, out):
        folder.mkdir(parents=True, exist_ok=True)
        for track in (track for track in record.tracks if track.given.any()):
            name = object_name(toolkit_name(sequence, "-"), track, record.tracks)
            one_pass = {"tracker": results.label, "seqName": name, **_pass_of(track)}
            (folder / f"{name}.json").write_text(json.dumps([one_pass]))


def _pass_of(track: Track) -> dict[str, object]:
    answered = slice(np.flatnonzero(track.given)[-1] + 1)
    rows = np.nan_to_num(boxes.to_xywh(track.boxes[answered])).round(9)
    number = last_number(str(track.names[0]))
    first = int(track.frames[0]) + 1 if number is None else number
    seconds = float(np.nansum(track.seconds[answered]))
    return {
        "startFrame": first,
        "endFrame": first + len(rows) - 1,
        "evalType": "OPE",
        "fps": round(len(rows) / seconds, 3) if seconds else 0,
        "resType": "rect",
        "res": rows.tolist(),
    }
