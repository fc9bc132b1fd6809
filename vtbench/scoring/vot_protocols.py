"""The VOT toolkit's measures of one pass over a sequence: those that DiDi reports, and all of VOTS's."""

from collections.abc import Callable

import numpy as np

from vtbench.plugins.protocol import Metric, Protocol, TrackValues
from vtbench.scoring.vot_frames import Outcome, is_visible

_FEW_ABSENT_FRAMES = 10
"""An object must be absent on more frames than these to have an absence-detection quality."""
QUALITY = Metric("quality", "quality", "overlap")


class OverlapProtocol(Protocol):
    """The rules that all of the toolkit's protocols share."""

    overlap = "overlap"
    first = "zero"
    absent = "counted"


def by_object(tracks: list[TrackValues]) -> list[list[TrackValues]]:
    """A list for each object of each sequence."""
    groups: dict[tuple[str, int], list[TrackValues]] = {}
    for track in tracks:
        groups.setdefault((track.sequence, track.object), []).append(track)
    return list(groups.values())


def _accuracy(overlaps: np.ndarray) -> float:
    """Over the frames with any overlap and, as the toolkit has it, the first frame's zero."""
    return float(np.nansum(overlaps) / (np.count_nonzero(overlaps > 0) + 1))


def _robustness(overlaps: np.ndarray) -> float:
    return float((overlaps[~np.isnan(overlaps)] > 0).mean())


class VotProtocol(OverlapProtocol):
    """Quality, accuracy and robustness on rasterised regions. The first frame scores 0, and both empty 1."""

    metrics = (
        QUALITY,
        Metric("accuracy", "accuracy", "visible_overlap", _accuracy),
        Metric("robustness", "robustness", "visible_overlap", _robustness),
    )


def _share_of_visible(wanted: Outcome) -> Callable[[np.ndarray], float]:
    def share(outcome: np.ndarray) -> float:
        visible = outcome[is_visible(outcome)]
        return float((visible == wanted).mean()) if len(visible) else np.nan

    return share


def _absence_detection(outcome: np.ndarray) -> float:
    absent = outcome[~is_visible(outcome)]
    return float((absent == Outcome.RIGHTLY_EMPTY).mean()) if len(absent) > _FEW_ABSENT_FRAMES else np.nan


def _accuracy_when_tracked(track: TrackValues) -> float:
    """The prompt frame's zero is averaged in, if that frame is scored."""
    tracked = track.values[track.columns["outcome"] == Outcome.TRACKED]
    frames = len(tracked) + (track.frames[0] == track.prompt_frame)
    return float(tracked.sum() / frames) if frames else 0.0


class VotsProtocol(OverlapProtocol):
    """VOTS's six measures, averaged over a sequence's objects and then over sequences. The first frame is missed."""

    metrics = (
        QUALITY,
        Metric("accuracy", "accuracy", "overlap"),
        Metric("robustness", "robustness", "outcome", _share_of_visible(Outcome.TRACKED), optional=True),
        Metric("nre", "NRE", "outcome", _share_of_visible(Outcome.MISSED), lower_is_better=True, optional=True),
        Metric("dre", "DRE", "outcome", _share_of_visible(Outcome.DRIFTED), lower_is_better=True, optional=True),
        Metric("adq", "ADQ", "outcome", _absence_detection, optional=True),
    )
    weighted_by_sequence = True

    def pool(self, metric: Metric, tracks: list[TrackValues]) -> float:
        if metric.name == "accuracy":
            return float(np.mean([_accuracy_when_tracked(track) for track in tracks]))
        return super().pool(metric, tracks)
