"""Attention on the CPU as oneDNN products, on tiles of scores that stay in the cache.

A softmax takes each row's maximum first, so that nothing overflows. That costs more than the exponentials, and trained
networks seldom need it. So the powers are taken as they are, and only if a row's sum shows that they have left
float32's range is the work done again with the maximum.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from vtbench_adapters import onednn

ROWS, KEYS = 1024, 1024
"""Of a tile. They do not depend on the number of threads, so that the order of the sums does not either."""
_TO_BASE_2 = math.log2(math.e)
"""Scores are multiplied by this, since powers of 2 are the quickest."""
_SAFE_SUMS = 2.0**-90, 2.0**110
"""Within these, powers that underflow are below the rounding error, and values of up to 100,000 do not overflow."""


class KeyBlock(NamedTuple):
    """Up to `KEYS` of one head's keys."""

    keys: Tensor
    """(keys, channels)"""
    values: Tensor
    """(keys, any number of channels)"""
    bias: Tensor | None = None
    """(keys,): added to their scores."""


def attend(queries: Tensor, keys: Tensor, values: Tensor, bias: Tensor | None) -> Tensor:
    """As `kernels.attend`, for tensors that oneDNN takes."""
    batch, heads, count, _ = queries.shape
    result = values.new_empty(batch, count, heads, values.shape[3]).transpose(1, 2)

    def blocks(item: int, head: int) -> Iterator[KeyBlock]:
        for first in range(0, keys.shape[2], KEYS):
            part = slice(first, first + KEYS)
            yield KeyBlock(keys[item, head, part], values[item, head, part], None if bias is None else bias[item, part])

    for item in range(batch):
        for head in range(heads):
            result[item, head] = average(queries[item, head], partial(blocks, item, head))
    return result


def average(queries: Tensor, blocks: Callable[[], Iterable[KeyBlock]]) -> Tensor:
    """One head's attention, from (queries, channels) to the values' averages in float32.

    `blocks` may make each block only when it is read, which keeps it in the cache. It may be called again.
    """
    tiles = (queries * (_TO_BASE_2 / math.sqrt(queries.shape[1]))).contiguous().split(ROWS)
    sums, totals = _weighted_sums(tiles, blocks(), None)
    lowest, highest = _SAFE_SUMS
    if not lowest < totals.min() <= totals.max() < highest:
        maxima = [torch.cat([scores.amax(1, keepdim=True) for scores in _scores(tiles, block)]) for block in blocks()]
        sums, totals = _weighted_sums(tiles, blocks(), torch.stack(maxima).amax(0))
    return sums.div_(totals)


def _scores(tiles: Sequence[Tensor], block: KeyBlock) -> Iterator[Tensor]:
    keys = onednn.pack(block.keys)
    bias = None if block.bias is None else (block.bias * _TO_BASE_2).to(block.keys.dtype)
    return (onednn.linear(tile, keys, bias) for tile in tiles)


def _weighted_sums(tiles: Sequence[Tensor], blocks: Iterable[KeyBlock], maxima: Tensor | None) -> tuple[Tensor, Tensor]:
    """For each query, the sum of the weighted values and the sum of the weights."""
    sums: dict[int, Tensor] = {}
    totals: dict[int, Tensor] = {}
    for block in blocks:
        values = onednn.pack(block.values.T)
        for tile, scores in enumerate(_scores(tiles, block)):
            if maxima is not None:
                scores.sub_(maxima[tile * ROWS : (tile + 1) * ROWS])
            weights = scores.exp2_()
            total, weighted = weights.sum(1, keepdim=True).float(), onednn.linear(weights, values, None).float()
            totals[tile] = totals[tile].add_(total) if tile in totals else total
            sums[tile] = sums[tile].add_(weighted) if tile in sums else weighted
    return torch.cat(list(sums.values())), torch.cat(list(totals.values()))
