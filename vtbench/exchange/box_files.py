"""A text file of `x,y,w,h` lines for each sequence, as the box benchmarks' toolkits have them."""

import glob
import re
from dataclasses import replace
from functools import cached_property
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.sequence import Sequence
from vtbench.exchange import otb_results
from vtbench.exchange.base import ResultReader, frames_of_lines, normal, object_name, placed, size_of, write_lines
from vtbench.io.labels.box_forms import result_boxes
from vtbench.io.labels.box_tables import BoxTable, read_table
from vtbench.io.labels.frame_column import frame_indices, rows_by_object
from vtbench.io.labels.text import format_rows, plain_xywh
from vtbench.io.video import VideoFrames
from vtbench.store.record import Track
from vtbench.store.results import TrackerResults
from vtbench.support.errors import InputError

MISS = "0,0,0,0"


class BoxReader(ResultReader):
    """Finds `<sequence>` or, for one of several objects, `<sequence>_<object>`.

    With `_001`, `_002` and so on after that name, the files are repeats, which become a track each.
    """

    suffixes = (".txt", ".csv", ".json")

    def _own(self, subset: str, sequence: str, name: str) -> Path | None:
        """The file `name`, unless that is the name of another sequence, as `clip_1` may be beside `clip`."""
        return None if self.is_anothers(name, sequence) else self.find(subset, name)

    def _file(self, subset: str, sequence: str, name: str) -> Path | None:
        spellings = [name, f"{name}_001", *otb_results.other_names(name)]
        return next((path for spelling in spellings if (path := self._own(subset, sequence, spelling))), None)

    @cached_property
    def _object_ends(self) -> dict[str, list[str]]:
        """Each `_<object>` in the files' names, by the normal name that comes before it."""
        ends: dict[str, list[str]] = {}
        for name in self._index:
            if match := re.fullmatch(r"(.+)(_[0-9]+)", name.removesuffix("_001")):
                ends.setdefault(match[1], []).append(match[2])
        return ends

    def has(self, subset: str, name: str) -> bool:
        ends = ("", *self._object_ends.get(normal(name), []))
        return any(self._file(subset, name, name + end) for end in ends)

    def _files(self, sequence: Sequence, tracks: list[Track]) -> list[tuple[Track, Path]]:
        """Tracks without a file become not given."""
        found = [(t, self._file(sequence.subset, sequence.name, object_name(sequence.name, t, tracks))) for t in tracks]
        for track, path in found:
            track.given[:] = path is not None
        return [(track, path) for track, path in found if path]

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        size, targets = size_of(sequence), {target.id: target for target in sequence.targets}
        for track, path in self._files(sequence, tracks):
            _fill(track, sequence, path, size)
            for repeat, later in enumerate(self._later_repeats(sequence.name, path), 1):
                tracks.append(Track.blank(sequence, targets[track.object], repeat=repeat))
                _fill(tracks[-1], sequence, later, size)
        return size

    def _later_repeats(self, sequence: str, first: Path) -> list[Path]:
        if not first.stem.endswith("_001") or first.stem.casefold() == sequence.casefold() or first == self.path:
            return []
        stem = first.stem.removesuffix("_001")
        numbered = first.parent.glob(f"{glob.escape(stem)}_[0-9][0-9][0-9]{first.suffix}")
        return sorted(path for path in numbered if path != first and not self.is_anothers(path.stem, sequence))


def _table(path: Path, *, lenient: bool) -> BoxTable:
    values = plain_xywh(path)
    if values is not None and (lenient or not (values[:, 2:] < 0).any()):
        table = BoxTable(path, [], values, form=None, is_plain=True)  # Its rows would only name a faulty line.
    else:
        table = read_table(path)
    if lenient and table.form != "xyxy":
        negative = (table.values[:, 2:] < 0).any(1, keepdims=True)
        return replace(table, values=np.where(negative, 0, table.values))
    return table


def _fill(track: Track, sequence: Sequence, path: Path, size: Size | None) -> None:
    """Frames without a row become not given."""
    if path.suffix.lower() == ".json":
        frames, found = otb_results.read_pass(path, sequence)
    else:
        frames, found = _read_text(path, sequence, track.object, size)
    answers, given = boxes.no_boxes(len(sequence.frames)), np.zeros(len(sequence.frames), bool)
    answers[frames], given[frames] = found, True
    track.boxes[:], track.given[:] = answers[track.frames], given[track.frames]


def _read_text(path: Path, sequence: Sequence, object_id: int, size: Size | None) -> tuple[np.ndarray, np.ndarray]:
    """The frames that the file answers, and their boxes."""
    table = _table(path, lenient=sequence.lenient_results)
    if table.frames is None:
        frames = frames_of_lines(sequence, len(table.values), path)
        table = replace(table, values=table.values[: len(frames)])
    else:
        frames = frame_indices(table, sequence.frames.names, is_video=isinstance(sequence.frames, VideoFrames))
        if len(rows_by_object(table, frames)) > 1:
            raise InputError(f"{path}: holds several objects; each needs its own file, {sequence.name}_<object>")
    truth = next(target.boxes for target in sequence.targets if target.id == object_id)
    return frames, result_boxes(table, lambda: size, truth[frames])


def box_lines(track: Track) -> list[str]:
    return format_rows(np.nan_to_num(boxes.to_xywh(track.boxes)))


def write_boxes(results: TrackerResults, out: Path, *, otb_separator: str | None = None) -> None:
    """With `otb_separator`, results on OTB get the names and lengths of a toolkit that writes it in `Jogging-2`."""
    separator = otb_separator if results.manifest.dataset_name == "otb" else None
    for record, folder, sequence in placed(results, out):
        name = otb_results.toolkit_name(sequence, separator) if separator else sequence
        for track in record.tracks:
            path = folder / f"{object_name(name, track, record.tracks)}.txt"
            write_lines(path, track, None if separator else MISS, box_lines(track))


def write_got10k(results: TrackerResults, out: Path) -> None:
    """A file for each repeat, and one of times with a column for each."""
    for record, folder, sequence in placed(results, out, repeats=True):
        for first in (track for track in record.tracks if track.repeat == 0):
            name = object_name(sequence, first, record.tracks)
            repeats = [track for track in record.tracks if track.object == first.object]
            for track in repeats:
                write_lines(folder / name / f"{name}_{track.repeat + 1:03d}.txt", track, MISS, box_lines(track))
            seconds = np.nan_to_num(np.stack([track.seconds for track in repeats], 1).astype(float))
            write_lines(folder / name / f"{name}_time.txt", first, ",".join("0" * len(repeats)), format_rows(seconds))
