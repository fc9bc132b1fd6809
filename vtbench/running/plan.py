"""What a run asks of its workers, and what they send back. All of it can be pickled."""

import hashlib
from collections.abc import Callable, Generator
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from vtbench.files import sha256
from vtbench.options import Spec
from vtbench.running.loop import Batching
from vtbench.running.prompts import Prompting
from vtbench.sequence import Sequence
from vtbench.store.manifest import Settings
from vtbench.store.record import Record, Source
from vtbench.tracker import BaseTracker


@dataclass(frozen=True)
class Variant:
    """A tracker with its options."""

    label: str
    spec: Spec
    settings: Settings


@dataclass(frozen=True)
class Plan:
    prompting: Prompting
    protocols: tuple[str, ...]
    source: Source
    precision: str
    compiled: bool
    batch_size: int | None
    isolated: bool

    def jobs_at_once(self, device: str) -> int:
        """How many sequences a worker on that device can use in one call."""
        return 1 if device == "cpu" or self.isolated else Batching.of(self.batch_size or Batching.GPU_SIZE).sequences


@dataclass(frozen=True)
class Job:
    sequence: Sequence
    variants: list[Variant]

    @property
    def frames(self) -> int:
        return len(self.sequence.span) * len(self.variants)


@dataclass(frozen=True)
class Outcome:
    """One tracker on one sequence: its record, or why there is none."""

    tracker: str
    sequence: str
    result: Record | str


Progress = Callable[[int], None]
"""Is told how many more frames are done."""
Outcomes = Generator[Outcome, None, None]


def settings_of(tracker: BaseTracker, prompting: Prompting) -> Settings:
    """Fetches the tracker's weights if need be, but does not load them."""
    hashes = [_hash(path, path.stat().st_mtime_ns, path.stat().st_size) for path in map(Path, tracker.weights())]
    return Settings(
        adapter=tracker.name,
        adapter_version=str(tracker.version),
        options=tracker.options.model_dump(mode="json"),
        weights=hashlib.sha256(" ".join(hashes).encode()).hexdigest() if len(hashes) > 1 else next(iter(hashes), None),
        prompt=str(prompting),
        precision=tracker.runtime.precision if tracker.network else None,
        oracle=tracker.oracle,
    )


@cache
def _hash(path: Path, *_stamp: int) -> str:
    return sha256(path)
