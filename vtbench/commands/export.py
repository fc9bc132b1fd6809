"""`vtbench export`."""

import filecmp
import tempfile
from pathlib import Path

import pandas as pd

from vtbench.commands.common import PathLike, as_list
from vtbench.exchange.catalogue import Format, get_format
from vtbench.exchange.vot_results import VotReader, is_anchored
from vtbench.io.archives import pack
from vtbench.io.names import slug
from vtbench.reporting.choosing import roster_of
from vtbench.reporting.tables import Tables
from vtbench.store.record import Record
from vtbench.store.results import TrackerResults, select_results
from vtbench.support.console import say
from vtbench.support.errors import InputError


def export(
    run: PathLike,
    *,
    format: str,
    out: PathLike,
    tracker: str | list[str] | None = None,
    dataset: str | None = None,
    allow_partial: bool = False,
    overwrite: bool = False,
) -> Tables:
    """Write a run's predictions in another toolkit's format.

    Args:
        run: The run folder.
        format: Such as boxes, pytracking, got10k, trackingnet, masks, youtube-vos, sa-v, vot, vots, fmox or coco.
        out: A folder, or a .zip or .json file. One tracker goes to `out` itself, and several into it.
        tracker: Which of the run's trackers: a pattern, or a list of them. Default: all.
        dataset: Which dataset, if the run has several.
        allow_partial: Export what there is, even if sequences have failed.
        overwrite: Replace files that are there with other contents.

    Returns:
        The table `exports`, with a row for each tracker: how many `sequences` were written of those `listed`, how many
        of them are `partial`, and the `path`.

    Example:
        >>> tables = vtbench.export("results/demo", format="boxes", out="boxes.zip")
    """
    form, target = get_format(format), Path(out).expanduser()
    selected = select_results(Path(run), as_list(tracker), dataset, roster_of(Path(run)).names if tracker else None)
    rows = []
    for results in selected:
        _check_starts(results, form, run)
        if note := results.stale_note():
            say(note)
        if not results.records or (results.failures and not allow_partial):
            raise InputError(
                f"{run}: {results.label} has {len(results.records)} results and {len(results.failures)} failed "
                "sequences. Run again, or give --allow-partial to export what there is"
            )
    for results in selected:
        place = _place(target, form, results, several=len(selected) > 1)
        _write(form, results, place, overwrite=overwrite)
        listed = len(results.manifest.sequences)
        partial = sum(map(_lacks_frames, results.records.values()))
        message = f"Wrote {len(results.records)} of {listed} sequences of {results.label} to {place}."
        if partial:
            message += f" {partial} lack frames."
        say(message)
        rows.append((results.label, results.manifest.dataset, len(results.records), listed, partial, str(place)))
    return Tables(exports=pd.DataFrame(rows, columns=["tracker", "dataset", "sequences", "listed", "partial", "path"]))


def _lacks_frames(record: Record) -> bool:
    """Whether frames were not on disk, or an import had no answer for an object or for a labelled frame."""
    unanswered = (not track.given.any() or (track.annotated & ~track.given)[1:].any() for track in record.tracks)
    return record.info.partial or any(unanswered)


def _check_starts(results: TrackerResults, form: Format, run: PathLike) -> None:
    if is_anchored(results.manifest):
        if form.reader is not VotReader:
            raise InputError(f"{run}: only the format vot holds runs from anchors")
    elif planner := results.manifest.planned_by:
        raise InputError(f"{run}: the formats hold one pass over a sequence, but {planner} has planned other starts")


def _place(out: Path, form: Format, results: TrackerResults, *, several: bool) -> Path:
    if out.suffix.lower() == (form.suffix or ".zip"):
        if several:
            raise InputError(f"{out} holds one tracker, but the run has several; give --tracker, or a folder as --out")
        return out
    if form.suffix or (several and not form.names_tracker):
        return out / (slug(results.label) + form.suffix)
    return out


def _write(form: Format, results: TrackerResults, place: Path, *, overwrite: bool) -> None:
    """Everything is made beside its place first, so that a fault or a refusal leaves what is there untouched."""
    parent = place if place.is_dir() else place.parent
    parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".", dir=parent) as scratch:
        made = Path(scratch) / "made"
        form.write(results, made)
        if made.is_dir() and place.suffix.lower() == ".zip":
            made = pack(made, made.with_suffix(".zip"))
        files = [made] if made.is_file() else [path for path in made.rglob("*") if path.is_file()]
        moves = {path: place / path.relative_to(made) for path in files}
        for path, target in moves.items():
            if not overwrite and target.exists() and not filecmp.cmp(path, target, shallow=False):
                raise InputError(f"{target}: exists with other contents; give --overwrite or another --out")
        for path, target in moves.items():
            target.parent.mkdir(parents=True, exist_ok=True)
            path.replace(target)
