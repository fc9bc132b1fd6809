"""Draws how failures began: the frame, the candidates beside the truth, and the remembered frames."""

import numpy as np

from vtbench.data import boxes
from vtbench.data.choices import Choice
from vtbench.data.masks import Region
from vtbench.reporting.causes import beginning, extent, overlaps_by_row
from vtbench.reporting.drawing import TRUTH_COLOUR, Mark, captioned, is_small, picture, tiled
from vtbench.reporting.episodes import Episode
from vtbench.scoring.losses import LOST_BELOW, candidate_overlaps

MAX_FAILURES = 6
_WIDTH = 1680
"""In pixels. The first row has the frame and the candidates, and the second up to seven other frames."""
_LARGE, _SMALL = _WIDTH // 4 - 2, _WIDTH // 7 - 2
"""The widths of their panels, beside the gaps."""
_GOOD, _BAD = "#2fd08a", "#ff7a45"


def failure_block(episode: Episode, name: str, colour: str, overlap: str) -> np.ndarray:
    """Uint8 RGB, for an episode with pictures. `name` and `colour` are its tracker's."""
    failure, choice = episode.failure, episode.first_choice
    assert episode.sequence
    # Without candidates, the second row has the steps.
    others = episode.remembered(choice) if choice else episode.steps
    others = [index for index in others if index in episode.pictured][: _WIDTH // _SMALL]
    with episode.sequence.frames.open() as read:
        frames = {index: read(index) for index in sorted({episode.first_frame, *others})}
    first = frames[episode.first_frame]
    rows = [[_answer(episode, episode.first_frame, first, "first lost frame", colour, overlap, _LARGE)]]
    if choice:
        rows[0] += _candidates(episode, choice, first, overlap)
    role = "remembered frame" if choice else "frame"
    rows.append([_answer(episode, index, frames[index], role, colour, overlap, _SMALL) for index in others])
    strips = [tiled(panels, len(panels)) for panels in rows if panels]
    block = np.concatenate([np.pad(strip, [(0, 0), (0, _WIDTH - strip.shape[1]), (0, 0)]) for strip in strips])
    which = f", object {failure.scored.track.object}" if len(episode.sequence.targets) > 1 else ""
    title = f"{name} on {episode.sequence.name}{which}, {extent(failure)}. How it began: {beginning(failure)}."
    return captioned(block, [(title, colour)])


def _panel(episode: Episode, index: int, frame: np.ndarray, mark: Mark, width: int) -> np.ndarray:
    """With the truth, and magnified around it if it is small."""
    assert episode.sequence
    target = next(target for target in episode.sequence.targets if target.id == episode.failure.scored.track.object)
    truth = target.boxes[index]
    focus = truth if is_small(truth[None], frame) else None
    mask = target.region(index, (frame.shape[0], frame.shape[1])) if index in target.masks else None
    true_mark = Mark(TRUTH_COLOUR, boxes.no_boxes(1)[0], mask, filled=False) if mask else Mark(TRUTH_COLOUR, truth)
    return picture(frame, [mark, true_mark], width, focus)


def _answer(
    episode: Episode, index: int, frame: np.ndarray, role: str, colour: str, overlap: str, width: int
) -> np.ndarray:
    scored = episode.failure.scored
    row = scored.track.followed.index(index)
    mask = Region.decode(episode.stored.masks[row], (frame.shape[0], frame.shape[1])) if episode.stored else None
    value = overlaps_by_row(scored, overlap)[row]
    if row == 0:
        verdict = "the prompt"
    else:
        verdict = "the answer" if boxes.present(scored.track.boxes[row]) else "no answer"
        verdict += "" if np.isnan(value) else f": overlap {value:.2f}"
    lines = [(f"{role} {scored.track.names[row]}", TRUTH_COLOUR), (verdict, colour)]
    return captioned(_panel(episode, index, frame, Mark(colour, scored.track.boxes[row], mask), width), lines)


def _candidates(episode: Episode, choice: Choice, frame: np.ndarray, overlap: str) -> list[np.ndarray]:
    failure, panels = episode.failure, []
    overlaps = candidate_overlaps(choice, failure.scored.track.truth[failure.row(failure.first)], overlap)
    for index, (candidate, box) in enumerate(zip(choice.candidates, choice.boxes(), strict=True)):
        colour = _GOOD if overlaps[index] >= LOST_BELOW else _BAD
        mark = Mark(colour, box, candidate.region((frame.shape[0], frame.shape[1])) if candidate.shape else None)
        lines = [
            (f"candidate {index}{', CHOSEN' if index == choice.taken else ''}: {candidate.area:,} pixels", colour),
            (f"predicted IoU {candidate.score:.2f}, true IoU {overlaps[index]:.2f}", colour),
        ]
        panels.append(captioned(_panel(episode, episode.first_frame, frame, mark, _LARGE), lines))
    return panels
