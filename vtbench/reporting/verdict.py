"""What the scores on one dataset come to, in a few sentences however many trackers there are."""

from dataclasses import dataclass
from itertools import accumulate

import pandas as pd

from vtbench.scoring.scores import Scores
from vtbench.scoring.statistics import LEVEL, sequences_needed

_NAMES_LENGTH = 50
"""In characters. A list of trackers that would be much longer counts the others."""


@dataclass(frozen=True)
class Duel:
    """The paired test of one tracker against the reference."""

    tracker: str
    is_behind: bool
    """Whether its mean is the worse one."""
    p: float
    """Of the difference in means, corrected. NaN if no test was made."""
    consistent_p: float
    too_few_sequences: bool

    @property
    def is_significant(self) -> bool:
        return self.p < LEVEL


def ranked(scores: Scores) -> pd.Series:
    """The first metric by tracker, from the best to the worst. Trackers without a score are left out."""
    summary = scores.summary[scores.summary["metric"] == scores.metric.name]
    means = summary.set_index("tracker")["mean"].dropna().astype(float)
    # Rounded, so that floating-point error breaks no tie.
    return means.round(12).sort_values(ascending=scores.metric.lower_is_better, kind="stable")


def by_interest(scores: Scores) -> list[str]:
    """All trackers, for where only the first few have room: the one that is tested against the others, then by rank."""
    chosen = [scores.against] if scores.against in scores.trackers else []
    return list(dict.fromkeys([*chosen, *ranked(scores).index, *scores.trackers]))


def reference(scores: Scores) -> str | None:
    """The tracker that the others are measured against: the user's choice, else the best that is no oracle."""
    if scores.against:
        return scores.against
    return next((tracker for tracker in ranked(scores).index if tracker not in scores.oracles), None)


def duels(scores: Scores) -> list[Duel]:
    """Each other tracker against the reference.

    There are none if the first metric is computed over the whole dataset, since the tests are of means over sequences.
    """
    if scores.is_overall(scores.metric):
        return []
    own = reference(scores)
    found = [
        Duel(
            tracker=pair.second if pair.first == own else pair.first,
            is_behind=pair.first == own,
            p=pair.mean_p,
            consistent_p=pair.consistent_p,
            too_few_sequences=pair.too_few_sequences,
        )
        for pair in scores.pairs.itertuples()
        if own in (pair.first, pair.second)
    ]
    return sorted(found, key=lambda duel: scores.trackers.index(duel.tracker))


def verdict(scores: Scores, dataset: str) -> list[str]:
    """Who leads, and from whom the tests can tell the reference. `scores` are on the sequences that all have."""
    means = ranked(scores).drop(list(scores.oracles), errors="ignore")
    if means.empty:
        only_oracles = len(ranked(scores)) > 0
        reason = "only oracles have a score" if only_oracles else "no sequence has a score for every tracker"
        return [f"No ranking on {dataset}: {reason}."]
    metric, top = scores.metric, means.iloc[0]
    leaders = listed(scores, list(means.index[means == top]))
    count = len(scores.of(means.index[0]))
    where = f"over {count} of the {scores.listed} sequences of {dataset}"
    is_overall = scores.is_overall(metric)
    if len(means) == 1:
        lead = f"{leaders} has {'an overall' if is_overall else 'a mean'} {metric.title} of {top:.3f} {where}."
    else:
        best = "lowest" if metric.lower_is_better else "highest"
        kind = "overall" if is_overall else "mean"
        lead = f"The {best} {kind} {metric.title} is {top:.3f}, by {leaders}, {where}."
    return [lead, *_tested(scores, count)]


def _tested(scores: Scores, sequences: int) -> list[str]:
    found, own = duels(scores), reference(scores)
    if not found or own is None:
        return []
    if all(duel.too_few_sequences for duel in found):
        pairs = len(scores.pairs)
        among = f" among {pairs} pairs" if pairs > 1 else ""
        return [f"No difference can be significant on {sequences}; that takes {sequences_needed(pairs)}{among}."]
    outcomes = {
        "is significantly better than {}": [duel for duel in found if duel.is_significant and duel.is_behind],
        "is significantly worse than {}": [duel for duel in found if duel.is_significant and not duel.is_behind],
        "cannot be told from {} by its mean": [duel for duel in found if not duel.is_significant],
    }
    clauses = [
        words.format(listed(scores, [duel.tracker for duel in some])) for words, some in outcomes.items() if some
    ]
    sentences = [f"{scores.shown(own)} {'; it '.join(clauses)}."]
    if steady := [duel.tracker for duel in found if not duel.is_significant and duel.consistent_p < LEVEL]:
        sentences.append(f"Sequence by sequence, it does differ consistently from {listed(scores, steady)}.")
    return sentences


def listed(scores: Scores, trackers: list[str]) -> str:
    names = [scores.shown(tracker) for tracker in trackers]
    ends = accumulate(map(len, names))
    named = max(sum(end <= _NAMES_LENGTH for end in ends), 1)
    if len(names) > named + 1:
        names[named:] = [f"{len(names) - named} others"]
    *first, last = names
    return f"{', '.join(first)} and {last}" if first else last
