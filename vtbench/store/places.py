"""Keeps apart the datasets of one run folder that have the same reader but other data, such as two `folder`s."""

from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import Dataset
from vtbench.store.folder import TrackerFolder, locked, tracker_folders
from vtbench.store.manifest import Manifest
from vtbench.store.record import FORMAT_VERSION, DamagedFile, Info, Source


def label_for(run: Path, dataset: Dataset, sequences: list[Sequence], others: list[Dataset]) -> str:
    """The label of the dataset's results in the run folder: `folder`, or `folder [test]` if that is other data's.

    `others` are the further datasets of the same call, which are never taken for this one.
    """
    root, listed = Source.root_of(dataset), {entry.key for entry in dataset.entries}
    rivals = [Source.root_of(other) for other in others if other.label == dataset.label]
    stored = [
        (folder, manifest) for folder, manifest in _manifests(run) if plain_label(manifest.dataset) == dataset.label
    ]
    roots = {manifest.dataset: _root(folder, manifest) for folder, manifest in stored}
    for label, stored_root in roots.items():
        if stored_root == root or dataset.generated:
            return label
    for folder, manifest in stored:
        has_all = listed.issuperset(manifest.sequences)
        if has_all and roots[manifest.dataset] not in rivals and not _has_other_labels(folder, sequences):
            return manifest.dataset  # It has been moved or copied.
    return next(label for label in _labels(dataset.label, root, rivals) if label not in roots)


def plain_label(label: str) -> str:
    """A dataset's label without the folder that tells it from another."""
    return label.partition(" [")[0] if label.endswith("]") else label


def _labels(label: str, root: str, rivals: list[str]) -> Iterator[str]:
    """Ever longer labels: with the last parts of the path, as many as tell it from its rivals'."""
    if not rivals:
        yield label
    parts = Path(root).parts
    for length in range(1, len(parts) + 1):
        if all(Path(rival).parts[-length:] != parts[-length:] for rival in rivals):
            yield f"{label} [{Path(*parts[-length:]).as_posix()}]"
    yield from (f"{label} [{number}]" for number in count(2))


def _manifests(run: Path) -> list[tuple[TrackerFolder, Manifest]]:
    return [(folder, manifest) for folder in tracker_folders(run) if (manifest := folder.intact_manifest())]


def _root(folder: TrackerFolder, manifest: Manifest) -> str:
    """Format version 1 has it in the results only."""
    for path in [] if manifest.root else folder.files():
        with suppress(DamagedFile):
            return Info.read(path).source.root
    return manifest.root


def _has_other_labels(folder: TrackerFolder, sequences: list[Sequence]) -> bool:
    """Whether the folder has results under these sequences' names, but none of them on their labels."""
    found = False
    for sequence in sequences:
        if folder.file(sequence.key).exists():
            with suppress(DamagedFile):
                if Info.read(folder.file(sequence.key)).annotations == sequence.digest:
                    return False
                found = True
    return found


def relist(run: Path, label: str, dataset: Dataset) -> None:
    """Tell every tracker's manifest where the dataset is and what it holds today. Other results are in no score."""
    today = {"sequences": [entry.key for entry in dataset.entries], "root": Source.root_of(dataset)}
    for folder, manifest in _manifests(run):
        if manifest.dataset == label and manifest.model_copy(update=today) != manifest:
            with locked(folder.path, "manifest", timeout=60):
                latest = folder.intact_manifest() or manifest
                folder.write_manifest(latest.model_copy(update=today | {"format_version": FORMAT_VERSION}))
