"""Cuts resampling into pieces, so that many samples share their random draws, and memory stays bounded."""

from collections.abc import Iterator, Sequence

import numpy as np

RESAMPLES = 20_000
_SAMPLES_A_BATCH = 256
"""Each sample of a batch holds a float for each resample, which makes 41 MB."""
_DRAWS_A_BLOCK = 2**19
"""Random numbers that are held at once: 4 MB, which stays in a processor's cache."""
_BYTES_A_WORD = 4
"""numpy cuts random bytes from words of this size. Blocks of whole words give the numbers that one call would."""


def batches(samples: Sequence[np.ndarray]) -> Iterator[list[int]]:
    """The positions of the samples, in groups whose members have the same length."""
    by_length: dict[int, list[int]] = {}
    for position, sample in enumerate(samples):
        by_length.setdefault(len(sample), []).append(position)
    for positions in by_length.values():
        for start in range(0, len(positions), _SAMPLES_A_BATCH):
            yield positions[start : start + _SAMPLES_A_BATCH]


def block_sizes(resamples: int, length: int) -> list[int]:
    """How many resamples of `length` values to draw at a time. The sizes add up to `resamples`."""
    size = _BYTES_A_WORD * max(_DRAWS_A_BLOCK // (_BYTES_A_WORD * length), 1)
    return [min(size, resamples - start) for start in range(0, resamples, size)]
