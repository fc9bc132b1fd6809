"""A text file of `x,y,w,h` lines for each sequence, as OTB, LaSOT, pytracking and GOT-10k have them."""

from pathlib import Path

import numpy as np
from pydantic import BaseModel, Field, RootModel

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import ResultReader, object_name, placed, rows_for_lines, size_of, write_lines
from vtbench.io.labels.box_forms import result_boxes
from vtbench.io.labels.box_tables import read_table
from vtbench.io.labels.frame_column import frame_indices, rows_by_object
from vtbench.io.labels.text import format_numbers
from vtbench.io.reading import read_json, validate
from vtbench.io.video import VideoFrames
from vtbench.store.record import Track
from vtbench.store.results import TrackerResults
from vtbench.support.errors import InputError

MISS = "0,0,0,0"


class _OtbPass(BaseModel):
    res: list[tuple[float, float, float, float]] = Field(min_length=1)


class _OtbFile(RootModel[list[_OtbPass]]):
    """The JSON of OTB's Python toolkit. One pass is its one-pass evaluation."""

    root: list[_OtbPass] = Field(min_length=1, max_length=1)


class LineReader(ResultReader):
    """Finds `<sequence>`, `<sequence>_001` or, for one of several objects, `<sequence>_<object>`."""

    def _file(self, subset: str, name: str) -> Path | None:
        return self.find(subset, name, f"{name}_001")

    def has(self, subset: str, name: str) -> bool:
        return any(self._file(subset, f"{name}{end}") for end in ("", *(f"_{number}" for number in range(1, 10))))

    def files(self, sequence: Sequence, tracks: list[Track]) -> list[tuple[Track, Path]]:
        """Tracks without a file become not given."""
        found = [(t, self._file(sequence.subset, object_name(sequence.name, t, tracks))) for t in tracks]
        for track, path in found:
            track.given[:] = path is not None
        return [(track, path) for track, path in found if path]


class BoxReader(LineReader):
    suffixes = (".txt", ".csv", ".json")

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        size = size_of(sequence)
        for track, path in self.files(sequence, tracks):
            if path.suffix.lower() == ".json":
                rows = np.array(validate(_OtbFile, read_json(path), path).root[0].res)
                frames = rows_for_lines(track, sequence, len(rows), path)
                track.boxes[: len(frames)] = boxes.without_empty(boxes.from_xywh(rows))[frames]
            else:
                _fill_from_table(track, sequence, path, size)
        return size


def _fill_from_table(track: Track, sequence: Sequence, path: Path, size: Size | None) -> None:
    """Frames without a row become not given."""
    table = read_table(path)
    if table.frames is None:
        frames = np.arange(len(table.rows))
        rows_for_lines(track, sequence, len(frames), path)
    else:
        frames = frame_indices(table, sequence.frames.names, is_video=isinstance(sequence.frames, VideoFrames))
        if len(rows_by_object(table, frames)) > 1:
            raise InputError(f"{path}: holds several objects; each needs its own file, {sequence.name}_<object>")
        track.given[:] = np.isin(track.frames, frames)
    truth = next(target.boxes for target in sequence.targets if target.id == track.object)
    answers = boxes.no_boxes(len(sequence.frames))
    answers[frames] = result_boxes(table, lambda: size, truth[frames])
    track.boxes[track.given] = answers[track.frames[track.given]]


def box_lines(track: Track) -> list[str]:
    return [format_numbers(row) for row in np.nan_to_num(boxes.to_xywh(track.boxes))]


def write_boxes(results: TrackerResults, out: Path) -> None:
    for record, folder, name in placed(results, out):
        for track in record.tracks:
            write_lines(folder / f"{object_name(name, track, record.tracks)}.txt", track, MISS, box_lines(track))


def write_got10k(results: TrackerResults, out: Path) -> None:
    for record, folder, sequence in placed(results, out):
        for track in record.tracks:
            name = object_name(sequence, track, record.tracks)
            write_lines(folder / name / f"{name}_001.txt", track, MISS, box_lines(track))
            write_lines(
                folder / name / f"{name}_time.txt", track, "0", (f"{s:.9f}" for s in np.nan_to_num(track.seconds))
            )
