"""Gives a plain tracker the staged form, so that one loop schedules both."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from vtbench.plugins.program import ProgramTracker
from vtbench.plugins.tracker import Answer, Prediction, Prompt, StagedTracker, Step, Tracker


def _own(frame: Any) -> Any:
    """A copy of an array. A `FrameFile` cannot be changed."""
    return frame.copy() if isinstance(frame, np.ndarray) else frame


class Plain(StagedTracker):
    """Its only track is the tracker itself, so it follows one object at a time."""

    def __init__(self, tracker: Tracker) -> None:
        self._tracker = tracker

    def prepare(self, frame: np.ndarray) -> np.ndarray:
        return frame

    def encode(self, inputs: list[np.ndarray]) -> list[np.ndarray]:
        return inputs

    def begin(self, features: np.ndarray, prompt: Prompt, length: int) -> tuple[None, Prediction]:
        # Copies, because frames and prompts are shared, and a tracker may draw on what it is given.
        self._tracker.start(_own(features), replace(prompt, mask=None if prompt.mask is None else prompt.mask.copy()))
        return None, Prediction.of_prompt(prompt)

    def advance(self, steps: list[Step]) -> list[Prediction]:
        (step,) = steps
        truth = [step.truth] if self._tracker.oracle else []
        return [Prediction.checked(self._tracker.step(_own(step.features), *truth), step.features.shape[:2])]

    def end(self, track: None) -> None:
        if isinstance(self._tracker, ProgramTracker):
            self._tracker.stop()

    def revise(self, track: None, final: bool) -> Mapping[int, Answer]:
        return self._tracker.revise(final)
