"""Per-frame scores that need more of the ground truth than one box. They are stored with the predictions."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence, Target
from vtbench.io.labels.label_images import read_grey_map
from vtbench.scoring import camouflage, mose, vot_frames
from vtbench.scoring.davis import boundary_f
from vtbench.store.record import Info, Record, Track
from vtbench.support.errors import InputError
from vtbench.support.machine import cores


@dataclass
class _Pair:
    """A prediction and its truth. Masks are decoded when first needed, and one frame at a time."""

    track: Track
    target: Target
    row: int
    info: Info

    @property
    def size(self) -> Size:
        return vot_frames.needed_size(self.info)

    @cached_property
    def found(self) -> Region:
        return self.track.region(self.row, self.size)

    @cached_property
    def truth(self) -> Region:
        return self.target.region(int(self.track.frames[self.row]), self.size)


def _best_box(pair: _Pair) -> tuple[float, ...]:
    others = pair.target.other_boxes.get(int(pair.track.frames[pair.row]), [])
    return (float(boxes.iou(pair.track.boxes[pair.row], [pair.track.truth[pair.row], *others]).max()),)


def _davis(pair: _Pair) -> tuple[float, ...]:
    return pair.found.iou(pair.truth), boundary_f(pair.found, pair.truth)


def _camouflage(pair: _Pair) -> tuple[float, ...]:
    if not pair.truth:
        return (np.nan,) * len(camouflage.COLUMNS)
    path = pair.track.maps.get(pair.row)
    return camouflage.score(read_grey_map(path, pair.size) if path else pair.found, pair.truth)


@dataclass(frozen=True)
class Measure:
    """Taken one frame at a time."""

    columns: tuple[str, ...]
    function: Callable[[_Pair], tuple[float, ...]]
    needs_masks: bool = False


@dataclass(frozen=True)
class TrackMeasure:
    """Taken on all rows of a track at once. The function gives an array for each column."""

    columns: tuple[str, ...]
    function: Callable[[Track, Target, Info], tuple[np.ndarray, ...]]
    needs_masks: bool = False


MEASURES: dict[str, Measure | TrackMeasure] = {
    "best_box": Measure(("best_iou",), _best_box),
    "davis": Measure(("j", "f"), _davis, needs_masks=True),
    "camouflage": Measure(camouflage.COLUMNS, _camouflage, needs_masks=True),
    "mose2": Measure(mose.COLUMNS, lambda pair: mose.score(pair.found, pair.truth), needs_masks=True),
    "vot": TrackMeasure(("overlap",), lambda *given: (vot_frames.overlaps(*given),)),
    "vot_labels": TrackMeasure(("has_region",), lambda track, target, _: (vot_frames.has_region(track, target),)),
}


def has_measure(record: Record, name: str | None) -> bool:
    return name is None or record.info.truth == "none" or MEASURES[name].columns[0] in record.tracks[0].measures


def check_truth(sequence: Sequence, names: Iterable[str | None]) -> None:
    """Refuse measures that the sequence's labels cannot give."""
    if sequence.truth == "boxes" and any(MEASURES[name].needs_masks for name in names if name):
        raise InputError(f"{sequence.name}: this protocol scores masks, but the ground truth is boxes")


def add_measures(record: Record, sequence: Sequence, names: Iterable[str | None]) -> None:
    """Measure every annotated frame of the record's tracks."""
    missing = [name for name in dict.fromkeys(names) if name and not has_measure(record, name)]
    if not missing:
        return
    check_truth(sequence, missing)
    measures = [MEASURES[name] for name in missing]
    targets = {target.id: target for target in sequence.targets}
    if by_frame := [measure for measure in measures if isinstance(measure, Measure)]:
        _measure_frames(record, targets, by_frame)
    for measure in measures:
        if isinstance(measure, TrackMeasure):
            for track in record.tracks:
                arrays = measure.function(track, targets[track.object], record.info)
                for column, values in zip(measure.columns, arrays, strict=True):
                    track.measures[column] = np.where(track.annotated & track.given, values, np.nan)


def _measure_frames(record: Record, targets: dict[int, Target], measures: list[Measure]) -> None:
    """On all cores. The measures share each frame's decoded masks."""
    columns = [column for measure in measures for column in measure.columns]

    def measure_rows(track: Track, rows: np.ndarray, values: np.ndarray) -> None:
        for row in rows.tolist():
            pair = _Pair(track, targets[track.object], row, record.info)
            values[:, row] = [value for measure in measures for value in measure.function(pair)]

    with ThreadPoolExecutor(workers := cores()) as pool:
        futures = []
        for track in record.tracks:
            values = np.full((len(columns), len(track.frames)), np.nan)
            track.measures.update(zip(columns, values, strict=True))
            rows = np.flatnonzero(track.annotated & track.given)
            futures += [pool.submit(measure_rows, track, rows[part::workers], values) for part in range(workers)]
        for future in futures:
            future.result()
