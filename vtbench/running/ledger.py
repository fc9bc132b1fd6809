"""The run folder's side of a run: what is left to do, and storing each outcome as it arrives."""

import time
import uuid
from pathlib import Path
from typing import Literal

from vtbench.data.sequence import Sequence
from vtbench.running.faults import Fault
from vtbench.running.inputs import Input
from vtbench.running.plan import Job, Outcome, Terms, Variant
from vtbench.store.folder import tracker_folders
from vtbench.store.manifest import Manifest
from vtbench.store.places import relist
from vtbench.store.record import Source
from vtbench.store.reuse import Update
from vtbench.store.signature import FramesToday
from vtbench.support.console import say

Redo = Literal["missing", "stale", "all"]


class Ledger:
    """For one dataset. Making it changes no result, and raises if there are stale ones that may not be redone."""

    def __init__(
        self, folder: Path, label: str, source: Input, variants: list[Variant], redo: Redo, *, isolated: bool
    ) -> None:
        self.folder, self.label, self._dataset = folder, label, source.dataset
        self._redo, self._isolated = redo, isolated
        self._updates: dict[str, Update] = {}
        self._reused: dict[str, list[str]] = {variant.label: [] for variant in variants}
        for variant in variants:
            settings = variant.settings_with(source.prompting)
            manifest = Manifest.of(variant.label, source.dataset, label, settings, variant.code)
            self._updates[variant.label] = update = Update.of(folder, manifest, variant.home)
            if redo == "missing":
                update.refuse_another_version()
        terms = Terms(label, source.prompting, source.dataset.protocols, Source.of(source.dataset))
        jobs = [Job(terms, sequence, self._pending(sequence, variants)) for sequence in source.sequences]
        self.jobs = [job for job in jobs if job.variants]

    def _pending(self, sequence: Sequence, variants: list[Variant]) -> list[Variant]:
        frames, pending = FramesToday(sequence.frames), []
        for variant in variants:
            if self._is_reusable(self._updates[variant.label], sequence, frames):
                self._reused[variant.label].append(sequence.key)
            else:
                pending.append(variant)
        return pending

    def _is_reusable(self, update: Update, sequence: Sequence, frames: FramesToday) -> bool:
        record = update.stored(sequence)
        if record is None:
            return False
        reason = update.staleness(record.info, sequence, frames)
        if reason and self._redo == "missing":
            raise update.refusal(reason)
        timed_alone = record.info.timing is not None and record.info.timing.isolated
        if reason or self._redo == "all" or (self._isolated and not timed_alone):
            return False
        return not update.has_failed(sequence.key)

    def open(self) -> None:
        """Record what the dataset holds today, and which stored results stand."""
        relist(self.folder, self.label, self._dataset)
        for label, keys in self._reused.items():
            if keys:
                self._updates[label].reuse(keys)
        if reused := sum(map(len, self._reused.values())):
            total = reused + sum(len(job.variants) for job in self.jobs)
            say(f"Reusing {reused} of {total} results from {self.folder}.")

    def store(self, outcome: Outcome, clock: "RunClock") -> None:
        update, result = self._updates[outcome.key.tracker], outcome.result
        if isinstance(result, Fault):
            update.store_failure(outcome.key.sequence, result.cause, result.traceback)
            return
        assert result.info.timing
        result.info.timing.run_id, result.info.timing.run_seconds = clock.run_id, clock.seconds()
        update.store(result)


def mark_stale(folder: Path, dataset: str, name: str, reason: str) -> None:
    """For the results of a tracker that can no longer be imported, and whose label is therefore unknown."""
    for stored_in in tracker_folders(folder):
        manifest = stored_in.intact_manifest()
        if manifest and manifest.settings.adapter == name and manifest.dataset_name == dataset:
            stored_in.mark_stale(reason)


class RunClock:
    """The wall time of one command."""

    def __init__(self) -> None:
        self.run_id = uuid.uuid4().hex[:12]
        self._began = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self._began
