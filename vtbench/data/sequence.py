"""A sequence: its frames, and the ground truth of each object in them."""

import hashlib
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Box, Point, Size
from vtbench.data.frames import Frames
from vtbench.data.masks import Region

PromptKind = Literal["box", "mask"]
TruthKind = Literal["boxes", "masks", "none"]
EXPOSURE_SAMPLES = 8
"""As in the FMOX repository, for all but some of TbD's sequences."""


@dataclass
class Target:
    """The ground truth of one object. On an annotated frame without a box, the object is absent."""

    id: int
    boxes: np.ndarray
    """Shape (frames, 4), NaN where there is none."""
    annotated: np.ndarray
    """Shape (frames,), bool."""
    masks: dict[int, bytes] = field(default_factory=dict)
    """COCO run-length codes by frame, where the object has a mask or a rasterised polygon."""
    other_boxes: dict[int, list[Box]] = field(default_factory=dict)
    """Further boxes of a frame, in data that does not say which of several is the object.

    A benchmark's label without area is kept here too, where it is not marked as absent: toolkits score the two apart.
    """
    prompt_mask: bytes | None = None
    """A mask for the first frame, in data that is scored on boxes."""
    prompt_point: Point | None = None
    """A point to start from, in data without truth. The object's only box is then the pixel there."""
    name: str = ""
    """What the dataset's own result files call the object, if they name it."""
    anchors: dict[int, int] = field(default_factory=dict)
    """The frames that VOT's protocol starts from, each with its direction: 1 or -1."""
    ignored: dict[int, bytes] = field(default_factory=dict)
    """COCO run-length codes by frame, of the pixels that VOT's overlap leaves out."""
    empty_regions: set[int] = field(default_factory=set)
    """The frames on which a VOT label says "absent" with a region without area, and not with a code."""
    requested: tuple[str, ...] = ()
    """The names of the frames on which the benchmark asks for the object, where those are not all that are tracked."""

    @classmethod
    def unannotated(cls, id: int, frames: int) -> "Target":
        return cls(id, boxes.no_boxes(frames), np.zeros(frames, bool))

    @property
    def visible(self) -> np.ndarray:
        """The indices of the frames that have a box."""
        return np.flatnonzero(boxes.present(self.boxes))

    def annotate(self, frame: int, region: Region) -> None:
        self.annotated[frame] = True
        if region:
            self.boxes[frame], self.masks[frame] = region.window, region.encode()

    def region(self, frame: int, size: Size) -> Region:
        """The object's mask; its filled box where it has none."""
        if frame in self.masks:
            return Region.decode(self.masks[frame], size)
        return Region.of_box(self.boxes[frame], size)

    def select(self, indices: list[int]) -> "Target":
        def renumbered(by_frame: dict[int, Any]) -> dict[int, Any]:
            return {new: by_frame[old] for new, old in enumerate(indices) if old in by_frame}

        return replace(
            self,
            boxes=self.boxes[indices],
            annotated=self.annotated[indices],
            masks=renumbered(self.masks),
            other_boxes=renumbered(self.other_boxes),
            anchors=renumbered(self.anchors),
            ignored=renumbered(self.ignored),
            empty_regions={new for new, old in enumerate(indices) if old in self.empty_regions},
            prompt_mask=self.prompt_mask if self.visible[0] in indices else None,
        )


@dataclass
class Sequence:
    name: str
    frames: Frames
    targets: list[Target]
    truth: TruthKind
    """What the labels are. With `none` they are prompts only: the sequence is tracked to its end, and not scored."""
    subset: str = "all"
    size: Size | None = None
    """The size that masks were drawn at, or that the data states. None where only the frames can tell."""
    exclusive: bool = False
    """Whether a pixel belongs to one object at most, as in label images."""
    attributes: tuple[str, ...] = ()
    factors: dict[str, float] = field(default_factory=dict)
    """What a generated sequence varies, and its level."""
    exposure_samples: int = EXPOSURE_SAMPLES
    """At how many moments of a frame's exposure trajectory IoU compares the positions."""
    content: str = ""
    """Tells the frames from others of the same name, where the labels alone would not."""
    partial: bool = False
    digest: str = ""
    """The hash of the labels as they were read, before any frames were left out."""
    both_ways: bool = False
    """Whether the objects are also followed backwards from their prompts, in data without truth."""
    tracked_to_end: bool = False
    """Whether the frames after the last annotation are tracked too."""
    first_result_line: int = 0
    """The frame that the first line of a result file is for, unless the file has a line for every frame."""
    lenient_results: bool = False
    """Whether the benchmark's toolkit cuts off surplus lines of results, and takes a negative side for a miss."""

    def __post_init__(self) -> None:
        self.targets = [target for target in self.targets if len(target.visible)]
        self.digest = self.digest or self._hash()

    def _hash(self) -> str:
        digest = hashlib.sha256(f"{self.truth} {self.content}".encode())
        for target in self.targets:
            digest.update(repr((target.id, sorted(target.other_boxes.items()), target.prompt_mask)).encode())
            digest.update(np.nan_to_num(target.boxes[target.annotated], nan=-1).astype("<f8").tobytes())
            digest.update("/".join(self.frames.names[i] for i in np.flatnonzero(target.annotated)).encode())
            digest.update(b" ".join(code for _, code in sorted(target.masks.items())))
            if target.ignored:
                digest.update(repr(sorted(target.ignored.items())).encode())
        return digest.hexdigest()

    @property
    def key(self) -> str:
        return sequence_key(self.subset, self.name)

    @property
    def annotated_frames(self) -> list[int]:
        return np.flatnonzero(np.any([target.annotated for target in self.targets], 0)).tolist()

    def first_tracked(self, target: Target) -> int:
        """The earliest frame of an object's track."""
        return 0 if self.both_ways else int(target.visible[0])

    @property
    def span(self) -> range:
        """The frames to track: from the earliest of any track to the last annotation."""
        first = min(map(self.first_tracked, self.targets))
        if self.truth == "none" or self.tracked_to_end:
            return range(first, len(self.frames))
        return range(first, self.annotated_frames[-1] + 1)

    @property
    def has_prompt_masks(self) -> bool:
        if self.truth == "boxes":
            return all(target.prompt_mask for target in self.targets)
        return all(target.visible[0] in target.masks for target in self.targets)

    def select(self, indices: list[int]) -> "Sequence":
        """The sequence on some of its frames."""
        return replace(self, frames=self.frames.select(indices), targets=[t.select(indices) for t in self.targets])

    def without_missing(self) -> "Sequence":
        """The partial sequence of the frames that are on disk."""
        return replace(self.select(np.flatnonzero(self.frames.on_disk()).tolist()), partial=True)


def sequence_key(subset: str, name: str) -> str:
    """Names a sequence within its dataset."""
    return f"{subset}/{name}"
