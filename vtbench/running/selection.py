"""Which sequences a command works on, checked before any model is loaded."""

import re

import numpy as np

from vtbench.data.sequence import PromptKind, Sequence
from vtbench.plugins.dataset import Dataset
from vtbench.support.console import say
from vtbench.support.errors import InputError

_NAMED = 10
"""How many sequences a message names."""


def trackable(dataset: Dataset, patterns: list[str], *, allow_partial: bool) -> list[Sequence]:
    """The selected sequences that have frames on disk."""
    sequences = [dataset.read(entry) for entry in dataset.select(patterns)]
    present = [sequence for sequence in sequences if sequence.frames.on_disk().any()]
    if not present:
        raise InputError(f"{dataset.root}: the labels are here, but no frames. {dataset.how_to_get()}")
    if len(present) < len(sequences):
        absent = [sequence.name for sequence in sequences if not sequence.frames.on_disk().any()]
        named = ", ".join(absent if len(absent) <= _NAMED else [*absent[:_NAMED], "..."])
        say(f"{len(absent)} of {len(sequences)} sequences have no frames on disk, and are left out: {named}")
    return [_whole(sequence, dataset, allow_partial=allow_partial) for sequence in present]


def default_prompt(dataset: Dataset, sequences: list[Sequence], *, jitter: bool = False) -> PromptKind:
    """The dataset's own kind of prompt; else masks if every sequence has them and no box is to be jittered."""
    masked = all(sequence.has_prompt_masks for sequence in sequences) and not jitter
    return dataset.prompt or ("mask" if masked else "box")


def lacking_frames(sequence: Sequence) -> str | None:
    """What is wrong, if frames that must be tracked are not on disk."""
    span = sequence.span
    missing = np.flatnonzero(~sequence.frames.on_disk()[span.start : span.stop]) + span.start
    if not len(missing):
        return None
    return f"{len(missing)} of its {len(span)} frames are missing, the first being {sequence.frames.names[missing[0]]}"


def _whole(sequence: Sequence, dataset: Dataset, *, allow_partial: bool) -> Sequence:
    lacking = lacking_frames(sequence)
    if lacking is None:
        return sequence
    if not allow_partial:
        raise InputError(f"{dataset.root}: {sequence.name}: {lacking}. Give --allow-partial to run on the rest")
    partial = sequence.without_missing()
    if not partial.targets:
        raise InputError(f"{dataset.root}: {sequence.name}: none of the frames on disk has a box or mask to start from")
    return partial


def longest_first(sequences: list[Sequence]) -> list[Sequence]:
    return sorted(sequences, key=lambda sequence: (-_work(sequence), sequence.key))


def _work(sequence: Sequence) -> int:
    return len(sequence.span) * (1 + len(sequence.targets))


def shard_of(sequences: list[Sequence], shard: str) -> list[Sequence]:
    """Shard `i/n`. Every shard deals out the same sequences in the same way: each to the least loaded so far."""
    match = re.fullmatch(r"(\d{1,6})/(\d{1,6})", shard)
    if not match or not 1 <= int(match[1]) <= int(match[2]):
        raise InputError(f"--shard {shard}: write i/n, with i from 1 to n, as in 3/8")
    loads, mine = np.zeros(int(match[2])), []
    for sequence in longest_first(sequences):
        lightest = int(loads.argmin())
        loads[lightest] += _work(sequence)
        if lightest + 1 == int(match[1]):
            mine.append(sequence)
    return mine
