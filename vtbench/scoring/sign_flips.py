"""The paired sign-flip test: the chance of a sum as far from zero if each difference had a random sign.

Random signs make a random subset of the differences' sizes negative. The sum is as extreme as the observed one if that
subset, or the rest, adds up to at most the *minority*: the smaller of the observed gains and the observed losses. So
the two-sided p-value is twice the chance that a random subset stays within the minority.
"""

from collections.abc import Sequence

import numpy as np

from vtbench.scoring.resampling import RESAMPLES, batches, block_sizes

_MAX_ENUMERATED = 14
"""Up to this many values, listing all subsets takes fewer steps than resampling."""
_ENOUGH_HITS = 100
"""With fewer extreme resamples, their share is uncertain by over a tenth, and the tail is computed instead."""
_TAIL_DRAWS = 4000
"""They give a standard error of 2 to 5% of the p-value, however small that is."""
_STANDARD_ERRORS = 3
"""These are added to a tail's estimate, so that the luck of the draws does not make a difference significant."""
_NEGLIGIBLE = 1e-10
"""Below this an upper bound will do. The 32,640 pairs of 256 trackers need p-values down to 1.5e-6."""
_ROUNDING = 1e-12
"""Sums that differ by less than this share of the sum of all sizes are equal."""


def sign_flip_ps(samples: Sequence[np.ndarray]) -> np.ndarray:
    """The two-sided p-value of each sample of differences. It is seeded, and has no floor but the test's own."""
    p_values = np.empty(len(samples))
    for batch in batches(samples):
        differences = np.stack([samples[position] for position in batch])
        few = np.count_nonzero(differences, axis=1) <= _MAX_ENUMERATED
        hits = np.zeros(len(batch), int)
        if not few.all():
            hits[~few] = _extreme_resamples(differences[~few])
        for position, count in zip(batch, hits, strict=True):
            resolved = count >= _ENOUGH_HITS
            p_values[position] = (count + 1) / (RESAMPLES + 1) if resolved else _subset_p(samples[position])
    return p_values


def _extreme_resamples(differences: np.ndarray) -> np.ndarray:
    """For each row, how many draws of signs give a sum at least as far from zero as its own."""
    count, random = differences.shape[1], np.random.default_rng(0)
    observed = np.abs(differences.sum(axis=1)) - _ROUNDING * np.abs(differences).sum(axis=1)
    hits = np.zeros(len(differences), int)
    for size in block_sizes(RESAMPLES, count):
        signs = 1.0 - 2 * random.integers(2, size=(size, count), dtype=np.int8)
        hits += np.count_nonzero(np.abs(signs @ differences.T) >= observed, axis=0)
    return hits


def _subset_p(differences: np.ndarray) -> float:
    """Exact where few sizes fit into the minority, and else estimated from above."""
    sizes = np.abs(differences[differences != 0])
    gains, losses = differences[differences > 0].sum(), -differences[differences < 0].sum()
    minority = min(gains, losses) + _ROUNDING * sizes.sum()
    fitting = sizes[sizes <= minority]
    chance_without_the_larger = 0.5 ** (len(sizes) - len(fitting))
    within = _enumerated if len(fitting) <= _MAX_ENUMERATED else _importance_sampled
    return min(2 * chance_without_the_larger * within(fitting, minority), 1.0)


def _enumerated(sizes: np.ndarray, limit: float) -> float:
    """The share of the subsets of `sizes` that add up to at most `limit`."""
    sums = np.zeros(1)
    for size in sizes:
        sums = np.concatenate([sums, sums + size])
    return float(np.mean(sums <= limit))


def _importance_sampled(sizes: np.ndarray, limit: float) -> float:
    """That share, by exponential tilting.

    Subsets are drawn with large members made rare, so that their sums centre on the limit. Each then counts by how
    much likelier it is under fair draws.
    """
    from scipy import special

    shares = sizes / limit  # The limit is 1 from here on.
    tilt = _centring_tilt(shares)
    # Chernoff's bound on the result, which is also the weight of a subset that lies exactly on the limit.
    bound = float(np.exp(tilt + np.sum(np.log1p(np.exp(-tilt * shares)) - np.log(2))))
    if bound < _NEGLIGIBLE:
        return bound
    chances, random = special.expit(-tilt * shares), np.random.default_rng(0)
    blocks = block_sizes(_TAIL_DRAWS, len(shares))
    sums = np.concatenate([(random.random((size, len(shares))) < chances) @ shares for size in blocks])
    weights = np.zeros(_TAIL_DRAWS)
    weights[sums <= 1] = np.exp(tilt * (sums[sums <= 1] - 1))
    standard_error = weights.std() / np.sqrt(_TAIL_DRAWS)
    return bound * min(float(weights.mean() + _STANDARD_ERRORS * standard_error), 1.0)


def _centring_tilt(shares: np.ndarray) -> float:
    """The tilt at which a subset's expected sum is 1, or none if that of a fair subset is no more."""
    from scipy import optimize, special

    def excess(tilt: float) -> float:
        return float(shares @ special.expit(-tilt * shares)) - 1

    if excess(0) <= 0:
        return 0.0
    # No member adds as much as 1 / tilt to the expected sum, so at a tilt of their number it is under 1.
    return float(optimize.brentq(excess, 0, len(shares), rtol=1e-3))
