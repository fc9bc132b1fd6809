"""Removes, restores and renames trackers' folders. Each step is one atomic move or write, and none deletes a result."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from vtbench.io.finding import subfolders
from vtbench.plugins.patterns import label_spec, without_gaps
from vtbench.plugins.registry import installed
from vtbench.store.folder import TrackerFolder, locked, tracker_folders
from vtbench.store.manifest import Manifest
from vtbench.store.results import TrackerResults, read_results
from vtbench.support.errors import InputError

REMOVED = "removed"
"""The folder in a run that has a folder for each removal. Those are run folders themselves."""
_GATE = "gate"
"""The lock that a command holds while it takes any other on the run folder."""
_GATE_SECONDS = 60
_LONGEST_NAME = 200
_MOVING = ".moving"
"""A file in a tracker's folder whose label is being changed."""


@contextmanager
def adding_to(run: Path, work: str) -> Iterator[None]:
    """Held while a command stores results. It keeps out housekeeping, and a second command with the same `work`."""
    with ExitStack() as stack:
        with locked(run, _GATE, _GATE_SECONDS):
            stack.enter_context(locked(run, work, timeout=0))
            _finish_renaming(run)
        yield


@contextmanager
def alone_in(run: Path) -> Iterator[None]:
    """Held while folders are moved. Refuses if a command is storing results; one that starts now waits."""
    with locked(run, _GATE, _GATE_SECONDS):
        for lock in (run / ".locks").iterdir():
            try:
                if lock.name != _GATE:
                    with locked(run, lock.name, timeout=0):
                        pass
            except InputError as error:
                raise InputError(f"{run}: another command is storing results here; wait for it to end") from error
        _finish_renaming(run)
        yield


def remove(run: Path, chosen: list[TrackerResults]) -> Path:
    """Move results out of the run's scores, into a new folder under `removed`, which is returned."""
    stamp = time.strftime("%Y-%m-%dT%H%M%SZ", time.gmtime())
    places = (run / REMOVED / f"{stamp}-{number}" for number in count(1))
    removal = next(place for place in places if not place.exists())
    for results in chosen:
        _move(results.folder, TrackerFolder.of(removal, results.manifest))
    return removal


def removals(run: Path) -> list[Path]:
    """Those that still hold results, the latest last."""
    return [removal for removal in subfolders(run / REMOVED) if tracker_folders(removal)]


def restore(run: Path, chosen: list[TrackerResults]) -> None:
    """Move removed results back, unless the tracker's or the dataset's label of any has been taken since."""
    present = read_results([run])
    taken = {(results.manifest.dataset, results.label) for results in present}
    for results in chosen:
        if other := next((item.manifest for item in present if _is_other_data(item.manifest, results.manifest)), None):
            raise InputError(
                f"{run}: its dataset {other.dataset} is {other.root} by now, and these results are of "
                f"{results.manifest.root}. They can be read where they are, as in `vtbench report {results.run}`"
            )
        if (results.manifest.dataset, results.label) in taken:
            raise InputError(
                f"{run}: has other results of {results.label} on {results.manifest.dataset} by now; "
                "rename or remove those first"
            )
    for results in chosen:
        _move(results.folder, TrackerFolder.of(run, results.manifest))


def _is_other_data(present: Manifest, removed: Manifest) -> bool:
    """Whether the label of the removed results' dataset has gone to another. One that has moved keeps its sequences."""
    is_elsewhere = bool(present.root and removed.root) and present.root != removed.root
    return present.dataset == removed.dataset and is_elsewhere and not set(present.sequences) >= set(removed.sequences)


def rename(run: Path, chosen: list[TrackerResults], name: str) -> None:
    """Give one tracker's results another label. Their manifests keep the one that they were made under."""
    manifests = [results.manifest for results in chosen]
    _check_name(name, manifests[0])
    datasets, made_as = {manifest.dataset for manifest in manifests}, manifests[0].made_as
    for other in read_results([run]):
        is_chosen = any(other.folder == results.folder for results in chosen)
        # The same tracker may have the name on other datasets already, as after a rename that was interrupted.
        is_apart = other.manifest.dataset not in datasets and other.manifest.made_as == made_as
        if without_gaps(other.label) == without_gaps(name) and not (is_chosen or is_apart):
            raise InputError(f"{run}: has a tracker called {other.label} already; choose another name")
    change = {"tracker": name, "renamed_from": None if name == made_as else made_as}
    moves = [(results, results.manifest.model_copy(update=change)) for results in chosen]
    for results, renamed in moves:
        target = TrackerFolder.of(run, renamed)
        if target != results.folder and target.path.exists():
            raise InputError(f"{target.path}: is in the way; choose another name")
    for results, renamed in moves:
        # The note comes first, so that the next command can finish the move if this one is killed.
        (results.folder.path / _MOVING).touch()
        results.folder.write_manifest(renamed)
    _finish_renaming(run)


def _finish_renaming(run: Path) -> None:
    for note in list(run.glob(f"predictions/*/*/{_MOVING}")):
        folder = TrackerFolder(note.parent)
        manifest = folder.intact_manifest()
        target = TrackerFolder.of(run, manifest) if manifest else folder
        if target != folder:
            _move(folder, target)
        (target.path / _MOVING).unlink()


def _check_name(name: str, manifest: Manifest) -> None:
    """A name must not claim a tracker or options that did not make the results."""
    if name == manifest.made_as:
        return
    if not name or not name.isprintable() or len(name) > _LONGEST_NAME:
        raise InputError(f"a name is one line of 1 to {_LONGEST_NAME} characters, not {name[:_LONGEST_NAME]!r}")
    if manifest.settings.adapter_version == "imported":  # Their label is the user's word, as it was at the import.
        return
    spelled = label_spec(name)
    if spelled.values or name in installed("tracker"):
        raise InputError(f"{name} is the label that a run would give another tracker's results; choose another name")
    others = set(map(without_gaps, installed("tracker"))) - {without_gaps(manifest.settings.adapter)}
    if without_gaps(name) in others:
        raise InputError(f"{name} is another tracker than {manifest.made_as}; choose another name")


def _move(folder: TrackerFolder, target: TrackerFolder) -> None:
    target.path.parent.mkdir(parents=True, exist_ok=True)
    try:
        folder.path.rename(target.path)
    except OSError as error:
        raise InputError(f"{folder.path}: cannot be moved to {target.path}: {error.strerror}") from error
    with suppress(OSError):  # Other trackers have results on the dataset.
        folder.path.parent.rmdir()
