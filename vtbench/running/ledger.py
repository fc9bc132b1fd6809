"""The run folder's side of a run: what is left to do, and storing each outcome as it arrives."""

import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Literal

from vtbench.data.sequence import Sequence
from vtbench.io.writing import write_text
from vtbench.running.faults import Fault
from vtbench.running.inputs import Input
from vtbench.running.plan import Job, Outcome, Terms, Variant
from vtbench.store.folder import tracker_folders
from vtbench.store.manifest import Manifest
from vtbench.store.places import relist
from vtbench.store.record import DamagedFile, Info, Record, Source
from vtbench.store.renamed import Renamed
from vtbench.store.reuse import ResultWriter, other_data
from vtbench.store.signature import FramesToday
from vtbench.support.console import say

Redo = Literal["missing", "stale", "all"]
_ADVICE = "Give --update to redo what is stale, --overwrite to redo all, or --out for another folder."


class RunClock:
    """The wall time of one command."""

    def __init__(self) -> None:
        self.run_id = uuid.uuid4().hex[:12]
        self._began = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self._began


class Ledger:
    """For one dataset. Making it changes no result; unless `read_only`, it marks those that it finds stale."""

    def __init__(
        self,
        folder: Path,
        label: str,
        source: Input,
        variants: list[Variant],
        redo: Redo,
        *,
        isolated: bool,
        read_only: bool = False,
    ) -> None:
        self.folder, self.label = folder, label
        self.refusals: list[str] = []
        """Why the run must not go on: there are stale results, and it may redo only what is missing."""
        self._source, self._redo, self._isolated = source, redo, isolated
        self.reused: dict[str, list[str]] = {variant.label: [] for variant in variants}
        """By tracker, the sequences whose stored results stand."""
        self.stale = Counter[str]()
        """By tracker, how many of the selected sequences have stale results."""
        self._read_only, self._renamed = read_only, Renamed(folder)
        plan = source.protocol.plan_version if source.protocol else None
        self._terms = terms = Terms(label, str(source.prompting), plan, Source.of(source.dataset))
        self._writers = {variant.label: self._writer(variant) for variant in variants}
        jobs = [
            Job(terms, item, source.starts[item.key], source.measures(item), self._pending(item, variants))
            for item in source.sequences
        ]
        self.jobs = [job for job in jobs if job.variants]

    @property
    def stored_labels(self) -> dict[str, str]:
        """What each tracker's results are labelled in the run folder: as the tracker is, unless they were renamed."""
        return {label: writer.manifest.tracker for label, writer in self._writers.items()}

    def current_records(self, label: str) -> Iterator[Record]:
        """A tracker's stored results that are of today's version, whether or not the call selects them."""
        writer = self._writers[label]
        for path in writer.folder.files():
            with suppress(DamagedFile):
                if writer.manifest.holds(Info.read(path)):
                    yield Record.read(path, masks=False)

    def _writer(self, variant: Variant) -> ResultWriter:
        settings = variant.settings_on(self._terms)
        manifest = Manifest.of(variant.label, self._source.dataset, self.label, settings, variant.code)
        manifest.planned_by = self._source.planned_by
        writer = ResultWriter.of(self.folder, self._renamed.adopt(manifest, variant.home), variant.home)
        writer.read_only = self._read_only
        if reason := writer.check_version():
            self._found_stale(writer, reason)
        return writer

    def _found_stale(self, writer: ResultWriter, reason: str) -> None:
        if self._redo == "missing":
            tracker = writer.manifest.tracker
            self.refusals.append(f"{writer.folder.path}: the results of {tracker} are stale: {reason}. {_ADVICE}")

    def _pending(self, sequence: Sequence, variants: list[Variant]) -> list[Variant]:
        frames, pending = FramesToday(sequence.frames), []
        for variant in variants:
            if self._is_reusable(self._writers[variant.label], sequence, frames):
                self.reused[variant.label].append(sequence.key)
            else:
                pending.append(variant)
        return pending

    def _is_reusable(self, writer: ResultWriter, sequence: Sequence, frames: FramesToday) -> bool:
        record = writer.stored(sequence)
        if record is None:
            return False
        reason = other_data(record.info, sequence, frames, writer.manifest.root) or self._other_starts(record)
        if reason and record.info.source.root != writer.manifest.root:
            reason += f", and that result was made in another data folder, {record.info.source.root}"
        if reason:
            writer.expect_replacement(record.info, reason)
        if reason := reason or writer.other_version(record.info):
            self._found_stale(writer, reason)
            self.stale[writer.manifest.made_as] += 1
            return False
        timed_alone = record.info.timing is not None and record.info.timing.isolated
        if self._redo == "all" or (self._isolated and not timed_alone):
            return False
        return not writer.has_failed(sequence.key)

    def _other_starts(self, record: Record) -> str | None:
        planned = [(start.object, start.frames) for start in self._source.starts[record.info.key]]
        if self._source.planned_by and planned != record.starts():
            return f"the protocol plans other starts on {record.info.sequence}"
        return None

    def open(self) -> None:
        """Record what the dataset holds today, and which stored results stand."""
        relist(self.folder, self.label, self._source.dataset)
        for label, keys in self.reused.items():
            if keys:
                self._writers[label].reuse(keys)
        if reused := sum(map(len, self.reused.values())):
            total = reused + sum(len(job.variants) for job in self.jobs)
            say(f"Reusing {reused} of {total} results from {self.folder}.")

    def store(self, outcome: Outcome, clock: RunClock) -> Fault | None:
        """Returns the fault, if it is one that is stored."""
        writer, result = self._writers[outcome.key.tracker], outcome.result
        if isinstance(result, Record) and (edited := writer.edited_since(result.info)):
            result = Fault(f"{edited[0]} has changed since the run began; run again with --update")
        log = writer.folder.file(outcome.key.sequence).with_suffix(".log")
        if outcome.output:
            write_text(log, outcome.output)
        else:
            log.unlink(missing_ok=True)
        if isinstance(result, Fault):
            if outcome.output:
                result = replace(result, cause=f"{result.cause} (see {log})")
            writer.store_failure(outcome.key.sequence, result.cause, result.traceback)
            return result
        assert result.info.timing
        result.info.timing.run_id, result.info.timing.run_seconds = clock.run_id, clock.seconds()
        writer.store(result)
        return None


def mark_stale(run: Path, dataset: str, name: str, reason: str) -> None:
    """For the results of a tracker that can no longer be imported, and whose label is therefore unknown."""
    for folder in tracker_folders(run):
        manifest = folder.intact_manifest()
        if not manifest or manifest.renamed_from:  # Those are kept as they are, whatever becomes of the tracker.
            continue
        if manifest.settings.adapter == name and manifest.dataset_name == dataset:
            folder.mark_stale(reason)
