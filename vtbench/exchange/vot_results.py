"""The VOT toolkit's results: `<tracker>/<experiment>/<sequence>/`, with a file for each object or each anchor."""

import json
import re
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import ResultReader, frame_size, normal, placed, size_of, takes_only_boxes
from vtbench.exchange.box_files import box_lines
from vtbench.io.labels.region_files import read_value_file
from vtbench.io.labels.regions import FAILURE, INITIALISATION, UNKNOWN, format_mask, read_shapes
from vtbench.io.names import plain_name, slug
from vtbench.plugins.options import Spec
from vtbench.scoring.rules import installed_protocol
from vtbench.scoring.vot_frames import submits_masks
from vtbench.store.manifest import Manifest
from vtbench.store.record import Record, Track
from vtbench.store.results import TrackerResults
from vtbench.support.console import say
from vtbench.support.errors import InputError

ANCHORS = "vot-anchors"
_ANCHOR_END = re.compile(r"_\d{8}$")
_SIDE_EXPERIMENTS = {"realtime", "redetection"}
"""These have the same file names as the main experiment."""
_ONE_PASS_EXPERIMENTS = {"vot": "unsupervised", "vot-lt": "longterm"}
"""By dataset. The short-term challenges' `baseline` has resets or anchors; elsewhere it is the one pass."""


class VotReader(ResultReader):
    """A code after the first line is a miss."""

    suffixes = (".txt", ".bin")

    @cached_property
    def _normal_names(self) -> set[str]:
        """Of all the dataset's sequences."""
        return set(map(normal, self._sequence_names))

    @cached_property
    def _index(self) -> dict[str, list[tuple[str, Path]]]:
        index = super()._index
        main = {stem: [(name, path) for name, path in files if self._is_main(path)] for stem, files in index.items()}
        main = {stem: files for stem, files in main.items() if files}
        return main if any(map(self._sequence_of, main)) else index

    def _is_main(self, path: Path) -> bool:
        return _SIDE_EXPERIMENTS.isdisjoint(path.relative_to(self.path).parts)

    def _sequence_of(self, stem: str) -> str:
        """The longest of the dataset's names that a file's name begins with, or nothing."""
        while stem and stem not in self._normal_names:
            stem = stem.rpartition("_")[0]
        return stem

    def _is_anchored(self, stem: str) -> bool:
        return stem not in self._normal_names and bool(_ANCHOR_END.search(stem))

    @cached_property
    def planned_by(self) -> str | None:
        anchored = {self._is_anchored(stem) for stem in self._index if self._sequence_of(stem)}
        if len(anchored) > 1:
            say(f"{self.path} also has runs from anchors. To import those and not the one pass, give their folder.")
        return ANCHORS if anchored == {True} else None

    @cached_property
    def _stems(self) -> dict[str, list[str]]:
        """The names of each sequence's files."""
        stems: dict[str, list[str]] = {}
        for stem, files in self._index.items():
            if self._is_anchored(stem) == bool(self.planned_by):
                stems.setdefault(self._sequence_of(stem), []).extend(name for name, _ in files)
        return stems

    def has(self, subset: str, name: str) -> bool:
        return any(self.find(subset, stem) for stem in self._stems.get(normal(name), []))

    def blank_tracks(self, sequence: Sequence) -> list[Track]:
        if not self.planned_by:
            return super().blank_tracks(sequence)
        if not all(target.anchors for target in sequence.targets):
            raise InputError(f"{self.path}: holds runs from anchors, but {sequence.name} has no file anchor.value")
        return [
            Track.blank(sequence, target, frames, repeat)
            for target in sequence.targets
            for repeat, frames in enumerate(installed_protocol(ANCHORS).starts(sequence, target))
        ]

    def fill(self, sequence: Sequence, tracks: list[Track]) -> Size | None:
        size, names = size_of(sequence), {target.id: target.name for target in sequence.targets}
        for track in tracks:
            name = _object_name(sequence.name, track.object, names)
            if self.planned_by:
                path = self.find(sequence.subset, _anchor_stem(name, track))
                if path is None:  # With a run left out, every measure would be another.
                    raise InputError(f"{self.path}: lacks {_anchor_stem(name, track)}, the run from one of the anchors")
            else:
                path = self.find(sequence.subset, name, f"{name}_001")
                if path and path.stem.endswith("_001") and path.with_stem(f"{name}_002").exists():
                    say(f"{path.parent} has several repetitions. Only the first is imported.")
            if path:
                self._fill_track(track, sequence, path, size)
            else:
                track.given[:] = False
        return size

    def _fill_track(self, track: Track, sequence: Sequence, path: Path, size: Size | None) -> None:
        shapes = read_shapes(path, size)
        # A run from an anchor begins on its file's first line. One pass has a line for each frame of the sequence.
        lines = np.arange(len(track.frames)) if self.planned_by else track.frames
        expected = len(lines) if self.planned_by else len(sequence.frames)
        if len(shapes) > expected or (self.planned_by and len(shapes) < expected):
            raise InputError(f"{path}: has {len(shapes)} lines for {expected} frames")
        self.saw_truth |= bool((shapes.codes == FAILURE).any())
        track.given[:] = lines < len(shapes)
        lines = lines[track.given]
        track.boxes[track.given] = shapes.boxes[lines]
        if len(lines) and shapes.codes[lines[0]] == INITIALISATION:
            track.boxes[0] = track.truth[0]
        keeps_masks = not takes_only_boxes(sequence)
        for row, line in enumerate(lines.tolist()):
            if line in shapes.rasters and (keeps_masks or not shapes.is_mask[line]):
                track.masks[row] = shapes.rasters[line]
        if (file := path.with_name(f"{path.stem}_confidence.value")).exists():
            track.confidence[track.given] = _read_confidence(file, len(shapes))[lines]


