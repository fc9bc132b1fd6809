"""Scores by sequence, and the ways to sum them up."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd

from vtbench.plugins.protocol import Metric, Protocol
from vtbench.scoring.statistics import compare_pairs, intervals

SEQUENCE = ["subset", "sequence"]
OBJECT = ["tracker", *SEQUENCE, "object"]
SPREAD_COLUMNS = ["repeats", "repeat_min", "repeat_max", "repeat_std"]
STATISTICS = ["min", "max", "mean", "median"]


def marked(label: str, *, oracle: bool, offline: bool) -> str:
    """A tracker's label for people, which says if it has seen the truth or later frames."""
    marks = []
    if oracle:
        marks.append("oracle")
    if offline:
        marks.append("offline")
    return f"{label} ({', '.join(marks)})" if marks else label


@dataclass
class Scores:
    """A table of scores by object. It comes from a `Scoring`, or from a paper."""

    dataset: str
    protocol: Protocol
    rows: pd.DataFrame
    """The metrics and some facts, for each tracker and object."""
    trackers: list[str]
    listed: int
    """How many sequences the whole dataset has."""
    failed: dict[str, int] = field(default_factory=dict)
    oracles: set[str] = field(default_factory=set)
    offline: set[str] = field(default_factory=set)
    overall: Callable[[str, Metric, pd.Index], float] = lambda *_: np.nan
    """A tracker's score on some sequences where the protocol does not take the mean, else NaN."""
    unscorable: int = 0
    """Sequences that were tracked, but have no frame to score."""

    @property
    def metric(self) -> Metric:
        return self.protocol.metrics[0]

    def shown(self, tracker: str) -> str:
        """A tracker's label for people, which says if it has seen the truth or later frames."""
        return marked(tracker, oracle=tracker in self.oracles, offline=tracker in self.offline)

    def is_overall(self, metric: Metric) -> bool:
        """Whether the protocol computes this metric over the whole dataset, and not as a mean over objects."""
        return any(not np.isnan(self.overall(tracker, metric, self.of(tracker).index)) for tracker in self.trackers)

    @cached_property
    def objects(self) -> pd.DataFrame:
        """The rows, each with its `weight` in the protocol's means."""
        weights = self.rows["frames"] if self.protocol.weighted_by_frames else 1
        return self.rows.assign(weight=weights).reset_index(drop=True)

    @cached_property
    def sequences(self) -> pd.DataFrame:
        """Indexed by tracker, subset and sequence. Means that use `weight` equal the protocol's means."""
        names = [metric.name for metric in self.protocol.metrics]
        table = self.objects.set_index(["tracker", *SEQUENCE])
        sums = table.assign(**{name: table[name] * table["weight"] for name in names})
        sums = sums[[*names, "weight", "frames", "partial"]].groupby(level=["tracker", *SEQUENCE], sort=False).sum()
        return sums.assign(**{name: sums[name] / sums["weight"] for name in names}, partial=sums["partial"] > 0)

    @cached_property
    def _by_tracker(self) -> dict[str, pd.DataFrame]:
        return {tracker: part.droplevel(0) for tracker, part in self.sequences.groupby(level=0, sort=False)}

    def of(self, tracker: str) -> pd.DataFrame:
        """A tracker's rows of `sequences`."""
        if tracker in self._by_tracker:
            return self._by_tracker[tracker]
        return self.sequences.iloc[:0].droplevel(0)

    def matrix(self, column: str) -> pd.DataFrame:
        """Sequences by trackers, with NaN where a tracker has no result."""
        index = self.sequences.index.droplevel(0).unique()
        return pd.DataFrame({tracker: self.of(tracker)[column].astype(float) for tracker in self.trackers}, index)

    @cached_property
    def alike(self) -> pd.Series:
        """For each sequence, whether the trackers that have it were scored on the same frames."""
        frames = self.matrix("frames")
        return frames.min(axis=1) == frames.max(axis=1)

    @cached_property
    def common(self) -> "Scores":
        """On the sequences that every tracker with any score has, on the same frames."""
        shared = self.matrix("frames").dropna(axis=1, how="all").notna().all(axis=1) & self.alike
        return self if shared.all() else self.only(shared.index[shared])

    def only(self, sequences: pd.Index) -> "Scores":
        return replace(self, rows=self.rows[pd.MultiIndex.from_frame(self.rows[SEQUENCE]).isin(sequences)])

    def coverage(self, tracker: str) -> dict[str, int]:
        own = self.of(tracker)
        partial, failed = int(own["partial"].sum()), self.failed.get(tracker, 0)
        complete = len(own) + self.unscorable >= self.listed and not partial and not failed
        return {
            "sequences": len(own),
            "listed": self.listed,
            "failed": failed,
            "partial": partial,
            "complete": complete,
        }

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each tracker and metric, with the mean's 95% interval."""
        names = [metric.name for metric in self.protocol.metrics]
        cases = [(self.of(tracker), name) for tracker in self.trackers for name in names]
        samples = [sequences[name].to_numpy(float) for sequences, name in cases]
        spans = iter(intervals(samples, [sequences["weight"].to_numpy(float) for sequences, _ in cases]))
        rows = []
        for tracker in self.trackers:
            objects = self.objects[self.objects["tracker"] == tracker]
            facts = self.coverage(tracker) | {"oracle": tracker in self.oracles, "protocol": self.protocol.label}
            for metric in self.protocol.metrics:
                low, high = next(spans)
                numbers = statistics(objects, metric.name) | {"low": low, "high": high}
                if not np.isnan(overall := self.overall(tracker, metric, self.of(tracker).index)):
                    numbers |= {"mean": overall, "low": np.nan, "high": np.nan}
                head = {"tracker": tracker, "dataset": self.dataset, "metric": metric.name}
                rows.append(head | numbers | facts | {"offline": tracker in self.offline})
        return pd.DataFrame(rows)

    def grouped(self, groups: pd.Series, name: str) -> pd.DataFrame:
        """Statistics for each tracker, metric and group. `groups` has the index of `objects`, and may repeat it."""
        table = self.objects.loc[groups.index].assign(**{name: groups.array})
        table["number"] = table.groupby(SEQUENCE, sort=False).ngroup().array
        rows = []
        for (group, tracker), part in table.groupby([name, "tracker"], sort=False, observed=True):
            sequences = part["number"].nunique()
            for metric in self.protocol.metrics:
                numbers = statistics(part, metric.name)
                if self.protocol.scores_overall:
                    overall = self.overall(tracker, metric, pd.MultiIndex.from_frame(part[SEQUENCE]))
                    numbers["mean"] = numbers["mean"] if np.isnan(overall) else overall
                rows.append((tracker, group, metric.name, sequences, *numbers.values()))
        return pd.DataFrame(rows, columns=["tracker", name, "metric", "sequences", *STATISTICS])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every pair of trackers by the first metric, each on the sequences that both have."""
        weights = self.matrix("weight").max(axis=1)
        values = self.matrix(self.metric.name)[self.alike]
        return compare_pairs(
            -values if self.metric.lower_is_better else values,
            weights if weights.nunique() > 1 else None,
            shown=self.shown,
        )


def statistics(objects: pd.DataFrame, metric: str) -> dict[str, float]:
    values = objects[metric].to_numpy(float)
    if not len(values):
        return dict.fromkeys(STATISTICS, np.nan)
    mean = np.average(values, weights=objects["weight"].to_numpy(float))
    return dict(zip(STATISTICS, (values.min(), values.max(), mean, np.median(values)), strict=True))
