"""VOT's protocol from 2020 to 2022: a run from each anchor, which counts until the tracker fails."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from pydantic import Field, model_validator

from vtbench.data.sequence import Sequence, Target
from vtbench.plugins.options import Options
from vtbench.plugins.protocol import Metric, TrackValues
from vtbench.scoring.vot_frames import VOT_LAYOUTS, is_visible
from vtbench.scoring.vot_protocols import OverlapProtocol, by_object
from vtbench.support import limits
from vtbench.support.errors import InputError

_LOST_OVERLAP = 0.1
_GRACE_FRAMES = 10
"""A run fails on this many frames in a row on which the object is visible and the overlap at most `_LOST_OVERLAP`."""


@dataclass(frozen=True)
class _Run:
    held: np.ndarray
    """The overlaps up to the failure, from the prompt frame's zero on."""
    length: int
    """With the frames after the failure."""

    @classmethod
    def of(cls, track: TrackValues) -> "_Run":
        lost = (track.values <= _LOST_OVERLAP) & is_visible(track.columns["outcome"])
        if len(lost) < _GRACE_FRAMES:
            return cls(track.values, len(lost))
        failures = np.flatnonzero(sliding_window_view(lost, _GRACE_FRAMES).all(1))
        return cls(track.values[: failures[0]] if len(failures) else track.values, len(lost))

    def average_overlaps(self, lengths: np.ndarray) -> np.ndarray:
        """Over the first frames after the prompt, for each of `lengths`. NaN past the end of a run that never fails."""
        sums = np.append(0, np.cumsum(self.held[1:]))
        sums = sums[np.minimum(lengths, len(sums) - 1)]
        # Past the end of a failed run, the toolkit divides by one frame too few.
        beyond = sums / np.maximum(lengths - 1, 1) if len(self.held) < self.length else np.nan
        return np.where(lengths < self.length, sums / lengths, beyond)


def _accuracy(runs: list[_Run]) -> float:
    held = np.concatenate([run.held for run in runs])
    return float(held.mean()) if len(held) else 0.0


def _robustness(runs: list[_Run]) -> float:
    return sum(len(run.held) for run in runs) / sum(run.length for run in runs)


class AnchorOptions(Options):
    every: int | None = Field(None, ge=1, description="place an anchor every so many frames, in data that has none")
    low: int = Field(115, ge=1, description="the shortest run length that EAO averages over")
    high: int = Field(755, le=limits.SEQUENCE_FRAMES, description="the first run length that is too long for EAO")

    @model_validator(mode="after")
    def _has_lengths(self) -> Self:
        if self.low >= self.high:
            raise ValueError("low must be less than high")
        return self


class AnchorsProtocol(OverlapProtocol):
    """EAO, accuracy and robustness of runs from VOT's anchors. A run fails after 10 frames of overlap up to 0.1."""

    Options = AnchorOptions
    metrics = (
        Metric("eao", "EAO", "overlap"),
        Metric("accuracy", "accuracy", "overlap"),
        Metric("robustness", "robustness", "overlap"),
    )
    further_columns = ("outcome",)
    unknown_is_absent_in = VOT_LAYOUTS

    @property
    def plan_label(self) -> str:
        return AnchorOptions(every=self.options.every).label(self.name)

    def starts(self, sequence: Sequence, target: Target) -> list[range]:
        length = len(sequence.frames)
        anchors = _placed(target, length, self.options.every) if self.options.every else target.anchors
        if not anchors:
            raise InputError(
                f"{sequence.name} has no anchors, which VOT keeps in anchor.value. "
                f"To place them as VOT2020 does, use the protocol {self.name}:every=50"
            )
        return [range(frame, length if step > 0 else -1, step) for frame, step in sorted(anchors.items())]

    def pool(self, metric: Metric, tracks: list[TrackValues]) -> float:
        runs = [_Run.of(track) for track in tracks]
        if metric.name != "eao":
            return _accuracy(runs) if metric.name == "accuracy" else _robustness(runs)
        # On one sequence the toolkit's curve would fall to 0 where its runs end, the sooner the fewer of them fail.
        # So here a run that never fails keeps its average.
        kept = [run.held[1:].sum() / max(run.length - 1, 1) for run in runs]
        curves = self._curves(runs)
        return float(np.where(np.isnan(curves), np.array(kept)[:, None], curves).mean())

    def overall(self, metric: Metric, tracks: list[TrackValues]) -> float:
        if metric.name == "eao":
            curves = self._curves([_Run.of(track) for track in tracks])
            return float((np.nansum(curves, 0) / np.maximum(np.isfinite(curves).sum(0), 1)).mean())
        if metric.name == "accuracy":
            return self.pool(metric, tracks)
        objects = by_object(tracks)
        lengths = [own[0].sequence_length for own in objects]
        return float(np.average([self.pool(metric, own) for own in objects], weights=lengths))

    def _curves(self, runs: list[_Run]) -> np.ndarray:
        """Shape (runs, lengths)."""
        lengths = np.arange(self.options.low, self.options.high)
        return np.array([run.average_overlaps(lengths) for run in runs])


def _placed(target: Target, length: int, every: int) -> dict[int, int]:
    """On the first and the last frame and between them, or where the object is next seen. Each goes the longer way."""
    visible = target.visible
    wanted = [*range(0, length, every), length - 1]
    frames = visible[np.minimum(np.searchsorted(visible, wanted), len(visible) - 1)].tolist()
    return {frame: 1 if length - frame >= frame + 1 else -1 for frame in frames}
