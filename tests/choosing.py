"""A tracker that tells its candidates as the engine does, but follows a script and needs no network."""

import json
from pathlib import Path

import numpy as np

import vtbench
from vtbench.data.choices import Choice
from vtbench_adapters.sam2_family.candidates import describe

SCRIPT = "....ccc...c...nnna.."
"""For each frame: held, a wrong choice, no good candidate, or absent despite a good one. `s` takes the two columns."""
NOTE = "</script><img src=x onerror=alert(3)>"


def spec(options=""):
    return f"{Path(__file__)}:Choosing{':' if options else ''}{options}"


class ChoosingOptions(vtbench.Options):
    shift: int = 20
    script: str = SCRIPT


class Choosing(vtbench.StagedTracker):
    """Its candidates are the bright square, its first and last column, and the square moved by `shift`."""

    Options = ChoosingOptions

    def prepare(self, frame):
        return frame[..., 0] > 128

    def encode(self, inputs):
        return inputs

    def begin(self, features, prompt, length):
        return [], vtbench.Prediction(mask=features)

    def advance(self, steps):
        return [self.answer(step.track, step.features) for step in steps]

    def answer(self, seen, square):
        seen.append(None)
        kind = self.options.script[len(seen)]
        striped = square & ((np.arange(square.shape[1]) - np.argmax(square.any(0))) % 11 == 0)
        masks = [square if kind in ".ca" else np.zeros_like(square), striped, np.roll(square, self.options.shift, 1)]
        if kind == "n":
            masks[1] = masks[2]
        chosen = {".": 0, "a": 0, "s": 1}.get(kind, 2)
        choice = Choice(
            candidates=tuple(describe(np.where(mask, 1, -1).astype("f4"), 0.5, mask.shape) for mask in masks),
            chosen=chosen,
            present=kind != "a",
            object_score=-1 if kind == "a" else 5,
            memories=(len(seen), 1),
            pointers=(1,),
            notes=json.dumps({"kind": kind, "text": NOTE}),
        )
        return vtbench.Prediction(mask=masks[chosen] & choice.present, choice=choice)