def _read_confidence(path: Path, lines: int) -> np.ndarray:
    """The toolkit never counts a frame whose confidence is `nan`, which is stored as minus infinity."""
    values = read_value_file(path)
    if len(values) < lines or values[lines:].count():
        raise InputError(f"{path}: has {len(values)} lines for {lines} regions")
    return np.ma.where(np.isnan(values), -np.inf, values).filled(np.nan)


def _object_name(sequence: str, number: int, names: dict[int, str]) -> str:
    """`names` has all of the sequence's objects, with an empty name for those that have only their number."""
    return f"{sequence}_{names[number] or number}" if names[number] or len(names) > 1 else sequence


def _anchor_stem(name: str, track: Track) -> str:
    return f"{name}_{track.frames[0]:08d}"


def is_anchored(manifest: Manifest) -> bool:
    return manifest.planned_by is not None and Spec.parse(manifest.planned_by).name == ANCHORS


def _identifier(results: TrackerResults) -> str:
    """The toolkit allows letters, digits, `-` and `_`."""
    return results.label if re.fullmatch(r"[A-Za-z0-9_-]+", results.label) else slug(results.label).replace(".", "-")


def write_vot(results: TrackerResults, out: Path) -> None:
    """Into a workspace's folder `results`."""
    _write_experiment(results, out / _identifier(results))


def write_vots_submission(results: TrackerResults, out: Path) -> None:
    """What `vot pack` puts into its archive."""
    _write_experiment(results, out)
    newest = datetime.fromtimestamp(max(record.info.created for record in results.records.values()), UTC)
    manifest = {"identifier": _identifier(results), "timestamp": f"{newest:%Y-%m-%dT%H-%M-%S.%f}"}
    (out / "manifest.yml").write_text("".join(f"{key}: {json.dumps(value)}\n" for key, value in manifest.items()))


def _write_experiment(results: TrackerResults, out: Path) -> None:
    manifest, anchored = results.manifest, is_anchored(results.manifest)
    experiment = "baseline" if anchored else _ONE_PASS_EXPERIMENTS.get(manifest.dataset_name, "baseline")
    for record, parent, sequence in placed(results, out / experiment, repeats=anchored):
        # VOTS keeps its truth, which is masks, on its server.
        with_masks = submits_masks(record.info) or (manifest.dataset_name == "vots" and record.info.truth == "none")
        names = {track.object: record.info.object_names.get(track.object, "") for track in record.tracks}
        for track in record.tracks:
            name = plain_name(_object_name(sequence, track.object, names))
            stem = parent / name / _anchor_stem(name, track) if anchored else parent / sequence / f"{name}_001"
            _write_track(stem, record, track, anchored=anchored, with_masks=with_masks)


def _write_track(stem: Path, record: Record, track: Track, *, anchored: bool, with_masks: bool) -> None:
    regions = box_lines(track)
    for row in np.flatnonzero(boxes.present(track.boxes)).tolist() if with_masks else []:
        if track.masks[row]:
            regions[row] = format_mask(track.region(row, frame_size(record)))
    if boxes.present(track.truth[0]):  # Otherwise the prompt lies later, and this is an answer like any other.
        regions[0] = str(INITIALISATION)
    files = {".txt": (regions, str(UNKNOWN))}
    for name, values in (("time", track.seconds), ("confidence", track.confidence)):
        if not np.isnan(values).all():
            files[f"_{name}.value"] = [_format_value(value) for value in values.tolist()], ""

    # The toolkit wants a line for each frame, also where nothing was tracked. Missing answers stay missing.
    answered = np.flatnonzero(track.given).max(initial=0) + 1
    before = 0 if anchored else int(track.frames[0])
    after = 0 if anchored or answered < len(regions) else record.info.length - before - answered
    stem.parent.mkdir(parents=True, exist_ok=True)
    for ending, (lines, filler) in files.items():
        padded = [filler] * before + lines[:answered] + [filler] * after
        stem.with_name(stem.name + ending).write_text("\n".join(padded) + "\n", newline="\n")


def _format_value(value: float) -> str:
    """Nine digits tell any two float32 apart."""
    if np.isnan(value):
        return ""
    return "nan" if value == -np.inf else f"{value:.9g}"
