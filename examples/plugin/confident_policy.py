from collections import deque

from pydantic import Field

from vtbench_adapters.sam2_family.policy import Policy
from vtbench_adapters.sam2_family.sam2 import Sam2, Sam2Options


class ConfidentOptions(Sam2Options):
    min_iou: float = Field(0.7, description="a remembered frame's predicted IoU is above this")


class ConfidentPolicy(Policy):
    def __init__(self, options, length):
        super().__init__(options, length)
        self.confident = deque(maxlen=6)

    def observe(self, candidates, chosen):
        is_confident = candidates.predicted_ious[chosen] > self.options.min_iou
        self.note(is_confident=is_confident)
        if is_confident:
            self.confident.appendleft(candidates.frame)
        return False

    def recent(self, frame):
        return list(self.confident)


class Confident(Sam2):
    """SAM 2 with a memory of its last six confident frames."""

    Options = ConfidentOptions
    policy = ConfidentPolicy
