"""The datasets of a run, read and checked before any tracker is loaded."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import Any

from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import Dataset, any_matches
from vtbench.plugins.options import Spec
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.registry import open_dataset, plugin
from vtbench.running.selection import default_prompt, longest_first, shard_of, trackable
from vtbench.running.starts import Prompting, Start, plan_starts
from vtbench.scoring.measures import check_truth
from vtbench.scoring.rules import applicable, measures_for
from vtbench.store.record import Source
from vtbench.support.errors import InputError

Root = str | os.PathLike[str] | None
"""A dataset's folder. None is its default place."""


@dataclass
class Input:
    """A dataset with the sequences that a run has selected, longest first."""

    dataset: Dataset
    sequences: list[Sequence]
    prompting: Prompting
    protocol: Protocol | None
    """The one that the user has named or, if it plans its own starts, the dataset's default."""
    starts: dict[str, list[Start]]
    """By sequence."""

    @property
    def planned_by(self) -> str | None:
        return self.protocol.plan_label if self.protocol else None

    def measures(self, sequence: Sequence) -> list[str]:
        """The per-frame scores to store with a sequence's predictions."""
        named = [self.protocol] if self.protocol else []
        return measures_for(named if self.planned_by else named + applicable(self.dataset.protocols, [sequence.truth]))


@contextmanager
def open_datasets(specs: list[Spec], roots: list[Root]) -> Iterator[list[Dataset]]:
    """The datasets, which are closed when the block ends."""
    with ExitStack() as stack:
        datasets = [
            stack.enter_context(open_dataset(spec, root))
            for spec, root in zip(specs, _root_of_each(specs, roots), strict=True)
        ]
        places = [(dataset.label, Source.root_of(dataset)) for dataset in datasets]
        for label, root in places:
            if places.count((label, root)) > 1:
                raise InputError(f"the dataset {label} is given twice")
        yield datasets


def is_generated(spec: Spec) -> bool:
    return plugin("dataset", spec.name, Dataset).generated


def _root_of_each(specs: list[Spec], roots: list[Root]) -> list[Root]:
    """`roots` is empty, or has one for each dataset, or one for each that is not generated."""
    if not roots:
        return [None for _ in specs]
    if len(roots) == len(specs):
        for spec, root in zip(specs, roots, strict=True):
            if root is not None and is_generated(spec):
                raise InputError(f"{spec.name} is generated, so it takes no --data-root")
        return roots
    on_disk = [spec for spec in specs if not is_generated(spec)]
    if not on_disk:
        raise InputError(f"{specs[0].name} is generated, so it takes no --data-root")
    if len(roots) != len(on_disk):
        raise InputError(
            f"there are {len(on_disk)} datasets and {len(roots)} data roots; give each --dataset its own --data-root"
        )
    remaining = iter(roots)
    return [None if is_generated(spec) else next(remaining) for spec in specs]


def read_inputs(
    datasets: list[Dataset],
    patterns: list[str],
    prompts: dict[str, Any],
    protocol: Protocol | None,
    *,
    shard: str | None,
    allow_partial: bool,
) -> list[Input]:
    """Each of the `patterns` must match in one dataset at least. `prompts` has the options of `Prompting`."""
    fitting = [[pattern for pattern in patterns if any_matches(dataset.select([]), pattern)] for dataset in datasets]
    if unmatched := [pattern for pattern in patterns if not any(pattern in own for own in fitting)]:
        datasets[0].select(unmatched)  # Raises, and names the sequences that there are.
    inputs = []
    for dataset, own in zip(datasets, fitting, strict=True):
        if patterns and not own:
            dataset.select(patterns)  # Likewise: a dataset that was asked for is not left out in silence.
        selected = longest_first(trackable(dataset, own, allow_partial=allow_partial))
        prompting = _prompting(dataset, selected, prompts)
        default = applicable(dataset.protocols, {sequence.truth for sequence in selected})[0]
        chosen = protocol or (default if default.plans_starts else None)
        sequences = shard_of(selected, shard) if shard else selected
        starts = {sequence.key: plan_starts(sequence, prompting, chosen) for sequence in sequences}
        inputs.append(Input(dataset, sequences, prompting, chosen, starts))
        _check(inputs[-1])
    return inputs


def _prompting(dataset: Dataset, sequences: list[Sequence], prompts: dict[str, Any]) -> Prompting:
    kind = prompts["kind"] or default_prompt(dataset, sequences, jitter=bool(prompts["jitter"]))
    prompting = Prompting.parse("run", prompts | {"kind": kind})
    if prompting.jitter and prompting.kind == "mask":
        raise InputError("--jitter moves boxes, so it cannot go with --prompt mask")
    return prompting


def _check(source: Input) -> None:
    """Refuse now what would otherwise fail after hours of tracking."""
    if source.planned_by and (source.prompting.starts > 1 or source.prompting.jitter):
        raise InputError(f"the protocol {source.planned_by} plans its own starts, so it takes no --starts or --jitter")
    for sequence in source.sequences:
        check_truth(sequence, source.measures(sequence))
