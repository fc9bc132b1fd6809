"""Finds the results and the frames that `show` is asked for, and has them drawn."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from vtbench.commands.picking import Picker
from vtbench.data.sequence import Sequence
from vtbench.io.frame_numbers import frame_index
from vtbench.io.names import slug
from vtbench.reporting.figures import WIDTH
from vtbench.reporting.lineup import Names
from vtbench.reporting.showing.film import write_film
from vtbench.reporting.showing.scene import Method, Scene
from vtbench.reporting.showing.sheet import write_sheet
from vtbench.scoring.scores import marked
from vtbench.store.results import Sources, TrackerResults, on_one_dataset, read_run
from vtbench.support.console import say
from vtbench.support.errors import InputError

_DEFAULT_FRAMES = 12
_DEFAULT_FRAMES_IN_PDF = 6
_DEFAULT_FPS = 10


@dataclass(frozen=True)
class Selection:
    """Which results to show. `vtbench.show` describes the fields, as it does those of `Drawing`."""

    run: Path
    sequence: str | None
    trackers: list[str]
    names: Names
    dataset: str | None
    data_root: Path | None


@dataclass(frozen=True, kw_only=True)
class Drawing:
    out: Path | None
    at: list[str]
    overlay: bool
    zoom: bool | None
    frames: int | None
    width: float | None
    fps: float | None

    @property
    def suffix(self) -> str:
        if self.out:
            return self.out.suffix.lower()
        return ".pdf" if self.at else ".mp4"


def show_predictions(selection: Selection, drawing: Drawing) -> tuple[str, int, str]:
    """Returns the sequence, the number of frames and the file."""
    found = read_run(selection.run)
    dataset = on_one_dataset(found, selection.dataset, selection.sequence)[0].manifest.dataset
    picker = Picker(found, selection.names)
    chosen = picker.some(selection.trackers, [])
    if not selection.trackers:
        chosen = [results for results in chosen if results.manifest.dataset == dataset]
    key = _key([results for results in found if results.manifest.dataset == dataset], selection)
    owners = [item for item in chosen if item.manifest.dataset == dataset and item.scores(key)]
    _mention_missing(chosen, owners, key, picker)
    for results in owners:
        if note := results.stale_note(picker.name_of(results)):
            say(note)
    records = [results.with_masks(key) for results in owners]
    methods = [
        Method(_shown_name(results, picker), picker.style_of(results), record.tracks)
        for results, record in zip(owners, records, strict=True)
    ]
    with Sources(selection.data_root) as sources:
        clips = [sources.sequence(results.manifest, record) for results, record in zip(owners, records, strict=True)]
        if len({len(clip.frames) for clip in clips}) > 1:
            raise InputError(f"{selection.run}: only some trackers have all frames of {key}; choose with --tracker")
        scene, indices = Scene(clips[0], methods, drawing.overlay, drawing.zoom), _indices(clips[0], drawing)
        target = drawing.out or selection.run / "show" / (slug(clips[0].name) + drawing.suffix)
        if drawing.suffix == ".mp4":
            write_film(scene, indices, target, drawing.fps or _DEFAULT_FPS)
        else:
            write_sheet(scene, indices, target, drawing.width or WIDTH)
    return key, len(indices), str(target)


def _key(found: list[TrackerResults], selection: Selection) -> str:
    """Without reading the results of the other sequences."""
    keys = list(dict.fromkeys(key for results in found for key in results.stored_keys(selection.sequence)))
    if len(keys) != 1:
        keys = keys or list(dict.fromkeys(key for results in found for key in results.stored_keys()))
        raise InputError(f"{selection.run}: give --sequence exactly one of: {', '.join(keys[:50])}")
    return keys[0]


def _mention_missing(chosen: list[TrackerResults], owners: list[TrackerResults], key: str, picker: Picker) -> None:
    shown = {results.label for results in owners}
    missing = ", ".join(dict.fromkeys(picker.name_of(item) for item in chosen if item.label not in shown))
    if not owners:
        raise InputError(f"{chosen[0].run}: has no result of {missing} on {key}")
    if missing:
        say(f"Left out, for want of a result on {key}: {missing}")


def _shown_name(results: TrackerResults, picker: Picker) -> str:
    settings = results.manifest.settings
    return marked(picker.name_of(results), oracle=settings.oracle, offline=settings.offline)


def _indices(sequence: Sequence, drawing: Drawing) -> list[int]:
    """The frames to draw, in their order."""
    on_disk = sequence.frames.on_disk()
    if drawing.at:
        indices = list(dict.fromkeys(frame_index(sequence.frames.names, frame, sequence.name) for frame in drawing.at))
        if absent := [index for index in indices if not on_disk[index]]:
            raise InputError(
                f"{sequence.key}: frame {sequence.frames.names[absent[0]]} is not on disk; give --data-root"
            )
        return indices
    indices = [index for index in sequence.span if on_disk[index]]
    if not indices:
        raise InputError(f"{sequence.key}: its frames are not on disk; give --data-root")
    if drawing.suffix == ".mp4":
        return indices
    count = drawing.frames or (_DEFAULT_FRAMES_IN_PDF if drawing.suffix == ".pdf" else _DEFAULT_FRAMES)
    annotated = [index for index in sequence.annotated_frames if on_disk[index]]
    if len(annotated) >= count and sequence.truth != "none":
        indices = annotated
    evenly = np.linspace(0, len(indices) - 1, count).round().astype(int)
    return [indices[position] for position in np.unique(evenly)]
