"""Wilcoxon's signed-rank test.

scipy's is exact only without tied ranks. With them it either takes a large part of a second, or turns to a normal
approximation by which winning each of 20 sequences does not hold up among many trackers.
"""

import math
from functools import lru_cache

import numpy as np

_MAX_EXACT = 50
"""Beyond this many unequal sequences the normal approximation serves, as in scipy."""
_MAX_EXACT_WITH_TIES = 30
"""The same with tied ranks. From 31 on, the approximation reaches the p-values that 256 trackers need."""


def signed_ranks(differences: np.ndarray) -> np.ndarray:
    """The ranks of the non-zero differences' sizes, with their signs. Doubled, so that tied ranks are whole numbers."""
    unequal = differences[differences != 0]
    sizes = np.abs(unequal)
    ordered = np.sort(sizes)
    first_rank = np.searchsorted(ordered, sizes, "left") + 1
    last_rank = np.searchsorted(ordered, sizes, "right")
    return np.sign(unequal).astype(int) * (first_rank + last_rank)


def signed_rank_p(ranks: np.ndarray) -> float:
    """The two-sided p-value of `signed_ranks`."""
    sizes = tuple(np.sort(np.abs(ranks)).tolist())
    tied = len(set(sizes)) < len(sizes)
    if len(sizes) > (_MAX_EXACT_WITH_TIES if tied else _MAX_EXACT):
        deviations = abs(ranks.sum()) / np.linalg.norm(ranks)
        return math.erfc(deviations / math.sqrt(2))
    minority = min(ranks[ranks > 0].sum(), -ranks[ranks < 0].sum())
    return min(2 * float(_distribution(sizes)[minority]), 1.0)


@lru_cache(maxsize=256)  # All pairs without tied ranks on the same number of sequences share one.
def _distribution(ranks: tuple[int, ...]) -> np.ndarray:
    """At each index, the chance that a random subset of the ranks adds up to at most that."""
    subsets = np.zeros(sum(ranks) + 1)
    subsets[0] = 1
    for rank in ranks:
        subsets[rank:] = subsets[rank:] + subsets[:-rank]
    return np.cumsum(subsets) / 2 ** len(ranks)
