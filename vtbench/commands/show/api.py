"""`vtbench.show`, and the checks of its options."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from vtbench.commands.common import PathLike, as_list, flag
from vtbench.commands.show.bare import holds_frames, show_frames
from vtbench.commands.show.predictions import Drawing, Selection, show_predictions
from vtbench.reporting.lineup import Names
from vtbench.reporting.tables import Tables
from vtbench.support.console import say
from vtbench.support.errors import InputError

_FIGURES = (".pdf", ".png", ".jpg", ".jpeg")
_MOST_FRAMES = 200
_RANGES = {"frames": (1, _MOST_FRAMES), "width": (2, 50), "fps": (0.1, 240)}


def show(
    run: PathLike,
    *,
    sequence: str | None = None,
    tracker: str | list[str] | None = None,
    name: Names = None,
    dataset: str | None = None,
    data_root: PathLike | None = None,
    out: PathLike | None = None,
    at: int | str | Iterable[int | str] | None = None,
    overlay: bool = False,
    zoom: bool | None = None,
    frames: int | None = None,
    width: float | None = None,
    fps: float | None = None,
) -> Tables:
    """Draw the predictions on one sequence, as a video or as a figure with a row for each tracker.

    Args:
        run: The run folder. Or a video, an image or a folder of frames: its first frame, or those of `at`, is then
            written at its own size with coordinates, to read a box from.
        sequence: A glob that matches one sequence. Needed if the run has several.
        tracker: A pattern, or a list of them, for the trackers and their order. Default: all.
        name: What to call trackers: `Ours=PATTERN`, a list of those, or a mapping from names to patterns.
        dataset: A pattern for the dataset, if the run has several.
        data_root: The dataset's folder, if it has moved since the run.
        out: An .mp4, or a .pdf, .png or .jpg for a figure. Default: RUN/show/SEQUENCE.mp4 or, with `at`, .pdf.
        at: A figure's frames, as a list or as in "50,55,60". Each is a frame's name or the number in it, so 28 is
            0028.jpg. A video's frames count from 0.
        overlay: Draw all trackers in one picture, not in one each.
        zoom: Whether to magnify the object. Default: if it is small.
        frames: In place of `at`, how many frames a figure has, evenly spread. Default: 12; in a PDF, 6.
        width: A figure's width in inches. Default: 6.45, which spans two columns. One column is 3.15.
        fps: The video's frames a second. Default: 10.

    Returns:
        The table `shown` (sequence, frames, path), with a row for each file.

    Example:
        >>> tables = vtbench.show("results/otb", sequence="Basketball", at=[50, 55, 60], out="figure.pdf")
    """
    source, target, chosen = Path(run).expanduser(), Path(out).expanduser() if out else None, _chosen_frames(at)
    if holds_frames(source):
        for_runs: dict[str, object] = {
            "sequence": sequence,
            "tracker": tracker,
            "name": name,
            "data_root": data_root,
            "zoom": zoom,
        }
        for_runs |= {"overlay": overlay or None, "frames": frames, "width": width, "fps": fps}
        if given := [option for option, value in for_runs.items() if value is not None]:
            raise InputError(f"{flag(given[0])} is for a run folder, and {source} is none")
        shown = show_frames(source, chosen, dataset, target)
    else:
        drawing = Drawing(out=target, at=chosen, overlay=overlay, zoom=zoom, frames=frames, width=width, fps=fps)
        _check(drawing)
        root = Path(data_root) if data_root else None
        selection = Selection(source, sequence, as_list(tracker), name, dataset, root)
        shown = [show_predictions(selection, drawing)]
    for _, _, path in shown:
        say(f"Wrote {path}")
    return Tables(shown=pd.DataFrame(shown, columns=["sequence", "frames", "path"]))


def _chosen_frames(at: int | str | Iterable[int | str] | None) -> list[str]:
    parts = [part.strip() for item in as_list(at) for part in str(item).split(",")]
    chosen = [part for part in parts if part]
    if at is not None and not 1 <= len(chosen) <= _MOST_FRAMES:
        raise InputError(f"--at takes 1 to {_MOST_FRAMES} frames, as in 50,55,60")
    return chosen


def _check(drawing: Drawing) -> None:
    if drawing.suffix not in (".mp4", *_FIGURES):
        raise InputError(f"{drawing.out}: the name must end in .mp4, .pdf, .png or .jpg")
    if drawing.suffix == ".mp4":
        for option in ("at", "frames", "width"):
            if getattr(drawing, option) not in (None, []):
                raise InputError(f"--{option} is for a contact sheet or a figure; give --out a .pdf, .png or .jpg")
    elif drawing.fps is not None:
        raise InputError("--fps is for a video, but a figure is asked for; leave it out, or give --out an .mp4")
    if drawing.at and drawing.frames is not None:
        raise InputError("--at and --frames both choose the frames; give one of them")
    for option, (least, most) in _RANGES.items():
        value = getattr(drawing, option)
        if value is not None and not least <= value <= most:
            raise InputError(f"--{option} must be from {least} to {most}")
