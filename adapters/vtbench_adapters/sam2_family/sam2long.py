"""SAM2Long (Ding et al., 2024)."""

import math
from collections import deque
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import Field

from vtbench.plugins.tracker import Prediction, Prompt
from vtbench_adapters.sam2_family.policy import CANDIDATES, MAX_PATHWAYS, PROMPT_ROW, Candidates, Policy, Recall
from vtbench_adapters.sam2_family.sam2 import Sam2, Sam2Options
from vtbench_adapters.sam2_family.tracker import max_hole_area_field

_PROMPT_SCORE = 10.0
"""The object score by which the prompt is ranked among the memories."""
_WEIGHTS = 0.95, 1.05
"""Of the keys with the lowest and the highest object score."""
_LONE_WEIGHT = 0.94921875
"""The lowest weight in bfloat16, which is what the authors' code gives a lone pointer even in float32."""
_EPSILON = 1e-5
"""Keeps the logarithm of an IoU of 0 finite."""


class Sam2LongOptions(Sam2Options):
    max_hole_area: int = max_hole_area_field(0)
    pathways: int = Field(3, ge=1, le=MAX_PATHWAYS, description="hypotheses that are followed at once")
    memory_iou: float = Field(0.3, description="a remembered frame's predicted IoU is above this")
    certainty: float = Field(2, ge=0, description="pathways are made to differ unless an object score is past +/- this")


class _Seen(NamedTuple):
    frame: int
    object_score: float


class _Child(NamedTuple):
    """A pathway with one of its candidates."""

    parent: int
    candidate: int
    score: float
    signature: float
    """Children with the same one are taken to show the same thing."""


class Sam2LongPolicy(Policy):
    """A beam search over the three candidates. Each pathway remembers its good frames, and weights the surer ones."""

    def __init__(self, options: Sam2LongOptions, length: int) -> None:
        super().__init__(options, length)
        self.score = 0.0
        self.good: deque[_Seen] = deque(maxlen=self.pointer_reach)
        self.latest: _Seen | None = None

    def recall(self, frame: int) -> Recall:
        if self.latest is None:
            return super().recall(frame)
        seen = [*self.good] if self.latest in self.good else [*self.good, self.latest]  # The oldest comes first.
        memories = seen[::-1][: self.options.memories - 1][::-1]
        pointers = seen[:0:-1]  # The newest comes first. The authors' code leaves out the oldest.
        return Recall(
            memories=[(0, PROMPT_ROW), *((item.frame, len(memories) - 1 - n) for n, item in enumerate(memories))],
            pointers=[0, *(item.frame for item in pointers)],
            pointer_scale=self.pointer_reach,
            pointer_distances=[frame, *range(1, len(pointers) + 1)],
            memory_weights=_weights(memories),
            pointer_weights=_weights(pointers) if pointers else [_LONE_WEIGHT],
        )

    def branch(self, pathways: list[Self], candidates: list[Candidates]) -> list[tuple[int, int]]:
        count = self.options.pathways
        if self.latest is None:  # All pathways begin with the best candidate. Later, `choose` has no say.
            return [(0, self.choose(candidates[0]))] * count
        children = [
            _Child(parent, index, pathway.score + _log_iou(own, index), self._signature(own, index))
            for parent, (pathway, own) in enumerate(zip(pathways, candidates, strict=True))
            for index in range(CANDIDATES)
        ]
        children.sort(key=lambda child: -child.score)
        is_certain = max(abs(own.object_score) for own in candidates) > self.options.certainty
        kept = children if is_certain else _varied(children, count)
        return [(child.parent, child.candidate) for child in kept[:count]]

    def observe(self, candidates: Candidates, chosen: int) -> None:
        if self.latest is not None:
            self.score += _log_iou(candidates, chosen)
        self.latest = _Seen(candidates.frame, candidates.object_score)
        is_good = float(candidates.predicted_ious[chosen]) > self.options.memory_iou and self._is_present(candidates)
        self.note(remembered=is_good)
        if is_good:
            self.good.append(self.latest)

    def keep(self, frame: int) -> set[int]:
        return {0, frame, *(item.frame for item in self.good)}

    def _is_present(self, candidates: Candidates) -> bool:
        return bool(candidates.object_score > self.options.object_threshold)

    def _signature(self, candidates: Candidates, index: int) -> float:
        iou = float(candidates.predicted_ious[index])
        return round(iou if self._is_present(candidates) else -iou, 2)


def _weights(seen: list[_Seen]) -> list[float]:
    """For the prompt and then each of `seen`: evenly spaced, in the order of their object scores."""
    scores = [_PROMPT_SCORE, *(item.object_score for item in seen)]
    ranks = np.argsort(np.argsort(scores, kind="stable"))
    return np.linspace(*_WEIGHTS, len(scores))[ranks].tolist()


def _log_iou(candidates: Candidates, index: int) -> float:
    return math.log(float(candidates.predicted_ious[index]) + _EPSILON)


def _varied(children: list[_Child], count: int) -> list[_Child]:
    """The best child of each signature, then the best child of each parent that has none among those."""
    by_signature: dict[float, _Child] = {}
    best_of: dict[int, _Child] = {}
    for child in children:
        by_signature.setdefault(child.signature, child)
        best_of.setdefault(child.parent, child)
    kept = list(by_signature.values())[:count]
    parents = {child.parent for child in kept}
    return kept + [best_of[parent] for parent in sorted(best_of) if parent not in parents]


class Sam2Long(Sam2):
    """SAM2Long: SAM 2.1 with a search over several pathways, of which the best at the end gives all masks."""

    Options = Sam2LongOptions
    policy = Sam2LongPolicy
    offline = True

    def begin(self, features: Any, prompt: Prompt, length: int) -> tuple[Any, Prediction]:
        """Its pointers' reach depends on the length of the whole video, even if the object is prompted late."""
        return super().begin(features, prompt, prompt.frames_before + length)
