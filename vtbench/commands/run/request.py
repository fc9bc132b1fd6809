"""What a run has been asked to do, which a real run and a dry run both start from."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from vtbench.commands.common import PathLike
from vtbench.io.names import slug
from vtbench.plugins.dataset import Dataset
from vtbench.plugins.options import Spec
from vtbench.plugins.protocol import Protocol
from vtbench.running.inputs import Input, read_inputs
from vtbench.running.ledger import Redo
from vtbench.running.plan import Setup, Variant
from vtbench.store.folder import RESULTS
from vtbench.store.places import label_for


@dataclass(frozen=True, kw_only=True)
class RunRequest:
    """What `vtbench.run` has made of its arguments, which it describes."""

    setup: Setup
    redo: Redo
    trackers: list[Spec]
    shared_options: dict[str, Any]
    datasets: list[Spec]
    roots: list[PathLike | None]
    patterns: list[str]
    protocol: str | None
    prompts: dict[str, Any]
    shard: str | None
    ray: str | None
    allow_partial: bool
    out: PathLike | None

    def folder_for(self, source: Input) -> Path:
        return Path(self.out) if self.out else RESULTS / slug(source.dataset.name)

    def inputs(self, datasets: list[Dataset], protocol: Protocol | None) -> list[Input]:
        return read_inputs(
            datasets, self.patterns, self.prompts, protocol, shard=self.shard, allow_partial=self.allow_partial
        )

    def dataset_label(self, source: Input, inputs: list[Input], variants: list[Variant]) -> str:
        """That of `source`, which is one of the `inputs`, in its run folder."""
        others = [other.dataset for other in inputs if other is not source]
        trackers = [variant.label for variant in variants]
        return label_for(self.folder_for(source), source.dataset, source.sequences, trackers, others, source.planned_by)


class FailedRow(NamedTuple):
    """A row of the table `failed`."""

    tracker: str
    sequence: str
    """Empty if the tracker could not be imported."""
    cause: str
