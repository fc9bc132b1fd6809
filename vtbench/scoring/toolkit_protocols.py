"""The protocols of TrackingNet and TNL2K, which give the figures of those benchmarks' own programs."""

from dataclasses import replace

import numpy as np

from vtbench.plugins.protocol import Curve, Metric, Protocol, TrackValues
from vtbench.scoring.protocols import AUC, NORMALISED_PRECISION, PRECISION, SUCCESS, WITHIN_20_PIXELS, WITHIN_A_FIFTH

_POINTS = 21
"""Of each of TrackingNet's curves."""


class _CurveOfAtLeast(Curve):
    """An overlap that equals the threshold passes too."""

    def __call__(self, values: np.ndarray) -> np.ndarray:
        return 1 - np.searchsorted(np.sort(values), self.thresholds, side="left") / len(values)


def _area_under(name: str, title: str, curve: Curve) -> Metric:
    """By the trapezoid rule, with the thresholds scaled to the range from 0 to 1."""

    def area(values: np.ndarray) -> float:
        shares = curve(values)
        return float((shares.sum() - (shares[0] + shares[-1]) / 2) / (len(shares) - 1))

    return Metric(name, title, curve.column, area)


class TrackingNetProtocol(Protocol):
    """Areas under the success, precision and normalised precision curves, of boxes rounded to whole pixels."""

    first = "truth"
    absent = "counted"
    curves = (
        _CurveOfAtLeast(SUCCESS.title, SUCCESS.axis, "trackingnet_iou", np.linspace(0, 1, _POINTS)),
        replace(PRECISION, column="trackingnet_error", thresholds=np.linspace(0, 50, _POINTS)),
        replace(NORMALISED_PRECISION, column="trackingnet_relative_error", thresholds=np.linspace(0, 0.5, _POINTS)),
    )
    metrics = (
        _area_under("auc", "success AUC", curves[0]),
        _area_under("precision", "precision", curves[1]),
        _area_under("norm_precision", "norm. precision", curves[2]),
    )


class Tnl2kProtocol(Protocol):
    """As TNL2K's and LaSOT's MATLAB toolkits: a miss keeps the last box, and a frame without the target fails."""

    first = "counted"  # Its columns put in the truth themselves, since a miss on the second frame keeps the answer.
    absent = "counted"
    curves = (
        replace(SUCCESS, column="tnl2k_iou"),
        replace(PRECISION, column="tnl2k_error"),
        replace(NORMALISED_PRECISION, column="tnl2k_relative_error"),
    )
    metrics = (
        replace(AUC, column="tnl2k_iou"),
        replace(WITHIN_20_PIXELS, column="tnl2k_error"),
        replace(WITHIN_A_FIFTH, column="tnl2k_relative_error"),
        Metric(
            "norm_precision_auc",
            "norm. precision AUC",
            "tnl2k_relative_error",
            lambda errors: float(NORMALISED_PRECISION(errors).mean()),
        ),
    )

    def overall(self, metric: Metric, tracks: list[TrackValues]) -> float:
        """The toolkits leave a sequence out of the mean if its whole success curve is 0."""
        if metric.name != AUC.name:
            return np.nan
        overlapping = [track for track in tracks if track.values.any()]
        if len(overlapping) in (0, len(tracks)):
            return np.nan
        return float(np.mean([metric.reduce(track.values) for track in overlapping]))
