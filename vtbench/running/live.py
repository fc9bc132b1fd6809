"""Follows an object through frames that arrive one by one, from a source whose end is not known.

The loop plans its frames and reads ahead, and so cannot serve a camera.
"""

import os
from collections.abc import Iterable, Iterator
from operator import length_hint
from pathlib import Path
from typing import Any

import numpy as np

from vtbench.data.boxes import Box, Size
from vtbench.data.frames import Rotation, checked_frame, dimensions, read_frame
from vtbench.data.masks import Region
from vtbench.plugins.tracker import Prediction, Step
from vtbench.running.runners import LocalRunner
from vtbench.running.starts import Start
from vtbench.support import limits
from vtbench.support.errors import InputError


def expected_length(source: Iterable[Any]) -> int:
    """What a tracker is told: the source's own estimate or, without one, the most that a sequence may have."""
    return min(length_hint(source) or limits.SEQUENCE_FRAMES, limits.SEQUENCE_FRAMES)


def follow_live(
    source: Iterator[Any], start: Start, size: Size | None, rotation: Rotation, runner: LocalRunner
) -> Iterator[Prediction]:
    """One tracker's predictions. `source` gives arrays or image paths, which must have `size` if that is known."""
    answers = _answers(_frames(source, size, rotation), start, runner)
    yield from final_answers(answers) if runner.offline else (prediction for _, prediction in answers)


def final_answers(answers: Iterable[tuple[int, Prediction]]) -> Iterator[Prediction]:
    """Each frame's last answer, for an offline tracker. None is final before the end, so masks wait as run lengths."""
    kept: dict[int, tuple[Box | None, bytes | None, float | None]] = {}
    size = 0, 0
    for frame, answer in answers:
        if answer.region is not None:
            size = answer.region.size
        kept[frame] = answer.box, None if answer.region is None else answer.region.encode(), answer.confidence
    for box, code, confidence in kept.values():
        yield Prediction(box, None if code is None else Region.decode(code, size), confidence)


def _answers(frames: Iterator[np.ndarray], start: Start, runner: LocalRunner) -> Iterator[tuple[int, Prediction]]:
    """The answers and revisions, each with its frame."""
    frame = next(frames, None)
    if frame is None:
        raise InputError("there are no frames to track")
    size, length = (frame.shape[0], frame.shape[1]), len(start.frames)
    track, prediction, _ = runner.begin(_features(frame, runner), start.prompt(size, length), length, size)
    try:
        yield 0, prediction
        seen, frame = 1, next(frames, None)
        while frame is not None:
            (prediction,), _ = runner.advance([Step(track, _features(frame, runner))], [size], all_own=True)
            yield seen, prediction
            seen, frame = seen + 1, next(frames, None)
            if runner.offline:
                if seen > limits.SEQUENCE_FRAMES:
                    raise InputError(f"{runner.label} is offline, so it answers only at the end of a source that ends")
                revisions, _ = runner.revise(track, seen, size, final=frame is None)
                yield from revisions.items()
    finally:
        runner.end(track)


def _features(frame: np.ndarray, runner: LocalRunner) -> Any:
    (features,), _ = runner.encode([runner.prepare(frame)])
    return features


def _frames(source: Iterator[Any], size: Size | None, rotation: Rotation) -> Iterator[np.ndarray]:
    whose = "the prompt mask is"
    for index, item in enumerate(source):
        if isinstance(item, str | os.PathLike):
            frame = read_frame(Path(item), rotation)
        else:  # A copy, since a camera may fill one buffer again and again, and a tracker may keep a frame.
            frame = checked_frame(item, index).copy()
        if size is not None and frame.shape[:2] != size:
            raise InputError(f"frame {index}: the size is {dimensions(frame.shape)}, but {whose} {dimensions(size)}")
        size, whose = (frame.shape[0], frame.shape[1]), "the frames before it are"
        yield frame
