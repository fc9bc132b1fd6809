"""Says why trackers failed, in the words that `vtbench explain` and the page share."""

import json
from collections import Counter

import numpy as np
import pandas as pd

from vtbench.data.choices import Choice
from vtbench.reporting.episodes import Episode
from vtbench.reporting.tables import Display, Number
from vtbench.scoring.lasting import IN_A_ROW, LastingFailure
from vtbench.scoring.losses import CAUSES, LOST_BELOW, SPLIT, candidate_overlaps, split_counts
from vtbench.scoring.scored import ScoredTrack, Scoring

GOOD_CANDIDATE = "a good candidate was there, and another was chosen"
NO_GOOD_CANDIDATE = "no candidate was good"
CHOSEN_WAS_GOOD = "the chosen candidate was good"
BEGINNINGS = (GOOD_CANDIDATE, NO_GOOD_CANDIDATE, CHOSEN_WAS_GOOD, *(cause.replace("_", " ") for cause in CAUSES))
"""How a failure can begin: as in `SPLIT` for a tracker with candidates, and as in `CAUSES` for one without."""
_NOTE_LENGTH = 200
"""Characters of a noted value that are shown."""
_WITHOUT_CANDIDATES = {
    "reported_absent": "it reported the object as absent",
    "wrong_object": "its answer did not touch the truth",
    "loose_box": "its answer had an overlap of only {overlap:.2f} with the truth",
    "reported_present": "it gave an answer, although the object was absent",
}


def beginning(failure: LastingFailure) -> str:
    """One of `BEGINNINGS`."""
    if failure.split is None:
        return failure.cause.replace("_", " ")
    return BEGINNINGS[failure.split[0]]


def extent(failure: LastingFailure) -> str:
    end = f"held again on {failure.name(failure.last + 1)}" if failure.recovers else "never held again"
    return f"frames {failure.name(failure.first)} to {failure.name(failure.last)}: {len(failure.lost)} lost, {end}"


def overlaps_by_row(scored: ScoredTrack, overlap: str) -> np.ndarray:
    """For each row of the track. NaN where it is not scored."""
    values = np.full(len(scored.track.frames), np.nan)
    values[scored.rows] = scored.values[overlap]
    return values


def story(episode: Episode, overlap: str) -> list[str]:
    """A few sentences: how the failure began, how it went on, and what was in the memory."""
    failure, choice = episode.failure, episode.first_choice
    frame = f"On frame {failure.name(failure.first)}"
    if choice is None:
        what = _WITHOUT_CANDIDATES[failure.cause].format(overlap=failure.scored.values[overlap][failure.first])
        sentences = [f"{frame} {what}."]
    else:
        sentences = [f"{frame} {_first_choice(failure, choice, overlap)}."]
    if failure.split is not None:
        good, none, chosen = split_counts(failure.split)
        rest = f"; on {chosen}, {CHOSEN_WAS_GOOD}" if chosen else ""
        sentences.append(f"Of its {len(failure.lost)} lost frames, {good} had a good candidate and {none} none{rest}.")
    if choice and (memory := _memory(episode, choice, overlap)):
        sentences.append(memory)
    return sentences


def _first_choice(failure: LastingFailure, choice: Choice, overlap: str) -> str:
    overlaps = candidate_overlaps(choice, failure.scored.track.truth[failure.row(failure.first)], overlap)

    def described(index: int) -> str:
        candidate = choice.candidates[index]
        facts = f"{candidate.area:,} pixels, predicted IoU {candidate.score:.2f}, true IoU {overlaps[index]:.2f}"
        return f"candidate {index} ({facts})"

    best, score = int(np.argmax(overlaps)), f"an object score of {choice.object_score:.2f}"
    if failure.cause == "reported_present":
        return f"{NO_GOOD_CANDIDATE}, as the object was absent. With {score}, it chose {described(choice.chosen)}"
    if beginning(failure) == GOOD_CANDIDATE and choice.present:
        return f"{GOOD_CANDIDATE}: it chose {described(choice.chosen)} over {described(best)}"
    if beginning(failure) == GOOD_CANDIDATE:
        return f"a good candidate was there, {described(best)}, but with {score} it reported the object as absent"
    if beginning(failure) == CHOSEN_WAS_GOOD:
        return (
            f"the chosen {described(choice.chosen)} was good. The answer still counts as lost: another object has "
            "taken its pixels, or the protocol measures the overlap in another way"
        )
    absent = "" if choice.present else f". With {score}, it reported the object as absent"
    return f"{NO_GOOD_CANDIDATE}: the best was {described(best)}{absent}"


def _memory(episode: Episode, choice: Choice, overlap: str) -> str:
    track, overlaps = episode.failure.scored.track, overlaps_by_row(episode.failure.scored, overlap)
    rows = [track.followed.index(frame) for frame in episode.remembered(choice)]
    if not rows:
        return ""
    visible = ~np.isnan(track.truth[:, 0])
    lost = [row for row in rows if row and visible[row] and overlaps[row] < LOST_BELOW]
    already = f"; its answer was already lost on {', '.join(track.names[lost])}" if lost else ""
    return f"It remembered the frames {', '.join(track.names[rows])}{already}."


def why_display(scoring: Scoring, losses: pd.DataFrame, failures: list[LastingFailure], labels: list[str]) -> Display:
    """A row for each of the trackers `labels`. `losses` is the table of lost frames."""
    sums = losses.groupby("tracker")[["frames", *CAUSES, *SPLIT]].sum(min_count=1)
    lasting = Counter(failure.scored.tracker for failure in failures)
    by_choice = Counter(failure.scored.tracker for failure in failures if beginning(failure) == GOOD_CANDIDATE)
    labels, rows = [label for label in labels if label in sums.index], []
    for label in labels:
        own = sums.loc[label]
        began = np.nan if pd.isna(own[SPLIT[0]]) else by_choice[label]
        counts = [own["frames"], own[list(CAUSES)].sum(), *own[list(SPLIT)], lasting[label], began]
        rows.append([scoring.scores.shown(label), *(Number(count, ",.0f") for count in counts)])
    head = ["tracker", "frames", "lost", "good candidate", "none good", "chosen was good"]
    head += ["lasting failures", "began by a wrong choice"]
    notes = [f"A frame is lost if its overlap is under {LOST_BELOW}; {IN_A_ROW} in a row make a lasting failure."]
    splits, left_out = sums.loc[labels, list(SPLIT)], []
    if splits.isna().all(axis=None):
        left_out += ["good candidate", "none good", "began by a wrong choice"]
    else:
        notes.append(
            f"Where {GOOD_CANDIDATE}, work on the choice. Where {NO_GOOD_CANDIDATE}, work on the memory. "
            "A wrong choice also spoils the memory, so see how the failures began."
        )
    if splits["chosen_was_good"].sum():
        notes.append(f"Where {CHOSEN_WAS_GOOD}, another object took its pixels, or the overlap is not plain IoU.")
    else:
        left_out.append("chosen was good")
    display = Display("why", "Lost frames and lasting failures", head, rows, notes, trackers=labels)
    return display.with_columns([column for column, name in enumerate(head) if name not in left_out])


def noted(choice: Choice) -> dict[str, str]:
    """What the policy has noted, as short texts by name."""
    values = json.loads(choice.notes or "{}", parse_float=lambda text: float(f"{float(text):.4g}"))
    return {name: json.dumps(value, ensure_ascii=False)[:_NOTE_LENGTH] for name, value in values.items()}
