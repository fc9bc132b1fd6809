"""The protocols of SA-V and MOSEv2. Both are DAVIS's with small changes, which move the scores."""

import numpy as np

from vtbench.plugins.protocol import Metric, Protocol, TrackValues
from vtbench.scoring.mose import mean_of_stretches
from vtbench.scoring.protocols import DavisProtocol

_DISAPPEARED = Metric("disappear_jf_new", "J&F new, disappeared", "mose_jf_new", optional=True)
_REAPPEARED = Metric("reappear_jf_new", "J&F new, reappeared", "mose_jf_new", optional=True)


class SavProtocol(Protocol):
    """J and F for each object, without its first and last label, and from where the truth or the answer shows it."""

    metrics = DavisProtocol.metrics
    overlap = "j"
    first = "counted"
    absent = "counted"
    only = "sav_scored"


class Mose2Protocol(Protocol):
    """As davis, with a new F whose tolerance follows the object's size, and scores for where it leaves and returns."""

    metrics = (
        Metric("jf_new", "J&F new", "mose_jf_new"),
        Metric("j", "J", "mose_j"),
        Metric("f_new", "F new", "mose_f_new"),
        _DISAPPEARED,
        _REAPPEARED,
        Metric("f", "F", "mose_f"),
        Metric("jf", "J&F", "mose_jf"),
    )
    overlap = "mose_j"
    absent = "counted"
    last = 1

    def pool(self, metric: Metric, tracks: list[TrackValues]) -> float:
        if metric not in (_DISAPPEARED, _REAPPEARED):
            return super().pool(metric, tracks)
        scores = [mean_of_stretches(track.values, track.truth, visible=metric == _REAPPEARED) for track in tracks]
        return np.nan if np.isnan(scores).all() else float(np.nanmean(scores))
