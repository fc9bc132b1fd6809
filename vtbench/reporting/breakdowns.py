"""Scores by subset, size, motion, attribute and generated factor. All use the sequences common to the trackers."""

from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd

from vtbench.data import boxes
from vtbench.data.sequence import sequence_key
from vtbench.scoring import losses
from vtbench.scoring.object_tracks import tracks_by_object
from vtbench.scoring.scored import Scoring
from vtbench.scoring.scores import OBJECT, Scores
from vtbench.store.record import Info

BREAKS_BELOW = 0.5
"""Under this mean overlap, the average frame is a lost one."""
_MOTIONS = {"fast (under 0.1)": 0.1, "moderate (0.1 to 0.5)": 0.5, "slow (0.5 and over)": np.inf}


def by_subset(scores: Scores) -> pd.DataFrame:
    table = scores.common.grouped(scores.common.objects["subset"], "subset")
    lower = table["metric"].isin([metric.name for metric in scores.protocol.metrics if metric.lower_is_better])
    # Rounded, so that means which differ only by floating-point error tie.
    ranked = table["mean"].astype(float).round(12) * np.where(lower, 1, -1)
    return table.assign(rank=ranked.groupby([table["subset"], table["metric"]]).rank(method="min").astype("Int64"))


def _binned(scores: Scores, column: str, limits: Iterable[float], labels: Iterable[str], name: str) -> pd.DataFrame:
    values = scores.common.objects[column].astype(float).dropna().sort_values(kind="stable")
    return scores.common.grouped(pd.cut(values, [0, *limits], right=False, labels=list(labels)), name)


def by_size(scores: Scores) -> pd.DataFrame:
    """By the mean area of an object's true boxes."""
    return _binned(scores, "area", [*boxes.SIZE_LIMITS, np.inf], boxes.SIZE_CLASSES, "size")


def by_motion(scores: Scores) -> pd.DataFrame:
    """By the mean IoU of an object's successive true boxes."""
    return _binned(scores, "motion", _MOTIONS.values(), _MOTIONS, "motion")


def _tagged(scoring: Scoring, tags: Callable[[Info], Iterable[object]]) -> pd.Series:
    objects = scoring.scores.common.objects
    keys = map(sequence_key, objects["subset"], objects["sequence"])
    return pd.Series([list(tags(scoring.infos[key])) for key in keys], objects.index, object).explode().dropna()


def by_attribute(scoring: Scoring) -> pd.DataFrame:
    return scoring.scores.common.grouped(
        _tagged(scoring, lambda info: info.attributes).sort_values(kind="stable"), "attribute"
    )


def by_factor(scoring: Scoring) -> pd.DataFrame:
    """The first metric at each level of each factor. Levels keep the dataset's order, from easy to hard."""
    table = scoring.scores.common.grouped(_tagged(scoring, lambda info: info.factors.items()), "setting")
    table = table[table["metric"] == scoring.scores.metric.name]
    settings = table.pop("setting")
    return table.assign(factor=[factor for factor, _ in settings], level=[level for _, level in settings])


def breaking_points(factors: pd.DataFrame, scores: Scores) -> pd.DataFrame:
    """For each tracker and factor, the first level at which the mean is under `BREAKS_BELOW`, or NaN.

    There are no rows where lower is better, since that limit says nothing about an error.
    """
    if scores.metric.lower_is_better:
        factors = factors.iloc[:0]
    broken = factors.assign(breaks_at=factors["level"].where(factors["mean"] < BREAKS_BELOW))
    return broken.groupby(["tracker", "factor"], sort=False)["breaks_at"].first().reset_index()


def lost_frames(scoring: Scoring) -> pd.DataFrame:
    """A row for each tracker and object."""
    rows = []
    for tracks in tracks_by_object(scoring):
        first = tracks[0]
        head = {
            "tracker": first.tracker,
            "subset": first.info.subset,
            "sequence": first.info.sequence,
            "object": first.track.object,
            "frames": sum(len(scored.rows) for scored in tracks),
        }
        rows.append(head | losses.summarise(tracks, scoring.protocol.overlap))
    head_columns = ["tracker", "subset", "sequence", "object", "frames"]
    return pd.DataFrame(rows, columns=[*head_columns, *losses.COLUMNS])


def tracked(scoring: Scoring) -> pd.DataFrame:
    """What needs no labels: for each tracker and object, the frames followed, and those on which it gave an answer."""
    rows = []
    for results in scoring.results:
        for record in results.records.values():
            for track in record.tracks:
                found = np.count_nonzero(boxes.present(track.boxes))
                info = record.info
                rows.append((results.label, info.subset, info.sequence, track.object, len(track.frames), found))
    table = pd.DataFrame(rows, columns=[*OBJECT, "frames", "found"])
    return table.groupby(OBJECT, sort=False).sum().reset_index()


def curves(scoring: Scoring) -> pd.DataFrame:
    """The protocol's success and precision curves, averaged as its metrics are."""
    common = set(scoring.scores.common.sequences.index)
    rows = []
    for curve in scoring.protocol.curves:
        for tracker in scoring.scores.trackers:
            own = [
                s
                for s in scoring.scored
                if s.tracker == tracker and (tracker, s.info.subset, s.info.sequence) in common
            ]
            if own:
                weights = [len(scored.rows) if scoring.protocol.weighted_by_frames else 1 for scored in own]
                shares = np.average([curve(scored.values[curve.column]) for scored in own], axis=0, weights=weights)
                rows += [(tracker, curve.title, *point) for point in zip(curve.thresholds, shares, strict=True)]
    return pd.DataFrame(rows, columns=["tracker", "curve", "threshold", "share"])
