"""`vtbench explain`."""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from vtbench.commands.common import PathLike, as_list
from vtbench.io.names import slug
from vtbench.io.writing import atomic
from vtbench.plugins.dataset import matches
from vtbench.plugins.patterns import listed
from vtbench.reporting import breakdowns, explanation
from vtbench.reporting.causes import why_display
from vtbench.reporting.choosing import roster_of
from vtbench.reporting.episodes import Episode, choose_episodes, scene_of
from vtbench.reporting.failure_sheet import MAX_FAILURES, failure_block
from vtbench.reporting.overlap_series import overlap_series
from vtbench.reporting.page import DatasetView, render
from vtbench.reporting.page_data import Findings, dataset_data
from vtbench.reporting.styles import Styles
from vtbench.reporting.tables import Tables
from vtbench.reporting.thumbnails import thumbnails
from vtbench.scoring.lasting import lasting_failures
from vtbench.scoring.rules import named_protocol
from vtbench.scoring.scored import Scoring, score_datasets
from vtbench.store.results import Sources, TrackerResults, on_one_dataset, read_run, tracker_choices
from vtbench.support.console import say
from vtbench.support.errors import InputError

_SHARE = 2
"""Of a report's budget for pictures and candidates: here they are all that is asked for."""
_SUFFIXES = (".html", ".png")


def explain(
    run: PathLike,
    *,
    tracker: str | list[str] | None = None,
    sequence: str | list[str] | None = None,
    dataset: str | None = None,
    protocol: str | None = None,
    data_root: PathLike | None = None,
    out: PathLike | None = None,
    echo: bool = False,
) -> Tables:
    """Find the lasting failures in stored results, and say why they happened.

    Args:
        run: The run folder.
        tracker: A pattern, or a list of them. Default: all trackers.
        sequence: A name or a glob, or a list of them. Default: all sequences.
        dataset: A pattern for the dataset, if the run has several and `sequence` does not tell.
        protocol: The rules by which a frame is lost, as NAME, NAME:key=value,... or file.py:Class. Default: the
            dataset's.
        data_root: The dataset's folder, if it has moved since the run.
        out: An .html file to step through the failures in, or a .png of how the longest began. Default: one of each,
            in RUN/explain.
        echo: Print the findings.

    Returns:
        The tables `failures`, with a row for each lasting failure; `candidates`, with those of each one's first frame;
        `frames`, with a row for each of their lost frames; `losses`, which counts all lost frames; and `files`.

    Example:
        >>> failures = vtbench.explain("results/otb", tracker="sam2", sequence="Football1").failures
    """
    if out and Path(out).suffix.lower() not in _SUFFIXES:
        raise InputError(f"{out}: the name must end in .html or .png")
    patterns, globs, roster = as_list(tracker), as_list(sequence), roster_of(Path(run))
    results = on_one_dataset(read_run(Path(run)), dataset, globs[0] if globs else None)
    results.sort(key=lambda item: roster.labels.index(item.label))
    labels = tracker_choices(results, roster.names).some(patterns, narrow=True)
    keys = _keys([item for item in results if item.label in labels], globs, Path(run))
    with Sources(Path(data_root) if data_root else None) as sources, named_protocol(protocol) as named:
        # The other trackers are scored too, so that the page can draw them beside those that are explained.
        (scoring,) = score_datasets([_narrowed(item, keys) for item in results], named, sources)
        scoring.scores.names = roster.names
        if not any(scored.tracker in labels for scored in scoring.scored):
            raise InputError(f"{run}: {_why_unscored(scoring, labels, keys)}")
        losses, everyones = breakdowns.lost_frames(scoring), lasting_failures(scoring)
        failures = [failure for failure in everyones if failure.scored.tracker in labels]
        beginnings = explanation.beginnings(scoring, failures)
        tables = explanation.failure_tables(beginnings, scoring.protocol.overlap)
        tables["losses"] = losses[losses["tracker"].isin(labels)].reset_index(drop=True)
        episodes = choose_episodes(scoring, failures, sources, _SHARE)
        findings = Findings(scoring, losses, overlap_series(scoring), everyones, episodes, thumbnails(episodes, _SHARE))
        stem = slug(" ".join([scoring.dataset, *globs, *patterns]))
        targets = [Path(out)] if out else [Path(run, "explain", stem + suffix) for suffix in _SUFFIXES]
        written = [path for path in targets if _write(path, findings, labels, roster.styles)]
    for path in targets:
        if path not in written and not out:  # It would show the failures of results that have been replaced.
            path.unlink(missing_ok=True)
    for note in _stale_notes(scoring, labels):
        say(note)
    if echo:
        why_display(scoring, losses, failures, labels).print()
        explanation.print_failures(scoring, labels, beginnings)
    if failures and not findings.pictures:
        say("There are no pictures, since the frames cannot be read. If the dataset has moved, give --data-root.")
    elif not written:
        say(f"{out} was not written, as there is no lasting failure to draw.")
    for path in written:
        say(f"Wrote {path}")
    return Tables(tables, files=pd.DataFrame({"path": map(str, written)}))


