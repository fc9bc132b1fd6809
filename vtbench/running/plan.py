"""What a run asks of its workers, and what they send back. All of it can be pickled."""

from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

from vtbench.data.sequence import Sequence
from vtbench.plugins.options import Spec
from vtbench.plugins.user_code import Code
from vtbench.running.faults import Fault
from vtbench.running.starts import Start
from vtbench.store.manifest import Settings
from vtbench.store.record import Record, Source

TIMEOUT = 600
"""The default for one call of a tracker, in seconds."""
LOADING_TIMEOUTS = 5
"""Importing and loading a tracker may take this many times as long as another call."""


@dataclass(frozen=True)
class Setup:
    """How a worker runs its trackers."""

    device: str = "auto"
    precision: str = "auto"
    compiled: bool = False
    batch_size: int | None = None
    isolated: bool = False
    timeout: float = TIMEOUT
    debug: bool = False


@dataclass(frozen=True)
class Variant:
    """A tracker with its options, as a worker has found it."""

    label: str
    spec: Spec
    settings: Settings
    """Without the prompt and the plan, which depend on the dataset."""
    code: Code
    """The user's files that importing it has used."""
    home: Path
    """The folder from which those are named."""
    plain: bool
    on_gpu: bool
    takes_points: bool = False

    def settings_on(self, terms: "Terms") -> Settings:
        return self.settings.model_copy(update={"prompt": terms.prompt, "plan": terms.plan})


@dataclass(frozen=True)
class Terms:
    """What is stored with each result on one dataset."""

    dataset: str
    """Its label in the run folder."""
    prompt: str
    plan: str | None
    source: Source


class Key(NamedTuple):
    """Names one tracker's work on one sequence."""

    tracker: str
    dataset: str
    sequence: str


@dataclass(frozen=True, eq=False)
class Job:
    terms: Terms
    sequence: Sequence
    starts: list[Start]
    measures: list[str]
    """The per-frame scores to store with the predictions."""
    variants: list[Variant]

    @property
    def frames(self) -> int:
        """The work, as the progress bar counts it: the frames of every track."""
        return sum(len(start.frames) for start in self.starts) * len(self.variants)

    def only(self, labels: set[str]) -> "Job":
        return replace(self, variants=[variant for variant in self.variants if variant.label in labels])

    def key(self, tracker: str) -> Key:
        return Key(tracker, self.terms.dataset, self.sequence.key)

    def outcome(self, tracker: str, result: Record | Fault, output: str = "") -> "Outcome":
        return Outcome(self.key(tracker), result, output)


@dataclass(frozen=True)
class Outcome:
    """One tracker on one sequence: its record, or why there is none."""

    key: Key
    result: Record | Fault
    output: str = ""
    """What the tracker has printed, if it is another program."""


Progress = Callable[[float], None]
"""Is told how many more frames are done."""
Outcomes = Generator[Outcome, None, None]
Messages = Generator[Outcome | float, None, None]
"""What a worker sends while it works: outcomes, and between them how many more frames are done."""


def variants_of(jobs: list[Job]) -> list[Variant]:
    return list({variant.label: variant for job in jobs for variant in job.variants}.values())


def restricted(jobs: list[Job], labels: set[str]) -> list[Job]:
    """The work of some trackers."""
    parts = (job.only(labels) for job in jobs)
    return [job for job in parts if job.variants]
