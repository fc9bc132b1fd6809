"""What a protocol is: which tracks are run, which of their frames count, and how those become scores."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import ClassVar, Literal

import numpy as np

from vtbench.data.sequence import Sequence, Target
from vtbench.plugins.base import Plugin
from vtbench.plugins.protocol_versions import SCORING_MEMBERS, source_hash
from vtbench.support.errors import InputError


@dataclass(frozen=True)
class Metric:
    """One number for a track, from one value for each of its scored frames."""

    name: str
    """As in CSV files and `--metric`."""
    title: str
    """As in tables."""
    column: str
    """The per-frame value, such as `box_iou`. docs/plugins.md lists them."""
    reduce: Callable[[np.ndarray], float] = np.mean
    """From those values, of shape (frames,), to the score."""
    lower_is_better: bool = False
    optional: bool = False
    """Whether an object may have no such score. Its score is then NaN, and means leave it out."""


@dataclass(frozen=True)
class Curve:
    """The share of frames that pass each threshold: overlaps must be above it, errors at or below."""

    title: str
    axis: str
    column: str
    thresholds: np.ndarray
    errors: bool = False

    def __call__(self, values: np.ndarray) -> np.ndarray:
        at_or_below = np.searchsorted(np.sort(values), self.thresholds, side="right") / len(values)
        return at_or_below if self.errors else 1 - at_or_below


@dataclass(frozen=True)
class TrackValues:
    """The scored frames of one track, in the order in which they were followed. Each array has a row for each."""

    sequence: str
    object: int
    frames: np.ndarray
    """Their indices in the sequence."""
    values: np.ndarray
    """The metric's column."""
    boxes: np.ndarray
    """The tracker's, of shape (frames, 4), as (x0, y0, x1, y1). NaN is a miss."""
    truth: np.ndarray
    """Likewise. NaN is an absent object."""
    confidence: np.ndarray
    """NaN where the tracker gives none."""
    columns: Mapping[str, np.ndarray] = field(default_factory=dict)
    """All of the protocol's columns, for a metric that needs several."""
    prompt_frame: int = 0
    """The index of the frame that it starts from, whether or not that is scored."""
    sequence_length: int = 0


class Protocol(Plugin):
    """Scoring rules. Most are only the data below; the first line of the docstring is shown in reports."""

    metrics: tuple[Metric, ...]
    """The first ranks the trackers."""
    overlap: str = "box_iou"
    """The column that plots show frame by frame, and by which a frame is lost."""
    first: Literal["dropped", "counted", "truth", "zero"] = "dropped"
    """The prompt frame: not scored, scored as it is, replaced by the truth, or counted with zeros."""
    absent: Literal["dropped", "counted"] = "dropped"
    """The frames that are annotated as having no object."""
    unknown_is_absent_in: ClassVar[frozenset[str]] = frozenset()
    """The datasets in which a frame without a label is scored as one without the object."""
    last: int = 0
    """How many frames at the sequence's end are not scored."""
    last_by_dataset: ClassVar[Mapping[str, int]] = {}
    only: str | None = None
    """A column that follows from the boxes. Frames on which it is 0 are not scored either."""
    further_columns: tuple[str, ...] = ()
    """Those that `pool` and `overall` need besides each metric's own."""
    weighted_by_frames: bool = False
    """Whether an object counts by its scored frames in the dataset's mean. Otherwise all count alike."""
    weighted_by_sequence: bool = False
    """Whether objects are averaged within their sequence first, so that all sequences count alike."""
    curves: tuple[Curve, ...] = ()

    file: Path | None = None
    """Set for a user's protocol: the file that defines it."""

    def starts(self, sequence: Sequence, target: Target) -> Iterable[range]:
        """Plan the tracks of one object: for each, the frames to follow, in their order.

        The tracker is prompted with the truth on the first of them, which must be one of `target.visible`. A range may
        run backwards, skip frames, and reach past the sequence's ends. Without this method there is one track, from the
        object's first frame to the last annotation, and `--starts` may repeat it.
        """
        raise NotImplementedError

    def pool(self, metric: Metric, tracks: list[TrackValues]) -> float:
        """One object's score from its tracks. By default, the mean of their scores."""
        return float(np.mean([metric.reduce(track.values) for track in tracks]))

    def overall(self, metric: Metric, tracks: list[TrackValues]) -> float:
        """The dataset's score from all tracks, for a metric that is no mean over objects. It then has no interval.

        Without this method, or where it returns NaN, the score is the mean.
        """
        return np.nan

    @cached_property
    def version(self) -> str | None:
        """For a user's protocol: changes with any edit of its file."""
        return source_hash(self.file) if self.file else None

    @cached_property
    def plan_version(self) -> str | None:
        """Likewise if it plans its starts, but not with an edit of how it scores."""
        return source_hash(self.file, without=SCORING_MEMBERS) if self.file and self.plans_starts else None

    @property
    def plans_starts(self) -> bool:
        return type(self).starts is not Protocol.starts

    @property
    def plan_label(self) -> str | None:
        """The label of its starts in a run folder, if it plans any. Options that only score may be left out."""
        return self.label if self.plans_starts else None

    @property
    def scores_overall(self) -> bool:
        return type(self).overall is not Protocol.overall

    @property
    def columns(self) -> set[str]:
        """All the per-frame values that it needs."""
        named = {self.overlap, self.only, *self.further_columns}
        named |= {metric.column for metric in self.metrics} | {curve.column for curve in self.curves}
        return {name for name in named if name}

    @property
    def summary(self) -> str:
        return (type(self).__doc__ or "").strip().partition("\n")[0]

    def metric(self, name: str | None) -> Metric:
        """The metric of that name, or the first."""
        for metric in self.metrics:
            if name in (None, metric.name):
                return metric
        names = ", ".join(metric.name for metric in self.metrics)
        raise InputError(f"the protocol {self.label} has no metric {name!r}; it has: {names}")
