"""Whether two trackers differ. The sequence is the unit, since the frames of one are not independent."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import pandas as pd

LEVEL = 0.05
MIN_SEQUENCES = 6
"""With fewer, not even winning every sequence is significant: the chance of that is 2 in 2^5."""
_RESAMPLES = 20_000
PAIR_COLUMNS = [
    *("first", "second", "sequences", "difference", "low", "high", "mean_p"),
    *("wins", "ties", "losses", "consistent_p", "verdict"),
]


def interval(values: np.ndarray, resamples: int = _RESAMPLES, weights: np.ndarray | None = None) -> tuple[float, float]:
    """A seeded 95% bootstrap interval of the mean, or NaN for too few values.

    Plain percentiles are too narrow on few sequences, so they are widened as by Hesterberg (2015): to the level at
    which a normal interval would match Student's.
    """
    from scipy import special

    count = len(values)
    if count < MIN_SEQUENCES:
        return np.nan, np.nan
    tail = special.ndtr(np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, LEVEL / 2))
    draws = np.random.default_rng(0).integers(count, size=(resamples, count))
    means = np.average(values[draws], axis=1, weights=None if weights is None else weights[draws])
    low, high = np.quantile(means, [tail, 1 - tail])
    return float(low), float(high)


def sign_flip_p(differences: np.ndarray) -> float:
    """The two-sided p-value of the mean under random signs: exact for few values, else from seeded draws."""
    count = len(differences)
    if exact := 2**count <= _RESAMPLES:
        flips = np.arange(2**count)[:, None] >> np.arange(count) & 1
    else:
        flips = np.random.default_rng(0).integers(2, size=(_RESAMPLES, count), dtype=np.int8)
    extreme = np.count_nonzero(np.abs((1 - 2 * flips) @ differences) >= abs(differences.sum()) - 1e-12)
    return extreme / len(flips) if exact else (extreme + 1) / (len(flips) + 1)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Holm's step-down correction. NaN is a test that was not made."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = np.full(len(p_values), np.nan)
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted


@dataclass
class Pair:
    """`first` against `second`, on the sequences that both have. Differences are positive where `first` is better."""

    first: str
    second: str
    differences: np.ndarray
    weights: np.ndarray | None
    mean_p: float = np.nan
    consistent_p: float = np.nan
    ranks_favour_first: bool = True

    def test(self) -> None:
        from scipy import stats

        if len(self.differences) < MIN_SEQUENCES:
            return
        self.mean_p = sign_flip_p(
            self.differences * (1 if self.weights is None else self.weights / self.weights.mean())
        )
        unequal = self.differences[self.differences != 0]
        self.consistent_p = float(stats.wilcoxon(unequal).pvalue) if len(unequal) else 1.0
        self.ranks_favour_first = bool(np.sign(unequal) @ stats.rankdata(np.abs(unequal)) >= 0)

    @property
    def difference(self) -> float:
        return float(np.average(self.differences, weights=self.weights))

    @property
    def record(self) -> tuple[int, int, int]:
        wins, ties, losses = (int(np.count_nonzero(np.sign(self.differences) == sign)) for sign in (1, 0, -1))
        return wins, ties, losses

    @property
    def verdict(self) -> str:
        first, second, count = self.first, self.second, len(self.differences)
        facts = "{:+.3f} on average; won {}, tied {}, lost {}".format(self.difference, *self.record)
        if count < MIN_SEQUENCES:
            return f"Too few sequences to tell {first} from {second}: {count}, of the {MIN_SEQUENCES} needed ({facts})."
        higher, consistent = self.mean_p < LEVEL, self.consistent_p < LEVEL
        if consistent and not self.ranks_favour_first:
            return f"{second} is consistently better than {first}, which nonetheless has the better mean ({facts})."
        if higher:
            how = "and consistently" if consistent else "but not consistently"
            return f"{first} is better than {second} on average, {how} ({facts})."
        if consistent:
            return f"{first} is consistently better than {second}, but the gap in means could be chance ({facts})."
        return f"The data cannot separate {first} from {second} ({facts})."


def compare_pairs(scores: pd.DataFrame, weights: pd.Series | None = None) -> pd.DataFrame:
    """Every pair of columns of `scores`, which has a row for each sequence, and in which higher is better.

    The p-values carry Holm's correction over the pairs; the intervals are uncorrected. `weights` pools sequences.
    """
    pairs = []
    for first, second in combinations(scores.columns, 2):
        # Rounded, so that scores which differ only by floating-point error tie.
        differences = (scores[first] - scores[second]).dropna().round(12)
        if len(differences):
            by_row = None if weights is None else weights[differences.index].to_numpy(float)
            pair = Pair(first, second, differences.to_numpy(), by_row)
            pairs.append(pair if pair.difference >= 0 else Pair(second, first, -pair.differences, by_row))
            pairs[-1].test()
    mean_ps, consistent_ps = (holm(np.array([getattr(p, name) for p in pairs])) for name in ("mean_p", "consistent_p"))
    rows = []
    for pair, mean_p, consistent_p in zip(pairs, mean_ps, consistent_ps, strict=True):
        pair.mean_p, pair.consistent_p = mean_p, consistent_p
        head = pair.first, pair.second, len(pair.differences), pair.difference
        span = interval(pair.differences, weights=pair.weights)
        rows.append((*head, *span, pair.mean_p, *pair.record, pair.consistent_p, pair.verdict))
    return pd.DataFrame(rows, columns=PAIR_COLUMNS)
