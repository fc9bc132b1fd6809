"""Seeded bootstrap intervals of weighted means."""

from collections.abc import Sequence

import numpy as np

from vtbench.scoring.resampling import batches, block_sizes


def bootstrap_intervals(
    samples: Sequence[np.ndarray], weights: Sequence[np.ndarray], level: float, resamples: int
) -> np.ndarray:
    """The low and the high end for each sample's mean, in shape (samples, 2). A sample needs two values or more.

    Plain percentiles are too narrow on few sequences, so they are widened as by Hesterberg (2015): to the level at
    which a normal interval would match Student's. A sample's draws depend on its length alone.
    """
    from scipy import special

    ends = np.empty((len(samples), 2))
    for batch in batches(samples):
        values = np.stack([samples[position] for position in batch])
        batch_weights = np.stack([weights[position] for position in batch])
        count = values.shape[1]
        tail = special.ndtr(np.sqrt(count / (count - 1)) * special.stdtrit(count - 1, level / 2))
        means = _resampled_means(values, batch_weights, resamples)
        means.sort(axis=1)  # Sorting first is faster than the selection that `quantile` makes on unsorted rows.
        ends[batch] = np.quantile(means, [tail, 1 - tail], axis=1, overwrite_input=True).T
    return ends


def _resampled_means(values: np.ndarray, weights: np.ndarray, resamples: int) -> np.ndarray:
    """From values and weights of shape (samples, sequences) to means of shape (samples, resamples)."""
    count, random = values.shape[1], np.random.default_rng(0)
    weighted = values * weights
    means = []
    for size in block_sizes(resamples, count):
        draws = random.integers(count, size=(size, count))
        # With the times that each resample drew each sequence, the sums of all samples are one matrix product.
        cells = draws + count * np.arange(size)[:, None]
        times_drawn = np.bincount(cells.ravel(), minlength=size * count).reshape(size, count).astype(float)
        means.append((weighted @ times_drawn.T) / (weights @ times_drawn.T))
    return np.concatenate(means, axis=1)
