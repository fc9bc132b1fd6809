"""SAMURAI (Yang et al., 2024)."""

from collections import deque

import numpy as np
from pydantic import Field

from vtbench.data import boxes
from vtbench_adapters.sam2_family.kalman import BoxFilter
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS, Candidates, Policy, pixel_span
from vtbench_adapters.sam2_family.sam2 import Sam2, Sam2Model, Sam2Options, model_field
from vtbench_adapters.sam2_family.tracker import object_threshold_field


class SamuraiOptions(Sam2Options):
    model: Sam2Model = model_field("base-plus")
    object_threshold: float = object_threshold_field(-1)
    motion_weight: float = Field(
        default_factory=lambda given: 0.15 if given.get("model") == "large" else 0.25,
        ge=0,
        le=1,
        description="weight of the motion IoU against the predicted IoU; 0.15 for the large model",
    )
    stable_frames: int = Field(15, ge=1, description="confident frames in a row before motion has a say")
    stable_iou: float = Field(0.3, ge=0, le=1, description="predicted IoU that counts as confident")
    memory_iou: float = Field(0.5, description="a remembered frame's predicted IoU is above this")
    memory_object_score: float = Field(0, description="a remembered frame's object score is above this")
    memory_motion_iou: float = Field(0, description="a remembered frame's motion IoU is above this")


class SamuraiPolicy(Policy):
    """A Kalman filter helps to choose the mask, and only good frames stay in the memory."""

    def __init__(self, options: SamuraiOptions, length: int) -> None:
        super().__init__(options, length)
        self.filter: BoxFilter | None = None
        self.confident = 0
        self.motion_iou: float | None = None
        self.good: deque[int] = deque(maxlen=MEMORY_SLOTS - 1)

    def recent(self, frame: int) -> list[int]:
        previous = [frame - 1] if frame > 1 else []
        return previous + [past for past in reversed(self.good) if past != frame - 1]

    def keep(self, frame: int) -> set[int]:
        return super().keep(frame) | set(self.good)

    def choose(self, candidates: Candidates) -> int:
        def box(index: int) -> np.ndarray:
            return pixel_span(candidates.region(index, candidates.input_size))

        options, predicted = self.options, candidates.predicted_ious
        chosen, self.motion_iou = super().choose(candidates), None
        if self.filter is None or self.confident == 0:
            self.filter, self.confident = BoxFilter(box(chosen)), 1
            return chosen
        self.filter.predict()
        if self.confident < options.stable_frames:
            trusted = predicted[chosen] > options.stable_iou
        else:
            motion = boxes.iou(self.filter.box, [box(index) for index in range(len(predicted))])
            chosen = int(np.argmax(options.motion_weight * motion + (1 - options.motion_weight) * predicted))
            trusted, self.motion_iou = predicted[chosen] >= options.stable_iou, motion[chosen]
            self.note(motion_ious=motion.round(3))
        if trusted:
            self.filter.update(box(chosen))
        self.confident = self.confident + 1 if trusted else 0
        return chosen

    def observe(self, candidates: Candidates, chosen: int) -> bool:
        is_good = (
            candidates.frame >= 2
            and candidates.predicted_ious[chosen] > self.options.memory_iou
            and candidates.object_score > self.options.memory_object_score
            and (self.motion_iou is None or self.motion_iou > self.options.memory_motion_iou)
        )
        self.note(remembered=is_good)
        if is_good:
            self.good.append(candidates.frame)
        return False


class Samurai(Sam2):
    """SAMURAI: SAM 2.1 with a motion model and a memory of good frames."""

    Options = SamuraiOptions
    policy = SamuraiPolicy
