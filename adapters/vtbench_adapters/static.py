"""The floor in a table."""

import numpy as np

from vtbench.tracker import Prediction, Prompt, Tracker


class Static(Tracker):
    """Repeats its prompt. Needs no weights."""

    def start(self, frame: np.ndarray, prompt: Prompt) -> None:
        self.prediction = Prediction.of_prompt(prompt)

    def step(self, frame: np.ndarray) -> Prediction:
        return self.prediction
