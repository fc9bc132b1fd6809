"""`vtbench show`."""

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
import pandas as pd
from PIL import Image

from vtbench.commands.common import PathLike, as_list
from vtbench.data import boxes
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence
from vtbench.io.names import slug
from vtbench.io.writing import atomic
from vtbench.plugins.dataset import matches
from vtbench.reporting.drawing import TRUTH_COLOUR, Mark, captioned, is_small, picture, tiled
from vtbench.reporting.styles import Styles, assign
from vtbench.reporting.tables import Tables
from vtbench.running.prefetch import decode_ahead
from vtbench.scoring.scores import marked
from vtbench.store.record import Track
from vtbench.store.results import Sources, TrackerResults, read_results, select_results
from vtbench.support.console import say
from vtbench.support.errors import InputError

_SHEETS = (".png", ".jpg", ".jpeg")
_DEFAULT_FRAMES = 12
_DEFAULT_FPS = 10
_SHEET_WIDTH = 1700
"""In pixels, as are the next three. A sheet is wider only if one frame's panels are."""
_SHEET_PANEL_WIDTH = 400
_VIDEO_PANEL_WIDTH = 640
_LONE_VIDEO_PANEL_WIDTH = 960
_MAX_PANELS_IN_A_ROW = 3
"""A video with more has them in a square grid."""


def show(
    run: PathLike,
    *,
    sequence: str | None = None,
    tracker: str | list[str] | None = None,
    dataset: str | None = None,
    data_root: PathLike | None = None,
    out: PathLike | None = None,
    overlay: bool = False,
    zoom: bool | None = None,
    frames: int | None = None,
    fps: float | None = None,
) -> Tables:
    """Draw the predictions on one sequence, as a video or a contact sheet.

    Args:
        run: The run folder.
        sequence: A glob that matches one sequence. Needed if the run has several.
        tracker: Which of the run's trackers: a label, or a list of them. Default: all.
        dataset: Which dataset, if the run has several.
        data_root: The dataset's folder, if it has moved since the run.
        out: An .mp4, or a .png or .jpg for a contact sheet. Default: RUN/show/SEQUENCE.mp4.
        overlay: Draw all trackers in one picture, not side by side.
        zoom: Whether to magnify the object. Default: if it is small.
        frames: How many frames a contact sheet has. Default: 12.
        fps: The video's frames a second. Default: 10.

    Returns:
        The table `shown` (sequence, frames, path), with one row.

    Example:
        >>> tables = vtbench.show("results/otb", sequence="Basketball", out="sheet.png", frames=6)
    """
    as_sheet = out is not None and Path(out).suffix.lower() in _SHEETS
    if out and not as_sheet and Path(out).suffix.lower() != ".mp4":
        raise InputError(f"{out}: the name must end in .mp4, .png or .jpg")
    _check_options(frames, fps, as_sheet=as_sheet)
    selected = select_results(Path(run), as_list(tracker), dataset, sequence)
    key = _key(selected, sequence, Path(run))
    owners = [results for results in selected if key in results.records]
    records = {results.label: results.with_masks(key) for results in owners}
    with Sources(Path(data_root) if data_root else None) as sources:
        clips = [sources.sequence(results.manifest, records[results.label]) for results in owners]
        if len({len(clip.frames) for clip in clips}) > 1:
            raise InputError(f"{run}: only some trackers have all frames of {key}; choose with --tracker")
        target = Path(out) if out else Path(run) / "show" / f"{slug(clips[0].name)}.mp4"
        planned = owners[0].manifest.planned_by is not None  # Then each start has its own frames to show.
        tracks = {label: [t for t in record.tracks if planned or t.repeat == 0] for label, record in records.items()}
        painter = _Painter(
            sequence=clips[0],
            tracks=tracks,
            captions={results.label: _caption(results) for results in owners},
            styles=assign([results.label for results in read_results([Path(run)])]),
            overlay=overlay,
            zoom=zoom,
        )
        on_disk = clips[0].frames.on_disk()
        indices = [index for index in clips[0].span if on_disk[index]]
        if not indices:
            raise InputError(f"{key}: its frames are not on disk; give --data-root")
        with atomic(target) as scratch:
            if as_sheet:
                evenly = np.linspace(0, len(indices) - 1, frames or _DEFAULT_FRAMES).round().astype(int)
                indices = [indices[position] for position in np.unique(evenly)]
                Image.fromarray(_sheet(painter, indices)).save(scratch)
            else:
                _write_video(_video_images(painter, indices), scratch, fps or _DEFAULT_FPS)
    say(f"Wrote {target}")
    return Tables(shown=pd.DataFrame([{"sequence": key, "frames": len(indices), "path": str(target)}]))


