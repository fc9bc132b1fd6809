"""DAM4SAM (Videnovic et al., 2025)."""

from collections import deque

import cv2
import numpy as np
from pydantic import Field

from vtbench.data import boxes
from vtbench.data.masks import Region
from vtbench_adapters.sam2_family.policy import MEMORY_SLOTS, PROMPT_ROW, Candidates, Policy, Recall, pixel_span
from vtbench_adapters.sam2_family.sam2 import Sam2, Sam2Options
from vtbench_adapters.sam2_family.tracker import Resize, max_hole_area_field, resize_field


class Dam4samOptions(Sam2Options):
    resize: Resize = resize_field("bilinear")
    max_hole_area: int = max_hole_area_field(0)
    anchors: int = Field(3, ge=0, lt=MEMORY_SLOTS, description="anchor frames in memory, beside the prompt")
    stride: int = Field(5, ge=1, description="recent memories are on multiples of this")
    anchor_iou: float = Field(0.8, description="an anchor's predicted IoU is above this")
    anchor_gap: int = Field(5, ge=0, description="more frames than this lie between two anchors")
    area_tolerance: float = Field(0.2, ge=0, description="an anchor's area is within this share of the median")
    area_samples: int = Field(10, ge=1, description="that median is of this many non-empty areas")
    area_window: int = Field(300, ge=1, description="which lie at most this many frames back")
    distractor_iou: float = Field(0.7, description="a candidate whose box has at most this IoU shows a distractor")


class Dam4samPolicy(Policy):
    """Frames that tell the object from a distractor become anchors; recent memories are thinned and never empty."""

    box_becomes_mask = True

    def __init__(self, options: Dam4samOptions, length: int) -> None:
        super().__init__(options, length)
        self.anchors: deque[int] = deque(maxlen=options.anchors + 1)  # One more, as the newest waits a frame.
        self.visible: deque[int] = deque(maxlen=options.max_pointers)
        self.latest: int | None = None  # The latest visible frame that is no anchor.
        self.strided: deque[int] = deque(maxlen=MEMORY_SLOTS)  # Likewise, on multiples of the stride.
        self.areas: deque[int] = deque(maxlen=options.area_window)

    def recall(self, frame: int) -> Recall:
        settled = [past for past in reversed(self.anchors) if past != frame - 1]
        anchors = [0, *settled[: self.options.anchors]][: self.options.memories]
        first = frame - 1 if frame - 1 in self.visible else self.latest
        recent = [] if first is None else [first, *(past for past in reversed(self.strided) if past < first)]
        recent = recent[: self.options.memories - len(anchors)]
        reach = min(frame + 1, self.options.max_pointers) - 1
        return Recall(
            memories=[*((past, PROMPT_ROW) for past in anchors), *((past, row) for row, past in enumerate(recent))],
            pointers=anchors
            + [past for past in reversed(self.visible) if frame - past <= reach and past not in anchors],
            pointer_scale=reach,
        )

    def keep(self, frame: int) -> set[int]:
        return super().keep(frame) | {*self.anchors, *self.strided, self.latest or 0}

    def observe(self, candidates: Candidates, chosen: int) -> bool:
        frame = candidates.frame
        self.areas.append(candidates.region(chosen).area)
        anchor = self._is_reliable(candidates, chosen) and any(
            self._shows_distractor(candidates.region(chosen), candidates.region(other))
            for other in range(len(candidates.predicted_ious))
            if other != chosen
        )
        if candidates.visible(chosen):
            self.visible.append(frame)
            if anchor:
                self.anchors.append(frame)
            else:
                self.latest = frame
                if frame % self.options.stride == 0:
                    self.strided.append(frame)
        self.note(anchor=anchor)
        return anchor

    def _is_reliable(self, candidates: Candidates, chosen: int) -> bool:
        options, area = self.options, self.areas[-1]
        if candidates.frame < 2 or not area or candidates.predicted_ious[chosen] <= options.anchor_iou:
            return False
        if self.anchors and candidates.frame - self.anchors[-1] <= options.anchor_gap:
            return False
        usual = np.median([past for past in self.areas if past][-options.area_samples :])
        return bool(1 - options.area_tolerance <= area / usual <= 1 + options.area_tolerance)

    def _shows_distractor(self, chosen: Region, other: Region) -> bool:
        extra = other.pixels & ~chosen.within(other.window)
        if not extra.any():
            return False
        _, labels, stats, _ = cv2.connectedComponentsWithStats(extra.view(np.uint8), connectivity=8)
        largest = labels == 1 + np.argmax(stats[1:, cv2.CC_STAT_AREA])
        own, part = pixel_span(chosen), pixel_span(Region.of(largest, other.size, other.left, other.top))
        joined = np.concatenate([np.minimum(own[:2], part[:2]), np.maximum(own[2:], part[2:])])
        # The authors measure with the VOT toolkit, for which boxes that span a single row or column coincide.
        return bool((boxes.extents(joined) > 1).all() and boxes.iou(own, joined) <= self.options.distractor_iou)


class Dam4sam(Sam2):
    """DAM4SAM: SAM 2.1 with a distractor-aware memory."""

    Options = Dam4samOptions
    policy = Dam4samPolicy
