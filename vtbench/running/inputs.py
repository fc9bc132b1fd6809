"""The datasets of a run, read and checked before any tracker is loaded."""

import os
from dataclasses import dataclass
from typing import Any

from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import Dataset, matches
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import open_dataset
from vtbench.running.prompts import Prompting, plan_starts
from vtbench.running.selection import default_prompt, longest_first, shard_of, trackable
from vtbench.store.record import Source
from vtbench.support.errors import InputError


@dataclass
class Input:
    """A dataset with the sequences that a run has selected, longest first."""

    dataset: Dataset
    sequences: list[Sequence]
    prompting: Prompting


def open_datasets(specs: list[Spec], roots: list[str | os.PathLike[str]]) -> list[Dataset]:
    """Each dataset that is not generated takes the next of the roots, if any are given."""
    datasets = [open_dataset(spec) for spec in specs]
    on_disk = [index for index, dataset in enumerate(datasets) if not dataset.generated]
    if roots and not on_disk:
        raise InputError(f"{datasets[0].label} is generated, so it takes no --data-root")
    if roots and len(roots) != len(on_disk):
        raise InputError(
            f"there are {len(on_disk)} datasets and {len(roots)} data roots; give each --dataset its own --data-root"
        )
    for index, root in zip(on_disk, roots, strict=False):
        datasets[index] = open_dataset(specs[index], root)
    places = [(dataset.label, Source.root_of(dataset)) for dataset in datasets]
    if repeated := [label for label, root in places if places.count((label, root)) > 1]:
        raise InputError(f"the dataset {repeated[0]} is given twice")
    return datasets


def read_inputs(
    datasets: list[Dataset], patterns: list[str], prompts: dict[str, Any], *, shard: str | None, allow_partial: bool
) -> list[Input]:
    """Each of the `patterns` must match in one dataset at least. `prompts` has the options of `Prompting`."""
    fitting = [[pattern for pattern in patterns if _has(dataset, pattern)] for dataset in datasets]
    if unmatched := [pattern for pattern in patterns if not any(pattern in own for own in fitting)]:
        datasets[0].select(unmatched)  # Raises, and names the sequences that there are.
    inputs = []
    for dataset, own in zip(datasets, fitting, strict=True):
        if patterns and not own:
            dataset.select(patterns)  # Likewise: a dataset that was asked for is not left out in silence.
        selected = longest_first(trackable(dataset, own, allow_partial=allow_partial))
        prompting = _prompting(dataset, selected, prompts)
        inputs.append(Input(dataset, shard_of(selected, shard) if shard else selected, prompting))
    return inputs


def _has(dataset: Dataset, pattern: str) -> bool:
    return any(matches(entry.subset, entry.name, [pattern]) for entry in dataset.select([]))


def _prompting(dataset: Dataset, sequences: list[Sequence], prompts: dict[str, Any]) -> Prompting:
    kind = prompts["kind"] or default_prompt(dataset, sequences, jitter=bool(prompts["jitter"]))
    prompting = Prompting.parse("run", prompts | {"kind": kind})
    if prompting.jitter and prompting.kind == "mask":
        raise InputError("--jitter moves boxes, so it cannot go with --prompt mask")
    for sequence in sequences:
        plan_starts(sequence, prompting)
    return prompting
