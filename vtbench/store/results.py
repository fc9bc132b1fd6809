"""Reads whole run folders back, and finds the data that their results were made on."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from vtbench.dataset import Dataset
from vtbench.errors import InputError
from vtbench.files import natural_key
from vtbench.options import Spec
from vtbench.registry import open_dataset
from vtbench.sequence import Sequence
from vtbench.store.folder import Shelf, shelves
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Record


@dataclass
class Results:
    """All that is stored for one tracker on one dataset. Records are read on first use, without their masks."""

    label: str
    manifest: Manifest
    shelf: Shelf
    run: Path

    @cached_property
    def failures(self) -> dict[str, str]:
        return self.shelf.failures()

    @cached_property
    def records(self) -> dict[str, Record]:
        """By sequence, in the dataset's order. A failure outdates the result from before it."""
        found = {}
        for path in self.shelf.files():
            record = Record.read(path, masks=False)
            if record.info.fingerprint != self.manifest.settings.fingerprint:
                raise InputError(f"{path}: was made with other settings than its manifest's; run with --overwrite")
            found[record.info.key] = record
        order = dict.fromkeys([*self.manifest.sequences, *found])
        return {key: found[key] for key in order if key in found and key not in self.failures}

    def with_masks(self, key: str) -> Record:
        return Record.read(self.shelf.file(key))


def read_results(runs: list[Path]) -> list[Results]:
    """A tracker that several runs have on the same dataset gets the run's name after its label."""
    found = []
    for run in runs:
        for shelf in shelves(run):
            if (manifest := shelf.manifest()) is None:
                raise DamagedFile(f"{shelf.path}: manifest.json is missing; run again to restore it")
            found.append(Results(manifest.tracker, manifest, shelf, run))
    found.sort(key=lambda results: (results.manifest.dataset, natural_key(results.label)))
    counts = Counter((results.manifest.dataset, results.label) for results in found)
    short = len({run.resolve().name for run in runs}) == len(runs)
    for results in found:
        if counts[results.manifest.dataset, results.label] > 1:
            results.label += f" [{results.run.resolve().name if short else results.run}]"
    return found


def pick(names: list[str], labels: list[str], source: Path) -> list[str]:
    """The labels that `names` mean: each a whole label, or a tracker's name if only one variant has it."""
    picked = []
    for name in names:
        fitting = [label for label in labels if label == name] or [
            label for label in labels if name.casefold() in (label.casefold(), label.casefold().partition(":")[0])
        ]
        if len(set(fitting)) != 1:
            raise InputError(
                f"{source}: {name!r} is not exactly one of its trackers: {', '.join(dict.fromkeys(labels))}"
            )
        picked.append(fitting[0])
    return picked or list(dict.fromkeys(labels))


def select_results(run: Path, trackers: list[str], dataset: str | None) -> list[Results]:
    """Some trackers, or all, of a run. If it has several datasets, `dataset` says which."""
    found = read_results([run])
    datasets = list(dict.fromkeys(results.manifest.dataset for results in found))
    fitting = [label for label in datasets if dataset in (None, label)]
    if not datasets:
        raise InputError(f"{run}: holds no results")
    if len(fitting) != 1:
        raise InputError(f"{run}: give --dataset one of its datasets: {', '.join(datasets)}")
    by_label = {results.label: results for results in found if results.manifest.dataset == fitting[0]}
    return [by_label[label] for label in pick(trackers, list(by_label), run)]


@dataclass
class Sources:
    """Opens the datasets of stored results again: where they were then, or at `root`."""

    root: Path | None = None
    _datasets: dict[str, Dataset] = field(default_factory=dict)
    _last: tuple[tuple[str, str], Sequence] | None = None

    def sequence(self, manifest: Manifest, record: Record) -> Sequence:
        info = record.info
        place = manifest.dataset_name + info.source.model_dump_json()
        if place not in self._datasets:
            spec = Spec(manifest.dataset_name, info.source.options)
            self._datasets[place] = open_dataset(spec, self.root or info.source.root or None)
        dataset = self._datasets[place]
        if self._last is None or self._last[0] != (place, info.key):
            entry = next((e for e in dataset.entries if e.key == info.key and e.location is not None), None)
            if entry is None:
                raise InputError(f"{dataset.root}: {info.sequence} is no longer here; give --data-root")
            self._last = (place, info.key), dataset.read(entry)
        sequence = self._last[1].without_missing() if info.partial else self._last[1]
        names = sequence.frames.names
        moved = any(t.frames[-1] >= len(names) or names[t.frames[-1]] != t.names[-1] for t in record.tracks)
        if sequence.digest != info.annotations or moved:
            raise InputError(f"{dataset.root}: the annotations or frames of {info.sequence} have changed since the run")
        return sequence
