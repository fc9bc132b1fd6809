"""The floor in a table."""

import numpy as np

from vtbench.plugins.tracker import Prediction, Prompt, StagedTracker, Step


class Static(StagedTracker):
    """Repeats its prompt. Needs no weights."""

    def prepare(self, frame: np.ndarray) -> None:
        return None

    def encode(self, inputs: list[None]) -> list[None]:
        return inputs

    def begin(self, features: None, prompt: Prompt, length: int) -> tuple[Prediction, Prediction]:
        """The track is the answer itself."""
        prediction = Prediction.of_prompt(prompt)
        return prediction, prediction

    def advance(self, steps: list[Step]) -> list[Prediction]:
        return [step.track for step in steps]
