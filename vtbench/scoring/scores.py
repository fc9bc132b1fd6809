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
    names: dict[str, str] = field(default_factory=dict)
    """The short names that a report gives the trackers, by label."""
    against: str | None = None
    """The tracker that alone is tested against each other one. None tests every pair."""

    @property
    def metric(self) -> Metric:
        return self.protocol.metrics[0]

    def shown(self, tracker: str) -> str:
        """A tracker's name for people, which says if it has seen the truth or later frames."""
        return marked(self.names.get(tracker, tracker), oracle=tracker in self.oracles, offline=tracker in self.offline)

    def is_overall(self, metric: Metric) -> bool:
        """Whether the protocol computes this metric over the whole dataset, and not as a mean over objects."""
        return any(not np.isnan(self._overalls[tracker, metric.name]) for tracker in self.trackers)

    @cached_property
    def _overalls(self) -> dict[tuple[str, str], float]:
        """By tracker and metric, on all of the tracker's sequences."""
        return {
            (tracker, metric.name): self.overall(tracker, metric, self.of(tracker).index)
            for tracker in self.trackers
            for metric in self.protocol.metrics
        }

    @cached_property
    def objects(self) -> pd.DataFrame:
        """The rows, each with its `weight` in the protocol's means."""
        rows = self.rows.reset_index(drop=True)
        return rows.assign(weight=self._weights(rows, self.metric))

    def _weights(self, objects: pd.DataFrame, metric: Metric) -> pd.Series:
        """What each object counts in a mean of the metric: nothing, if it has no such score."""
        weights = objects[metric.name].notna().astype(int)
        if self.protocol.weighted_by_frames:
            weights *= objects["frames"]
        if self.protocol.weighted_by_sequence:
            totals = weights.groupby([objects[name] for name in ("tracker", *SEQUENCE)]).transform("sum")
            return weights / totals.clip(lower=1)
        return weights

    @cached_property
    def _sequence_weights(self) -> pd.DataFrame:
        """Indexed as `sequences`, with a column for each metric."""
        weights = {metric.name: self._weights(self.objects, metric) for metric in self.protocol.metrics}
        return self.objects.assign(**weights).groupby(["tracker", *SEQUENCE], sort=False)[list(weights)].sum()

    @cached_property
    def sequences(self) -> pd.DataFrame:
        """Indexed by tracker, subset and sequence. Means that use `weight` equal the protocol's means."""
        weighted = {m.name: self.objects[m.name] * self._weights(self.objects, m) for m in self.protocol.metrics}
        by_sequence = self.objects.assign(**weighted).groupby(["tracker", *SEQUENCE], sort=False)
        sums = by_sequence[[*weighted, "weight", "frames", "partial"]].sum()
        means = {name: sums[name] / self._sequence_weights[name] for name in weighted}
        # The shares of a sequence's objects add up to 1 only but for rounding.
        return sums.assign(**means, weight=sums["weight"].round(9), partial=sums["partial"] > 0)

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
        cases = [self._sample(tracker, metric) for tracker in self.trackers for metric in self.protocol.metrics]
        spans = iter(intervals([values for values, _ in cases], [weights for _, weights in cases]))
        rows = []
        for tracker in self.trackers:
            objects = self.objects[self.objects["tracker"] == tracker]
            facts = self.coverage(tracker) | {"oracle": tracker in self.oracles, "protocol": self.protocol.label}
            for metric in self.protocol.metrics:
                low, high = next(spans)
                numbers = self._statistics(objects, metric) | {"low": low, "high": high}
                if not np.isnan(overall := self._overalls[tracker, metric.name]):
                    numbers["mean"] = overall
                head = {"tracker": tracker, "dataset": self.dataset, "metric": metric.name}
                rows.append(head | numbers | facts | {"offline": tracker in self.offline})
        return pd.DataFrame(rows)

    def _sample(self, tracker: str, metric: Metric) -> tuple[np.ndarray, np.ndarray]:
        """The scores of the sequences that have one, and their weights."""
        if not np.isnan(self._overalls[tracker, metric.name]):  # It is no mean, and so has no interval.
            return np.zeros(0), np.zeros(0)
        is_own = self.sequences.index.get_level_values("tracker") == tracker
        values = self.sequences[metric.name].to_numpy(float)[is_own]
        weights = self._sequence_weights[metric.name].to_numpy(float)[is_own]
        return values[weights > 0], weights[weights > 0]

    def _statistics(self, objects: pd.DataFrame, metric: Metric) -> dict[str, float]:
        values = objects[metric.name].to_numpy(float)
        weights = (self._weights(objects, metric) if metric.optional else objects["weight"]).to_numpy(float)
        values, weights = values[weights > 0], weights[weights > 0]
        if not len(values):
            return dict.fromkeys(STATISTICS, np.nan)
        mean = np.average(values, weights=weights)
        return dict(zip(STATISTICS, (values.min(), values.max(), mean, np.median(values)), strict=True))

    def grouped(self, groups: pd.Series, name: str) -> pd.DataFrame:
        """Statistics for each tracker, metric and group. `groups` has the index of `objects`, and may repeat it."""
        table = self.objects.loc[groups.index].assign(**{name: groups.array})
        table["number"] = table.groupby(SEQUENCE, sort=False).ngroup().array
        rows = []
        for (group, tracker), part in table.groupby([name, "tracker"], sort=False, observed=True):
            sequences = part["number"].nunique()
            for metric in self.protocol.metrics:
                numbers = self._statistics(part, metric)
                if self.protocol.scores_overall:
                    overall = self.overall(tracker, metric, pd.MultiIndex.from_frame(part[SEQUENCE]))
                    numbers["mean"] = numbers["mean"] if np.isnan(overall) else overall
                rows.append((tracker, group, metric.name, sequences, *numbers.values()))
        return pd.DataFrame(rows, columns=["tracker", name, "metric", "sequences", *STATISTICS])

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """The pairs of trackers by the first metric, each on the sequences that both have."""
        weights = self.matrix("weight").max(axis=1)
        values = self.matrix(self.metric.name)[self.alike]
        return compare_pairs(
            -values if self.metric.lower_is_better else values,
            weights if weights.nunique() > 1 else None,
            shown=self.shown,
            against=self.against,
        )
