"""Compares the candidates that a tracker had with the truth, when a sequence ends."""

import numpy as np

from vtbench.data import boxes
from vtbench.data.choices import Choice
from vtbench.data.masks import Region
from vtbench.data.sequence import Sequence, Target
from vtbench.scoring.losses import BY_BOX, BY_MASK, CHOSEN_GOOD, LOST_BELOW, MASK_OVERLAPS, NONE_GOOD, PASSED_OVER
from vtbench.store.record import Info, Record, Track


def judge_candidates(record: Record, sequence: Sequence) -> None:
    """Add `BY_BOX` and `BY_MASK` to the measures, and drop the candidates' shapes on the frames that are not lost."""
    if not any(track.choices for track in record.tracks):
        return
    targets = {target.id: target for target in sequence.targets}
    for track in record.tracks:
        by_box, by_mask = np.full((2, len(track.frames)), np.nan)
        lost_mask = np.zeros(len(track.frames), bool)
        for name in track.measures.keys() & MASK_OVERLAPS:
            lost_mask |= track.measures[name] < LOST_BELOW
        answered_or_visible = boxes.present(track.boxes) | boxes.present(track.truth)
        lost_box = track.annotated & answered_or_visible & (boxes.iou(track.boxes, track.truth) < LOST_BELOW)
        for (row, choice), box_ious in zip(track.choices.items(), _box_ious(track), strict=True):
            by_box[row] = _kind(choice, box_ious)
            if lost_mask[row] and int(track.frames[row]) in targets[track.object].masks:
                overlaps = _mask_ious(choice, targets[track.object], int(track.frames[row]), record.info)
                judged = zip(choice.candidates, overlaps, strict=True)
                track.choices[row] = choice._replace(candidates=tuple(c._replace(mask_iou=iou) for c, iou in judged))
                by_mask[row] = _kind(choice, overlaps)
            elif not lost_box[row] and not lost_mask[row]:
                track.choices[row] = choice._replace(
                    candidates=tuple(candidate._replace(shape=None) for candidate in choice.candidates)
                )
        track.measures |= {BY_BOX: by_box, BY_MASK: by_mask}


def _box_ious(track: Track) -> list[list[float]]:
    """For each of the track's choices, those of its candidates."""
    if not track.choices:
        return []
    found = np.array([choice.boxes() for choice in track.choices.values()])
    return boxes.iou(found, track.truth[list(track.choices), None]).tolist()


def _mask_ious(choice: Choice, target: Target, frame: int, info: Info) -> list[float]:
    """Where the truth is polygons, a tracker is scored by its box, and so are its candidates."""
    assert info.size
    truth = Region.decode(target.masks[frame], info.size)
    drawn = (candidate if info.truth == "masks" else candidate._replace(shape=None) for candidate in choice.candidates)
    return [candidate.region(info.size).iou(truth) for candidate in drawn]


def _kind(choice: Choice, overlaps: list[float]) -> int:
    if choice.taken is not None and overlaps[choice.taken] >= LOST_BELOW:
        return CHOSEN_GOOD
    return PASSED_OVER if max(overlaps) >= LOST_BELOW else NONE_GOOD
