"""What a tracker is: the plain form with two methods, and the staged form that the runner schedules."""

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar

import numpy as np
from numpy.typing import ArrayLike

from vtbench.data.boxes import Box, Point, Size, as_box
from vtbench.data.choices import Choice
from vtbench.data.masks import Region, slices
from vtbench.plugins.base import Plugin
from vtbench.plugins.runtime import Runtime
from vtbench.support.errors import TrackerError


@dataclass(frozen=True, eq=False)
class Prompt:
    """Where the object is: always a box, and for a mask prompt also a bool array of the frame's size."""

    box: Box
    """(x0, y0, x1, y1) in pixels, half-open."""
    mask: np.ndarray | None = None
    frames_before: int = 0
    """How many frames of the video come before this one, in the direction of tracking."""
    point: Point | None = None
    """(x, y) on the object, only for a tracker that `takes_points`. The box is then just the pixel there."""


class Prediction:
    """A tracker's answer for one frame. `Prediction()` is a miss, as is an empty mask or a box without area.

    Give a `box` or a `mask` (2-D, bool or 0/1 or 0/255, of the frame's size). A mask's box is computed here.
    `logits` decide which object takes a pixel that several claim. They cover the frame, or the mask's box.
    The SAM 2 engine sets `choice`, which is stored for `vtbench explain`.
    """

    __slots__ = ("box", "choice", "confidence", "logits", "region")

    def __init__(
        self,
        box: ArrayLike | None = None,
        mask: ArrayLike | Region | None = None,
        confidence: float | None = None,
        logits: np.ndarray | None = None,
        choice: Choice | None = None,
    ) -> None:
        self.region: Region | None = mask if mask is None or isinstance(mask, Region) else _checked_mask(mask)
        self.box: Box | None = self.region.box if self.region is not None else _checked_box(box)
        self.confidence = None if confidence is None else float(confidence)
        self.logits, self.choice = logits, choice
        if self.confidence is not None and not np.isfinite(self.confidence):
            raise TrackerError(f"the tracker returned a confidence of {self.confidence}")

    @property
    def mask(self) -> np.ndarray | None:
        """A bool array of the frame's size, or None for a miss or a box-only tracker."""
        return self.region.full() if self.region else None

    def __repr__(self) -> str:
        return f"Prediction(box={self.box}, confidence={self.confidence})"

    @classmethod
    def of_prompt(cls, prompt: Prompt) -> "Prediction":
        return cls(prompt.box, prompt.mask)

    @classmethod
    def checked(cls, answer: Any, size: Size) -> "Prediction":
        """The prediction for whatever a tracker returned: a prediction, a box, a mask or None."""
        if not isinstance(answer, Prediction):
            answer = cls(mask=answer) if np.ndim(answer) > 1 else cls(box=answer)
        if answer.region is not None and answer.region.size != size:
            raise TrackerError(f"the tracker returned a mask of shape {answer.region.size} for a frame of shape {size}")
        logits = _checked_logits(answer.logits, answer.region) if answer.logits is not None and answer.region else None
        return cls(answer.box, answer.region, answer.confidence, logits, answer.choice)


def _checked_logits(logits: ArrayLike, region: Region) -> np.ndarray:
    """A copy of the logits within the mask's box."""
    array = np.asarray(logits)
    if array.ndim > 2 and array.size == array.shape[-2] * array.shape[-1]:  # As in (1, 1, height, width).
        array = array.reshape(array.shape[-2:])
    if array.shape == region.size:
        array = array[slices(region.window)]
    if array.shape != region.pixels.shape:
        raise TrackerError(f"the tracker returned logits of shape {array.shape} for a frame of shape {region.size}")
    if np.isnan(array).any():
        raise TrackerError("the tracker returned logits with NaN")
    return array.copy()


def _checked_box(box: ArrayLike | None) -> Box | None:
    if box is None:
        return None
    if np.shape(box) != (4,):
        raise TrackerError(f"the tracker returned {box!r:.80}; a box is four numbers (x0, y0, x1, y1)")
    x0, y0, x1, y1 = values = as_box(box)
    if not np.isfinite(values).all():
        raise TrackerError(f"the tracker returned the box {values}, with NaN or infinity; a miss is None")
    if x1 < x0 or y1 < y0:
        raise TrackerError(f"the tracker returned the box {values}; a box is (x0, y0, x1, y1), not (x, y, w, h)")
    return values if x1 > x0 and y1 > y0 else None