def _keys(results: list[TrackerResults], globs: list[str], run: Path) -> list[str]:
    """Of the sequences that the globs match, each of which must match one."""
    infos = {key: record.info for item in results for key, record in item.records.items()}
    keys = []
    for glob in globs or ["*"]:
        found = [key for key, info in infos.items() if matches(info.subset, info.sequence, [glob])]
        if not found:
            failed = [(key.partition("/"), cause) for item in results for key, cause in item.failures.items()]
            causes = [cause for (subset, _, name), cause in failed if matches(subset, name, [glob])]
            names = listed([info.sequence for info in infos.values()]) or "none"
            reason = f"its run failed with {causes[0]}" if causes else f"there are results for: {names}"
            raise InputError(f"{run}: {listed([item.label for item in results])} has no result on {glob!r}; {reason}")
        keys += found
    return list(dict.fromkeys(keys))


def _narrowed(results: TrackerResults, keys: list[str]) -> TrackerResults:
    results.records = {key: results.records[key] for key in keys if key in results.records}
    return results


def _why_unscored(scoring: Scoring, labels: list[str], keys: list[str]) -> str:
    for label, key, cause in scoring.failures:
        if label in labels and key in keys:
            return f"{label} has no score on {key}: {cause}"
    return f"{listed(keys)} has no labels to fail against; `vtbench show` draws what was tracked"


def _stale_notes(scoring: Scoring, labels: list[str]) -> list[str]:
    return [note for item in scoring.results if item.label in labels and (note := item.stale_note())]


def _write(path: Path, findings: Findings, labels: list[str], styles: Styles) -> bool:
    """Whether there was anything to write."""
    scoring = findings.scoring
    if path.suffix.lower() == ".png":
        return _write_sheet(path, scoring, findings.episodes, styles)
    data = dataset_data(scoring.dataset, scoring.scores, styles, findings, _SHARE, shown=labels)
    why = why_display(scoring, findings.losses, findings.failures, labels)
    view = DatasetView(scoring.dataset, data, verdict=_stale_notes(scoring, labels), why=why)
    render(path, [view], styles, start="d1-s1" if len(data["sequences"]) == 1 else "d1")
    return True


def _write_sheet(path: Path, scoring: Scoring, episodes: list[Episode], styles: Styles) -> bool:
    blocks, pictured = [], [episode for episode in episodes if episode.sequence][:MAX_FAILURES]
    for episode in sorted(pictured, key=lambda item: (scene_of(item.failure.scored), item.failure.first)):
        label = episode.failure.scored.tracker
        with suppress(InputError, OSError):  # A frame that cannot be read costs only its own picture.
            name, overlap = scoring.scores.shown(label), scoring.protocol.overlap
            blocks.append(failure_block(episode, name, styles[label].colour, overlap))
    if blocks:
        with atomic(path) as scratch:
            Image.fromarray(np.concatenate(blocks)).save(scratch, "PNG")
    return bool(blocks)
