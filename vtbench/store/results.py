"""Reads whole run folders back, and finds the data that their results were made on."""

from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Self

from vtbench.data.sequence import Sequence
from vtbench.io.names import natural_key
from vtbench.plugins.dataset import Dataset, matches
from vtbench.plugins.options import Spec
from vtbench.plugins.patterns import Choices, listed
from vtbench.plugins.registry import open_dataset, plugin
from vtbench.store.folder import Failure, TrackerFolder, tracker_folders
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Info, Record
from vtbench.store.subjects import dataset_subject, tracker_subject
from vtbench.support.errors import InputError


@dataclass
class TrackerResults:
    """All that is stored for one tracker on one dataset. Records are read on first use, without their masks."""

    label: str
    manifest: Manifest
    folder: TrackerFolder
    run: Path

    def _is_listed(self, key: str) -> bool:
        """A manifest of format version 1 was written once, and so lacks the sequences that were added later."""
        return self.manifest.format_version == 1 or key in self._listed

    @cached_property
    def _listed(self) -> set[str]:
        return set(self.manifest.sequences)

    @cached_property
    def _failures(self) -> list[Failure]:
        return [failure for failure in self.folder.failures() if self._is_listed(failure.sequence)]

    @cached_property
    def failures(self) -> dict[str, str]:
        """The causes, by sequence."""
        return {failure.sequence: failure.cause for failure in self._failures}

    @cached_property
    def _stored(self) -> dict[str, Record]:
        found: dict[str, Record] = {}
        for path in self.folder.files():
            record = Record.read(path, masks=False)
            if path.name != self.folder.file(record.info.key).name:
                raise InputError(f"{path}: is a copy of the result of {record.info.key}; move it out of the run folder")
            found[record.info.key] = record
        return found

    @cached_property
    def records(self) -> dict[str, Record]:
        """Those that are scored, by sequence, in the dataset's order."""
        order = dict.fromkeys([*self.manifest.sequences, *self._stored])
        return {
            key: self._stored[key] for key in order if key in self._stored and self.is_scored(self._stored[key].info)
        }

    def is_scored(self, info: Info) -> bool:
        """Whether a stored result is of this version and of a listed sequence, and no failure has outdated it."""
        return self._is_listed(info.key) and self.manifest.holds(info) and info.key not in self._outdated_by_failure

    @cached_property
    def _outdated_by_failure(self) -> set[str]:
        return {failure.sequence for failure in self._failures if failure.outdates_result}

    @cached_property
    def outdated(self) -> list[str]:
        """The sequences whose results are of another version of the tracker."""
        return [k for k, record in self._stored.items() if self._is_listed(k) and not self.manifest.holds(record.info)]

    @cached_property
    def unlisted(self) -> list[str]:
        """The sequences that have results, but are no longer in the dataset."""
        return [key for key in self._stored if not self._is_listed(key)]

    def stored_keys(self, glob: str | None = None) -> list[str]:
        """The sequences that have a file, and that match `glob` if it is given. No file is opened if it need not be."""
        listed_keys = self.records if self.manifest.format_version == 1 else self.manifest.sequences
        keys = []
        for key in listed_keys:
            subset, _, name = key.partition("/")
            if (glob is None or matches(subset, name, [glob])) and self.folder.file(key).exists():
                keys.append(key)
        return keys

    def scores(self, key: str) -> bool:
        """Whether `records` has the sequence, found without reading the others."""
        path = self.folder.file(key)
        return path.exists() and self.is_scored(Info.read(path))

    def stale_note(self, name: str | None = None) -> str | None:
        """A sentence for the user, if a run has found these results stale. `name` replaces the label in it."""
        reason = self.folder.why_stale()
        return f"The results of {name or self.label} are stale: {reason}. Run with --update." if reason else None

    def with_masks(self, key: str) -> Record:
        return Record.read(self.folder.file(key))


def read_results(runs: list[Path]) -> list[TrackerResults]:
    """A tracker that several runs have on the same dataset gets the run's name after its label."""
    found = []
    for run in runs:
        for folder in tracker_folders(run):
            if (manifest := folder.manifest()) is None:
                raise DamagedFile(f"{folder.path}: manifest.json is missing; run again to restore it")
            found.append(TrackerResults(manifest.tracker, manifest, folder, run))
    _refuse_duplicates(found)
    found.sort(key=lambda results: (results.manifest.dataset, natural_key(results.label)))
    counts = Counter((results.manifest.dataset, results.label) for results in found)
    short = len({run.resolve().name for run in runs}) == len(runs)
    for results in found:
        if counts[results.manifest.dataset, results.label] > 1:
            results.label += f" [{results.run.resolve().name if short else results.run}]"
    return found


