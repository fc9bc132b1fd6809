"""Gives a plain tracker the staged form, so that one loop schedules both."""

from typing import Any

import numpy as np

from vtbench.boxes import Size
from vtbench.tracker import BaseTracker, Prediction, Prompt, StagedTracker, Step, Tracker


class _Plain(StagedTracker):
    """A track is an instance of the tracker. Objects followed at the same time get an instance each."""

    def __init__(self, tracker: Tracker) -> None:
        self._first = tracker
        self._idle = [tracker]

    def prepare(self, frame: np.ndarray) -> np.ndarray:
        return frame

    def encode(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        return inputs

    def begin(self, features: np.ndarray, prompt: Prompt, length: int) -> tuple[Tracker, Prediction]:
        track = self._idle.pop() if self._idle else self._another()
        # Copies, because frames and prompts are shared, and a tracker may draw on what it is given.
        track.start(features.copy(), Prompt(prompt.box, None if prompt.mask is None else prompt.mask.copy()))
        return track, Prediction.of_prompt(prompt)

    def _another(self) -> Tracker:
        tracker = type(self._first)()
        tracker.name, tracker.options, tracker.runtime = self._first.name, self._first.options, self._first.runtime
        tracker.load()
        return tracker

    def advance(self, steps: list[Step]) -> list[Prediction]:
        predictions = []
        for step in steps:
            truth: tuple[Any, ...] = (step.truth,) if self._first.oracle else ()
            size: Size = step.features.shape[:2]
            predictions.append(Prediction.checked(step.track.step(step.features.copy(), *truth), size))
        return predictions

    def end(self, track: Tracker) -> None:
        self._idle.append(track)


def staged(tracker: BaseTracker) -> StagedTracker:
    if isinstance(tracker, Tracker):
        return tracker.runtime.shared(("plain", id(tracker)), lambda: _Plain(tracker))
    assert isinstance(tracker, StagedTracker)
    return tracker
