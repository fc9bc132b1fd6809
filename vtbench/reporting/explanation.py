"""The tables that `vtbench explain` returns, and the text that it prints."""

import json
from collections.abc import Iterator
from itertools import groupby
from typing import Any

import pandas as pd

from vtbench.data.choices import Choice
from vtbench.plugins.patterns import listed
from vtbench.reporting.causes import beginning, extent, noted, story
from vtbench.reporting.episodes import Episode, same_track
from vtbench.reporting.tables import Display, Number, Tables, print_lines
from vtbench.scoring.lasting import LastingFailure
from vtbench.scoring.losses import SPLIT, candidate_overlaps, split_counts
from vtbench.scoring.scored import Scoring

_TOLD = 8
"""Failures that are printed in full. The tables and the page have the others."""
_WHOSE = ["tracker", "subset", "sequence", "object", "repeat", "first_frame"]
"""The columns that name a failure in each table."""
_FAILURES = ["last_frame", "lost", "held_again", "cause", "began", *SPLIT, "remembered", "notes", "explanation"]
_CANDIDATES = ["candidate", "chosen", "area", "predicted_iou", "true_iou", "x0", "y0", "x1", "y1"]
_FRAMES = ["frame", "overlap", "candidates"]


def beginnings(scoring: Scoring, failures: list[LastingFailure]) -> list[Episode]:
    """Each failure with the choice on its first frame. Unlike on a page, no budget leaves any out."""
    owners, found = {results.label: results for results in scoring.results}, []
    for (tracker, key), own in groupby(failures, lambda failure: (failure.scored.tracker, failure.scored.info.key)):
        episodes = [Episode(failure, steps=[]) for failure in own]
        found += episodes
        if any(episode.failure.split is not None for episode in episodes):
            record = owners[tracker].with_masks(key)
            for episode in episodes:
                failure = episode.failure
                if choice := same_track(record, failure.scored).choices.get(failure.row(failure.first)):
                    episode.choices[episode.first_frame] = choice
    return found


def failure_tables(episodes: list[Episode], overlap: str) -> Tables:
    """`failures`, `candidates` and `frames`. `overlap` names the column by which a frame is lost."""
    failures, candidates, frames = [], [], []
    for episode in episodes:
        failure, choice = episode.failure, episode.first_choice
        scored = failure.scored
        info, track = scored.info, scored.track
        whose = scored.tracker, info.subset, info.sequence, track.object, track.repeat, failure.name(failure.first)
        failures.append((*whose, *_failure_cells(episode, overlap)))
        if choice:
            candidates += [(*whose, *cells) for cells in _candidate_cells(failure, choice, overlap)]
        names, overlaps = track.names[scored.rows[failure.lost]].tolist(), scored.values[overlap][failure.lost].tolist()
        kinds = [None] * len(names) if failure.split is None else [SPLIT[kind] for kind in failure.split]
        frames += [(*whose, *cells) for cells in zip(names, overlaps, kinds, strict=True)]
    return Tables(
        failures=pd.DataFrame(failures, columns=_WHOSE + _FAILURES),
        candidates=pd.DataFrame(candidates, columns=_WHOSE + _CANDIDATES),
        frames=pd.DataFrame(frames, columns=_WHOSE + _FRAMES),
    )


def _failure_cells(episode: Episode, overlap: str) -> list[Any]:
    failure, choice = episode.failure, episode.first_choice
    track = failure.scored.track
    return [
        failure.name(failure.last),
        len(failure.lost),
        failure.name(failure.last + 1) if failure.recovers else None,
        failure.cause,
        beginning(failure),
        *([None] * len(SPLIT) if failure.split is None else split_counts(failure.split)),
        [str(track.names[track.followed.index(frame)]) for frame in episode.remembered(choice)],
        json.loads(choice.notes) if choice and choice.notes else {},
        " ".join(story(episode, overlap)),
    ]


def _candidate_cells(failure: LastingFailure, choice: Choice, overlap: str) -> Iterator[tuple[Any, ...]]:
    overlaps = candidate_overlaps(choice, failure.scored.track.truth[failure.row(failure.first)], overlap)
    for index, (candidate, box) in enumerate(zip(choice.candidates, choice.boxes(), strict=True)):
        yield index, index == choice.taken, candidate.area, candidate.score, overlaps[index], *box


def print_failures(scoring: Scoring, labels: list[str], episodes: list[Episode]) -> None:
    """The longest of them, in their own order, and for each of the trackers `labels` what cannot be told."""
    longest = set(sorted(episodes, key=lambda episode: -len(episode.failure.lost))[:_TOLD])
    for episode in filter(longest.__contains__, episodes):
        _print_failure(scoring, episode)
    lines = []
    if len(episodes) > _TOLD:
        lines.append(f"Those are the {_TOLD} longest of {len(episodes):,} lasting failures. The page lists the others.")
    failing = {episode.failure.scored.tracker for episode in episodes}
    if fine := [scoring.scores.shown(label) for label in labels if label not in failing]:
        lines.append(f"No lasting failure: {listed(fine)}.")
    blind = dict.fromkeys(episode.failure.scored.tracker for episode in episodes if episode.failure.split is None)
    if blind:
        lines.append(
            f"No candidates are stored for {listed([scoring.scores.shown(label) for label in blind])}. Only trackers "
            "on the SAM 2 engine have them; if its results are from an earlier vtbench, run with --overwrite."
        )
    print_lines(lines)


def _print_failure(scoring: Scoring, episode: Episode) -> None:
    failure, choice, overlap = episode.failure, episode.first_choice, scoring.protocol.overlap
    scored = failure.scored
    where = scored.info.sequence
    if any(other.info is scored.info and other.track.object != scored.track.object for other in scoring.scored):
        where += f", object {scored.track.object}"
    if scoring.protocol.plans_starts:
        where += f", prompted on {scored.track.names[0]}"
    title, notes = f"{scoring.scores.shown(scored.tracker)} on {where}, {extent(failure)}", story(episode, overlap)
    rows = []
    if choice:
        for index, taken, area, score, iou, *box in _candidate_cells(failure, choice, overlap):
            cells = Number(area, ",d"), Number(score, ".2f"), Number(iou, ".2f")
            rows.append([f"{index}, chosen" if taken else str(index), *cells, _box_text(box)])
        rows.append(["truth", "", "", "", _box_text(scored.track.truth[failure.row(failure.first)].tolist())])
        if values := noted(choice):
            notes.append(f"The policy noted: {'; '.join(f'{name} = {value}' for name, value in values.items())}.")
    head = ["candidate", "pixels", "predicted IoU", "true IoU", "box (x0, y0, x1, y1)"]
    Display("candidates", title, head, rows, notes).print()


def _box_text(corners: list[float]) -> str:
    return "none" if pd.isna(corners[0]) else ", ".join(f"{corner:g}" for corner in corners)