def _refuse_duplicates(found: list[TrackerResults]) -> None:
    seen: dict[tuple[Path, str, str], TrackerResults] = {}
    for results in found:
        first = seen.setdefault((results.run, results.manifest.dataset, results.label), results)
        if first is not results:
            raise InputError(
                f"{first.folder.path} and {results.folder.path} both hold results labelled {results.label!r} on "
                f"{results.manifest.dataset}. Move one out of the run folder, or change `tracker` in its manifest.json"
            )


def tracker_choices(found: list[TrackerResults], aliases: Mapping[str, str] | None = None) -> Choices:
    """The trackers of some results, to be picked by patterns. `aliases` has further names for them, by label."""
    made_as = {results.manifest.tracker: results.manifest.made_as for results in found}
    labels_of = Counter(made_as.values())
    subjects = []
    for results in found:
        manifest = results.manifest
        # Renamed results answer to their tracker's name only while no other version of it is in the run.
        is_former = manifest.renamed_from and labels_of[manifest.renamed_from] > 1
        subject = tracker_subject(results.label, manifest.settings, manifest.tracker, aliases or {})
        subjects.append(replace(subject, names=(manifest.tracker,)) if is_former else subject)
    return Choices(subjects, "trackers", _runs(found))


def dataset_choices(found: list[TrackerResults], aliases: Mapping[str, str] | None = None) -> Choices:
    """The datasets of some results, to be picked by patterns. `aliases` has further names for them, by label."""
    manifests = {results.manifest.dataset: results.manifest for results in found}
    return Choices([dataset_subject(item, aliases or {}) for item in manifests.values()], "datasets", _runs(found))


def _runs(found: list[TrackerResults]) -> str:
    return ", ".join(dict.fromkeys(str(results.run) for results in found))


def on_one_dataset(found: list[TrackerResults], dataset: str | None, sequence: str | None) -> list[TrackerResults]:
    """If the results are of several datasets, the pattern `dataset` says which, or else the glob `sequence`."""
    choices = dataset_choices(found)
    fitting = choices.some([dataset] if dataset else [], narrow=True)
    if len(fitting) > 1 and sequence:
        having = {results.manifest.dataset for results in found if results.stored_keys(sequence)}
        fitting = [label for label in fitting if label in having] or fitting
    if len(fitting) > 1:
        raise InputError(f"{choices.source}: give --dataset one of its datasets: {listed(fitting)}")
    return [results for results in found if results.manifest.dataset == fitting[0]]


def read_run(run: Path) -> list[TrackerResults]:
    """The results of one run folder, which must have some."""
    found = read_results([run])
    if not found:
        raise InputError(f"{run}: holds no results")
    return found


def select_results(
    run: Path, trackers: list[str], dataset: str | None, aliases: Mapping[str, str] | None = None
) -> list[TrackerResults]:
    """The trackers that some patterns match, or all, on one dataset of a run. A whole label means only that one."""
    found = on_one_dataset(read_run(run), dataset, sequence=None)
    by_label = {results.label: results for results in found}
    return [by_label[label] for label in tracker_choices(found, aliases).some(trackers, narrow=True)]


@dataclass
class Sources:
    """Opens the datasets of stored results again: where they were then, or at `root`.

    Use it in a `with` block, at whose end it closes those that it has opened.
    """

    root: Path | None = None
    _datasets: dict[str, Dataset] = field(default_factory=dict)
    _last: tuple[tuple[str, str], Sequence] | None = None
    _to_close: ExitStack = field(default_factory=ExitStack)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._datasets.clear()
        self._last = None
        self._to_close.close()

    def sequence(self, manifest: Manifest, record: Record) -> Sequence:
        info = record.info
        root = self.root or manifest.root or info.source.root or None
        place = repr((manifest.dataset_name, root, info.source.options))
        if place not in self._datasets:
            unstated = plugin("dataset", manifest.dataset_name, Dataset).Options.formerly
            spec = Spec(manifest.dataset_name, unstated | info.source.options)
            self._datasets[place] = self._to_close.enter_context(open_dataset(spec, root))
        dataset = self._datasets[place]
        if self._last is None or self._last[0] != (place, info.key):
            entry = next((e for e in dataset.entries if e.key == info.key and e.location is not None), None)
            if entry is None:
                raise InputError(f"{dataset.root}: {info.sequence} is no longer here; give --data-root")
            self._last = (place, info.key), dataset.read(entry)
        sequence = self._last[1].without_missing() if info.partial else self._last[1]
        names = sequence.frames.names
        moved = any(t.frames.max() >= len(names) or names[t.frames[-1]] != t.names[-1] for t in record.tracks)
        if sequence.digest != info.annotations or moved:
            raise InputError(f"{dataset.root}: the annotations or frames of {info.sequence} have changed since the run")
        return sequence
