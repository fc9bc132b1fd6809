"""Trackers for tests, loaded as `file.py:Class`."""

import os
import signal
import time
from pathlib import Path

import numpy as np

import vtbench


class BrightOptions(vtbench.Options):
    shift: float = 0
    masks: bool = False
    sleep: float = 0


class Bright(vtbench.Tracker):
    """Finds the bright square. `shift` moves its answers to the right."""

    Options = BrightOptions

    def start(self, frame, prompt):
        self.row, self.steps = prompt.box[1], 0

    def step(self, frame):
        self.steps += 1
        time.sleep(self.options.sleep)
        found = vtbench.Prediction(mask=np.roll(frame[..., 0] > 128, round(self.options.shift), 1), confidence=0.5)
        return found if self.options.masks else found.box


class Faulty(Bright):
    """On the second sequence, does what the file `fault` says, while there is one."""

    def step(self, frame):
        fault = Path("fault").read_text() if self.row == 7 and self.steps == 2 and Path("fault").exists() else None
        if fault in ("die", "die once"):
            if fault == "die once":
                Path("fault").unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        if fault == "raise":
            raise RuntimeError("out of cheese")
        answers = {
            "nan": (0, 0, np.nan, 4),
            "shape": np.ones((5, 5), bool),
            "three": (1, 2, 3),
            "xywh": (20, 20, 5, 5),
            "logits": np.full(frame.shape[:2], 0.3),
        }
        return answers.get(fault, super().step(frame))


class Leaky(Bright):
    total = 0

    def step(self, frame):
        self.total += 1
        return (0, 0, self.total, self.total)


class Random(Bright):
    def step(self, frame):
        return (0, 0, *np.random.default_rng().uniform(1, 9, 2))


class Oracle(Bright):
    oracle = True

    def step(self, frame, truth):
        return truth and truth.box
