"""VOT's long-term protocol: tracking precision and recall, at the threshold of confidence with the best F-score."""

import numpy as np

from vtbench.plugins.protocol import Metric, TrackValues
from vtbench.scoring.vot_frames import VOT_LAYOUTS
from vtbench.scoring.vot_protocols import OverlapProtocol, by_object

_THRESHOLDS = 98
"""How many of the confidences the toolkit tries as thresholds, besides the two infinities."""


class LongTermProtocol(OverlapProtocol):
    """Precision, recall and F-score of the overlaps, at the one threshold of confidence that gives the best F-score."""

    metrics = (
        Metric("f_score", "F-score", "overlap"),
        Metric("precision", "precision", "overlap"),
        Metric("recall", "recall", "overlap"),
    )
    further_columns = ("has_region",)
    unknown_is_absent_in = VOT_LAYOUTS

    def pool(self, metric: Metric, tracks: list[TrackValues]) -> float:
        return self.overall(metric, tracks)

    def overall(self, metric: Metric, tracks: list[TrackValues]) -> float:
        thresholds = _thresholds(np.concatenate([_confidence(track) for track in tracks]))
        objects = [np.mean([_curves(track, thresholds) for track in own], 0) for own in by_object(tracks)]
        precision, recall = np.mean(objects, 0)
        total = precision + recall
        f_score = np.divide(2 * precision * recall, total, out=np.zeros_like(total), where=total > 0)
        scores = {"f_score": f_score, "precision": precision, "recall": recall}
        return float(scores[metric.name][f_score.argmax()])


def _confidence(track: TrackValues) -> np.ndarray:
    """A frame without one has 0. Minus infinity stands for a file's `nan`, which passes no threshold."""
    return np.where(np.isnan(track.confidence), 0, track.confidence).astype(float)


def _thresholds(confidences: np.ndarray) -> np.ndarray:
    """From high to low, evenly spread over the ranks."""
    ranked = np.sort(confidences[confidences > -np.inf])[::-1]
    if len(ranked) > _THRESHOLDS:
        margin = len(ranked) // _THRESHOLDS
        ranked = ranked[np.linspace(margin, len(ranked) - margin, _THRESHOLDS).round().astype(int)]
    return np.concatenate([[np.inf], ranked, [np.finfo(float).min]])


def _curves(track: TrackValues, thresholds: np.ndarray) -> np.ndarray:
    """Precision and recall, of shape (2, thresholds). Where no frame passes, they are 1 and 0."""
    doubt = -_confidence(track)
    order = np.argsort(doubt)
    passing = np.searchsorted(doubt[order], -thresholds, side="right")
    overlap = np.append(0, np.cumsum(track.values[order]))[passing]
    # The prompt frame has a region, though it is 0 in every column.
    regions = np.count_nonzero((track.columns["has_region"] == 1) | (track.frames == track.prompt_frame))
    precision = np.where(passing > 0, overlap / np.maximum(passing, 1), 1)
    return np.stack([precision, overlap / max(regions, 1)])
