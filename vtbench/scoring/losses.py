"""Sorts the frames on which a tracker has lost its object by cause."""

from typing import TYPE_CHECKING, Any

import numpy as np

from vtbench.data import boxes
from vtbench.data.choices import Choice
from vtbench.scoring.columns import measure_of
from vtbench.store.record import Track

if TYPE_CHECKING:  # A worker imports this module, and has no use for pandas.
    from vtbench.scoring.scored import ScoredTrack

LOST_BELOW = 0.5
"""The overlap from which the field usually counts a frame as a success."""
CAUSES = ("reported_absent", "wrong_object", "loose_box", "reported_present")
"""No answer; one that does not touch the truth; one that does, but too little; one where there is no object."""
HELD = -1
"""In place of a cause, on a frame that is not lost."""
SPLIT = ("good_candidate", "no_good_candidate", "chosen_was_good")
"""Of a frame with candidates: a good one was there, and another was chosen; none was good; or the chosen one was.

A frame of the last kind is lost only if another object takes its pixels, or by an overlap other than plain IoU.
"""
PASSED_OVER, NONE_GOOD, CHOSEN_GOOD = range(len(SPLIT))
COLUMNS = (*CAUSES, "first_failure", "first_cause", "frames_to_recover", *SPLIT)
"""What `summarise` gives."""

BY_BOX, BY_MASK = "choice_by_box", "choice_by_mask"
"""Stored for each frame: an index into `SPLIT`, by the candidates' boxes and by their masks. NaN where not known."""
MASK_OVERLAPS = ("j", "mose_j", "iou", "overlap")
"""The measured columns that compare a prediction with the true mask or polygon."""


def causes(track: Track, rows: np.ndarray, overlaps: np.ndarray) -> np.ndarray:
    """For each of the scored `rows`, an index into `CAUSES`, or `HELD`. The prompt frame is never lost.

    `rows` are indices into the track, and `overlaps` are floats from 0 to 1. Both have the shape (scored frames,).
    """
    answered, visible = boxes.present(track.boxes)[rows], boxes.present(track.truth)[rows]
    is_prompt = rows == 0
    is_lost = np.where(visible, overlaps < LOST_BELOW, answered) & ~is_prompt
    cause = np.where(is_lost, CAUSES.index("loose_box"), HELD)
    lost = np.flatnonzero(is_lost)
    cause[lost[boxes.iou(track.boxes[rows[lost]], track.truth[rows[lost]]) == 0]] = CAUSES.index("wrong_object")
    cause[is_lost & ~answered] = CAUSES.index("reported_absent")
    cause[is_lost & ~visible] = CAUSES.index("reported_present")
    return cause


def _compares_masks(overlap: str) -> bool:
    return measure_of(overlap) in {measure_of(name) for name in MASK_OVERLAPS}


def split(scored: "ScoredTrack", overlap: str) -> np.ndarray | None:
    """For each scored row, an index into `SPLIT`. None for a track without candidates.

    Candidates are compared with the truth by their masks if the column `overlap` is, else by their boxes.
    """
    measures = scored.track.measures
    if BY_BOX not in measures:
        return None
    kinds = measures[BY_BOX]
    if _compares_masks(overlap):
        kinds = np.where(np.isnan(measures[BY_MASK]), kinds, measures[BY_MASK])
    return np.nan_to_num(kinds[scored.rows], nan=NONE_GOOD).astype(int)


def split_counts(kinds: np.ndarray) -> list[int]:
    """From indices into `SPLIT` to how often each occurs."""
    return np.bincount(kinds, minlength=len(SPLIT)).tolist()


def candidate_overlaps(choice: Choice, truth: np.ndarray, overlap: str) -> list[float]:
    """Each candidate's IoU with the truth, whose box is `truth`, as `split` takes it."""
    by_mask = [candidate.mask_iou for candidate in choice.candidates if candidate.mask_iou is not None]
    return by_mask if by_mask and _compares_masks(overlap) else boxes.iou(choice.boxes(), truth).tolist()


def summarise(tracks: "list[ScoredTrack]", overlap: str) -> dict[str, Any]:
    """One object's lost frames by cause, the first of them, and the frames from there until it is held again.

    `overlap` names the column by which a frame is lost. The first failure is that of the first track that has one.
    The counts of `SPLIT` are NaN for a tracker without candidates.
    """
    summary: dict[str, Any] = dict.fromkeys(CAUSES, 0)
    summary |= {"first_failure": None, "first_cause": None, "frames_to_recover": np.nan}
    splits = []
    for scored in tracks:
        cause = causes(scored.track, scored.rows, scored.values[overlap])
        for index, name in enumerate(CAUSES):
            summary[name] += int(np.count_nonzero(cause == index))
        if summary["first_failure"] is None and (cause != HELD).any():
            summary |= _first_failure(scored.track, scored.rows, cause)
        if (kinds := split(scored, overlap)) is not None:
            splits.append(kinds[cause != HELD])
    if not splits:
        return summary | dict.fromkeys(SPLIT, np.nan)
    return summary | dict(zip(SPLIT, split_counts(np.concatenate(splits)), strict=True))


def _first_failure(track: Track, rows: np.ndarray, cause: np.ndarray) -> dict[str, Any]:
    first = int(np.argmax(cause != HELD))
    failure: dict[str, Any] = {"first_failure": str(track.names[rows[first]]), "first_cause": CAUSES[cause[first]]}
    later = rows[first:]
    held = later[(cause[first:] == HELD) & boxes.present(track.truth[later])]
    if len(held):
        # In frames of the sequence, since a track may run backwards or skip frames.
        failure["frames_to_recover"] = abs(int(track.frames[held[0]]) - int(track.frames[rows[first]]))
    return failure