def _check_options(frames: int | None, fps: float | None, *, as_sheet: bool) -> None:
    if as_sheet and fps is not None:
        raise InputError("--fps is for a video, but --out names a contact sheet; leave it out, or name an .mp4")
    if not as_sheet and frames is not None:
        raise InputError("--frames is for a contact sheet, and a video has all frames; give --out a .png or .jpg")
    if frames is not None and not 1 <= frames <= 200:
        raise InputError("--frames must be from 1 to 200")
    if fps is not None and not 0.1 <= fps <= 240:
        raise InputError("--fps must be from 0.1 to 240")


def _key(selected: list[TrackerResults], pattern: str | None, run: Path) -> str:
    infos = {key: record.info for results in selected for key, record in results.records.items()}
    keys = [key for key, info in infos.items() if pattern is None or matches(info.subset, info.sequence, [pattern])]
    if len(keys) != 1:
        raise InputError(f"{run}: give --sequence exactly one of: {', '.join((keys or list(infos))[:50])}")
    return keys[0]


def _caption(results: TrackerResults) -> str:
    settings = results.manifest.settings
    return marked(results.label, oracle=settings.oracle, offline=settings.offline)


@dataclass
class _Painter:
    sequence: Sequence
    tracks: dict[str, list[Track]]
    captions: dict[str, str]
    styles: Styles
    overlay: bool
    zoom: bool | None

    def paint(self, indices: list[int], width: int) -> Iterator[list[np.ndarray]]:
        """The panels of each frame."""
        source, path = self.sequence.frames.select(indices), self._path()
        zoom = self.zoom
        labels_by_panel = [list(self.tracks)] if self.overlay else [[label] for label in self.tracks]
        for decoded in decode_ahead(source, range(len(source)), None, {"": lambda frame: frame}, threads=2):
            frame, index = decoded.inputs[""], indices[decoded.index]
            if zoom is None:  # Decided once, since it takes the whole path, and all frames have one size.
                zoom = len(self.sequence.targets) == 1 and is_small(path, frame)
            truth = [Mark(TRUTH_COLOUR, target.boxes[index]) for target in self.sequence.targets]
            panels = []
            for labels in labels_by_panel:
                marks = [mark for label in labels for mark in self._marks(label, index, frame)]
                lines = [(f"truth, frame {source.names[decoded.index]}", TRUTH_COLOUR)]
                lines += [(self.captions[label], self.styles[label].colour) for label in labels]
                panels.append(captioned(picture(frame, truth + marks, width, path[index] if zoom else None), lines))
            yield panels

    def _marks(self, label: str, index: int, frame: np.ndarray) -> list[Mark]:
        rows = [(track, row) for track in self.tracks[label] if (row := track.row(index)) is not None]
        size = frame.shape[0], frame.shape[1]
        return [Mark(self.styles[label].colour, t.boxes[row], Region.decode(t.masks[row], size)) for t, row in rows]

    def _path(self) -> np.ndarray:
        """Where to magnify on each frame: the first object's truth or, without labels, the first tracker's box."""
        known = self.sequence.targets[0].boxes.copy()
        if self.sequence.truth == "none":
            track = next(iter(self.tracks.values()))[0]
            known[track.frames[1:]] = track.boxes[1:]
        seen = np.flatnonzero(boxes.present(known))
        return np.stack([np.interp(np.arange(len(known)), seen, corner) for corner in known[seen].T], 1)


def _sheet(painter: _Painter, indices: list[int]) -> np.ndarray:
    strips = [tiled(panels, len(panels)) for panels in painter.paint(indices, _SHEET_PANEL_WIDTH)]
    fitting = max(_SHEET_WIDTH // strips[0].shape[1], 1)
    return tiled(strips, min(fitting, len(strips)))


def _video_images(painter: _Painter, indices: list[int]) -> Iterator[np.ndarray]:
    count = 1 if painter.overlay else len(painter.tracks)
    across = count if count <= _MAX_PANELS_IN_A_ROW else int(np.ceil(np.sqrt(count)))
    for panels in painter.paint(indices, _VIDEO_PANEL_WIDTH if count > 1 else _LONE_VIDEO_PANEL_WIDTH):
        yield tiled(panels, across)


def _write_video(images: Iterator[np.ndarray], path: Path, fps: float) -> None:
    first = next(images)
    with path.open("wb") as file, av.open(file, "w", "mp4") as container:
        stream = container.add_stream(
            "libx264", Fraction(fps).limit_denominator(1001), {"crf": "18", "preset": "veryfast"}
        )
        codec = stream.codec_context
        codec.height, codec.width, codec.pix_fmt = first.shape[0], first.shape[1], "yuv420p"
        for image in chain([first], images):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, "rgb24")))
        container.mux(stream.encode())