def _checked_mask(mask: ArrayLike) -> Region:
    array = np.asarray(mask)
    if array.ndim != 2:
        raise TrackerError(f"the tracker returned a mask of shape {array.shape}; a mask is (height, width)")
    if array.dtype != bool and not ((array == 0) | (array == 1) | (array == 255)).all():
        raise TrackerError("the tracker returned a mask with NaN or values other than 0 and 1; threshold it first")
    return Region.of(array.astype(bool, copy=False))


Answer = Prediction | ArrayLike | None
"""A prediction, a box (x0, y0, x1, y1), a mask of the frame's size, or None for a miss."""


class BaseTracker(Plugin):
    """What both forms share. `self.options` and `self.runtime` are there from the constructor on."""

    version: ClassVar[str] = "1"
    """Raise it when results change for a reason other than the tracker's own files, options or weights."""
    network: ClassVar[bool] = False
    """Whether it runs torch. Then it is called in inference mode and in the runtime's precision."""
    oracle: ClassVar[bool] = False
    """Whether it is given the ground truth of every frame. Tables say so."""
    takes_points: ClassVar[bool] = False
    """Whether it can start from `Prompt.point`. No other tracker is given such a prompt."""

    offline: ClassVar[bool] = False
    """Whether it may `revise` its answers in the light of later frames. Tables say so."""

    runtime: Runtime

    def weights(self) -> list[Path]:
        """The weight files, downloaded if need be. Stored results are reused only while their hash is the same."""
        return []

    @classmethod
    def cached_weights(cls) -> list[str] | None:
        """For `vtbench doctor`: the models that need no download. None for a tracker without published weights."""
        return None

    def load(self) -> None:
        """Load the model. Called once, before the first frame."""


class Tracker(BaseTracker, ABC):
    """The plain form. An instance follows one object at a time, and `start` must forget the previous one.

    Frames are uint8 RGB arrays of shape (height, width, 3).
    """

    @abstractmethod
    def start(self, frame: np.ndarray, prompt: Prompt) -> None:
        """Begin to follow the object that `prompt` marks in `frame`."""

    @abstractmethod
    def step(self, frame: np.ndarray) -> Answer:
        """The object in the next frame: a prediction, a box, a mask, or None for a miss.

        An oracle's `step` takes a second argument: the truth as a `Prompt`, or None where there is none.
        """

    def revise(self, final: bool) -> Mapping[int, Answer]:
        """For an `offline` tracker: new answers for frames that it has seen, of which the prompt frame is 0.

        Called after each `step`. `final` says that the track ends here. A frame's last answer is the one that counts.
        """
        return {}


@dataclass(frozen=True, eq=False)
class Step:
    """One track to be moved on by one frame. `truth` is given to oracles only."""

    track: Any
    features: Any
    truth: Prompt | None = None


class StagedTracker(BaseTracker, ABC):
    """The staged form. The tracker holds no per-sequence state: that lives in the tracks that `begin` returns."""

    def encoder_key(self) -> Hashable:
        """Trackers with equal keys share the results of `prepare` and `encode`, which they must not change."""
        return id(self)

    def batch_key(self) -> Hashable:
        """Trackers with equal keys can `advance` each other's tracks, and so share a batch."""
        return id(self)

    @abstractmethod
    def prepare(self, frame: np.ndarray) -> Any:
        """Turn a frame, which it must not change, into the encoder's input. Runs on the decoding threads."""

    @abstractmethod
    def encode(self, inputs: list[Any]) -> list[Any]:
        """The features of a batch of prepared frames."""

    @abstractmethod
    def begin(self, features: Any, prompt: Prompt, length: int) -> tuple[Any, Prediction]:
        """A new track and its prediction on the prompt frame. `length` counts the frames from here to the end."""

    @abstractmethod
    def advance(self, steps: list[Step]) -> list[Prediction]:
        """Move each track on by one frame."""

    def warm_up_shapes(self, frames: int, tracks: int) -> None:
        """On a GPU, before any frame is timed: run every shape that batches up to these sizes can give the network."""

    def revise(self, track: Any, final: bool) -> Mapping[int, Answer]:
        """As `Tracker.revise`, after each `advance` of the track."""
        return {}

    def end(self, track: Any) -> None:
        """Called when a track is finished with."""
