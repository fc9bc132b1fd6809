"""Whether two trackers differ. The sequence is the unit, since the frames of one are not independent."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from vtbench.scoring.bootstrap import bootstrap_intervals
from vtbench.scoring.resampling import RESAMPLES
from vtbench.scoring.sign_flips import sign_flip_ps
from vtbench.scoring.signed_ranks import signed_rank_p, signed_ranks

LEVEL = 0.05
"""The significance level of the verdicts, and one minus the coverage of the intervals."""
MIN_SEQUENCES = 6
"""With fewer, not even winning every sequence is significant: the chance of that is 2 in 2^5."""
_TIE_DECIMALS = 12
"""Scores that differ only by floating-point error tie."""
PAIR_COLUMNS = [
    *("first", "second", "sequences", "difference", "low", "high", "mean_p"),
    *("wins", "ties", "losses", "consistent_p", "verdict", "too_few_sequences"),
]


def intervals(samples: Sequence[np.ndarray], weights: Sequence[np.ndarray], resamples: int = RESAMPLES) -> np.ndarray:
    """A seeded 95% bootstrap interval of each sample's mean, or NaN for too few values. The shape is (samples, 2)."""
    ends = np.full((len(samples), 2), np.nan)
    enough = [position for position, sample in enumerate(samples) if len(sample) >= MIN_SEQUENCES]
    ends[enough] = bootstrap_intervals([samples[i] for i in enough], [weights[i] for i in enough], LEVEL, resamples)
    return ends


def interval(values: np.ndarray, resamples: int = RESAMPLES, weights: np.ndarray | None = None) -> tuple[float, float]:
    """`intervals` for one sample."""
    low, high = intervals([values], [np.ones(len(values)) if weights is None else weights], resamples)[0]
    return float(low), float(high)


def sign_flip_p(differences: np.ndarray) -> float:
    """The two-sided p-value of one sample's mean under random signs."""
    return float(sign_flip_ps([differences])[0])


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. NaN is a test that was not made."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


def smallest_p(sequences: int) -> float:
    """The p-value, in either test, of winning every sequence."""
    return 2 * 0.5**sequences


def sequences_needed(pairs: int) -> int:
    """The fewest sequences on which a result can be significant after Holm's correction over `pairs`."""
    sequences = MIN_SEQUENCES
    while pairs * smallest_p(sequences) >= LEVEL:
        sequences += 1
    return sequences


@dataclass
class Pair:
    """`first` against `second`, on the sequences that both have. Differences are positive where `first` is better."""

    first: str
    second: str
    differences: np.ndarray
    weights: np.ndarray
    mean_p: float = np.nan
    consistent_p: float = np.nan
    ranks_favour_first: bool = True
    too_few_sequences: bool = True
    """Whether no scores at all could be significant on this many sequences, among this many pairs."""

    @cached_property
    def difference(self) -> float:
        return float((self.differences * self.weights).sum() / self.weights.sum())

    @cached_property
    def record(self) -> tuple[int, int, int]:
        wins, losses = int(np.count_nonzero(self.differences > 0)), int(np.count_nonzero(self.differences < 0))
        return wins, len(self.differences) - wins - losses, losses

    def verdict(self, pairs: int, shown: Callable[[str], str]) -> str:
        """In a sentence. `pairs` counts this pair and those that it is compared along with."""
        first, second = shown(self.first), shown(self.second)
        wins, ties, losses = self.record
        facts = f"{self.difference:+.3f} on average; won {wins}, tied {ties}, lost {losses}"
        if self.too_few_sequences:
            among = f" among {pairs} pairs" if pairs > 1 else ""
            return (
                f"Too few sequences to tell {first} from {second}: no result can be significant on "
                f"{len(self.differences)}, of the {sequences_needed(pairs)} needed{among} ({facts})."
            )
        higher, consistent = self.mean_p < LEVEL, self.consistent_p < LEVEL
        if consistent and not self.ranks_favour_first:
            return f"{second} is consistently better than {first}, which nonetheless has the better mean ({facts})."
        if higher:
            how = "and consistently" if consistent else "but not consistently"
            return f"{first} is better than {second} on average, {how} ({facts})."
        if consistent:
            return f"{first} is consistently better than {second}, but the gap in means could be chance ({facts})."
        return f"The data cannot separate {first} from {second} ({facts})."


def compare_pairs(
    scores: pd.DataFrame,
    weights: pd.Series | None = None,
    *,
    shown: Callable[[str], str] = str,
    against: str | None = None,
) -> pd.DataFrame:
    """Every pair of columns of `scores`, which has a row for each sequence, and in which higher is better.

    The p-values carry Holm's correction over the pairs; the intervals are uncorrected. `weights` pools sequences.
    `shown` gives the name that a column has in the verdicts. With `against`, only the pairs of that column are tested.
    """
    pairs = _pairs(scores, weights, against)
    _test([pair for pair in pairs if len(pair.differences) >= MIN_SEQUENCES])
    spans = intervals([pair.differences for pair in pairs], [pair.weights for pair in pairs])
    rows = []
    for pair, span in zip(pairs, spans, strict=True):
        head = pair.first, pair.second, len(pair.differences), pair.difference
        tests = pair.mean_p, *pair.record, pair.consistent_p
        rows.append((*head, *span, *tests, pair.verdict(len(pairs), shown), pair.too_few_sequences))
    return pd.DataFrame(rows, columns=PAIR_COLUMNS)


def _pairs(scores: pd.DataFrame, weights: pd.Series | None, against: str | None) -> list[Pair]:
    """Those that share a sequence, each with the better mean first."""
    columns = {tracker: scores[tracker].to_numpy(float) for tracker in scores.columns}
    all_weights = np.ones(len(scores)) if weights is None else weights.reindex(scores.index).to_numpy(float)
    pairs = []
    for first, second in combinations(columns, 2):
        if against not in (None, first, second):
            continue
        differences = np.round(columns[first] - columns[second], _TIE_DECIMALS)
        shared = ~np.isnan(differences)
        if shared.any():
            pair = Pair(first, second, differences[shared], all_weights if shared.all() else all_weights[shared])
            pairs.append(pair if pair.difference >= 0 else Pair(second, first, -pair.differences, pair.weights))
    return pairs


def _test(pairs: list[Pair]) -> None:
    """Fill in the pairs' corrected p-values."""
    rank_ps = []
    for pair in pairs:
        ranks = signed_ranks(pair.differences)
        pair.ranks_favour_first = bool(ranks.sum() >= 0)
        rank_ps.append(signed_rank_p(ranks))
    consistent_ps = holm(np.array(rank_ps))
    mean_ps = holm(sign_flip_ps([pair.differences * pair.weights for pair in pairs]))
    best_possible_ps = holm(np.array([smallest_p(len(pair.differences)) for pair in pairs]))
    for pair, mean_p, consistent_p, best_p in zip(pairs, mean_ps, consistent_ps, best_possible_ps, strict=True):
        pair.mean_p, pair.consistent_p = mean_p, consistent_p
        pair.too_few_sequences = bool(best_p >= LEVEL)
