"""Keeps apart the datasets of one run folder that have the same reader but other data, such as two `folder`s."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

from vtbench.data.sequence import Sequence
from vtbench.plugins.dataset import Dataset
from vtbench.store.folder import TrackerFolder, locked, tracker_folders
from vtbench.store.manifest import Manifest
from vtbench.store.record import FORMAT_VERSION, Info, Source, intact_info
from vtbench.store.signature import FramesToday
from vtbench.support.errors import InputError


def label_for(
    run: Path,
    dataset: Dataset,
    sequences: list[Sequence],
    trackers: list[str],
    others: list[Dataset],
    planned_by: str | None = None,
) -> str:
    """The label of the dataset's results in the run folder: `folder`, or `folder [test]` if that is other data's.

    `sequences` and `trackers` are those of the call. `others` are its further datasets,
    which are never taken for this one. Results whose starts a
    protocol has planned are kept apart too, as in `vot (anchors)`.
    """
    root, listed = Source.root_of(dataset), {entry.key for entry in dataset.entries}
    base = f"{dataset.label} ({planned_by})" if planned_by else dataset.label
    rivals = [Source.root_of(other) for other in others if other.label == dataset.label]
    stored = [(folder, manifest) for folder, manifest in _manifests(run) if plain_label(manifest.dataset) == base]
    roots = {manifest.dataset: _root(folder, manifest) for folder, manifest in stored}
    for label, stored_root in roots.items():
        if stored_root == root or dataset.generated:
            return label
    for label, stored_root in roots.items():
        own = [(folder, manifest) for folder, manifest in stored if manifest.dataset == label]
        has_all = all(listed.issuperset(manifest.sequences) for _, manifest in own)
        if has_all and stored_root not in rivals and _has_moved(own, dataset, sequences, trackers):
            return label
    return next(label for label in _labels(base, root, rivals) if label not in roots)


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
    if manifest.root:
        return manifest.root
    return next((info.source.root for info in map(intact_info, folder.files()) if info), "")


def _has_moved(
    stored: list[tuple[TrackerFolder, Manifest]], dataset: Dataset, selected: list[Sequence], trackers: list[str]
) -> bool:
    """Whether the folders' results, which were made at another path, are of this dataset.

    They are not if none has its labels, or if some that the call does not select, and so cannot redo, do not fit it.
    """
    chosen, same_labels = {sequence.key for sequence in selected}, []
    for entry in dataset.select([]):
        infos = {manifest.tracker: info for folder, manifest in stored if (info := intact_info(folder.file(entry.key)))}
        if not infos:
            continue
        try:
            sequence = dataset.read(entry)
        except InputError:
            return False
        same_labels += [info.annotations == sequence.digest for info in infos.values()]
        frames = FramesToday(sequence.frames)
        left_alone = [info for tracker, info in infos.items() if entry.key not in chosen or tracker not in trackers]
        if not all(_fits(info, sequence, frames) for info in left_alone):
            return False
    return any(same_labels) or not same_labels


def _fits(info: Info, sequence: Sequence, frames: FramesToday) -> bool:
    """As far as can be told: neither side needs to have frames."""
    if info.annotations != sequence.digest:
        return False
    return info.frames is None or not sequence.frames.on_disk().any() or frames.fit(info.frames)


def relist(run: Path, label: str, dataset: Dataset) -> None:
    """Tell every tracker's manifest where the dataset is and what it holds today. Other results are in no score."""
    today = {"sequences": [entry.key for entry in dataset.entries], "root": Source.root_of(dataset)}
    for folder, manifest in _manifests(run):
        if manifest.dataset == label and manifest.model_copy(update=today) != manifest:
            with locked(folder.path, "manifest", timeout=60):
                latest = folder.intact_manifest() or manifest
                folder.write_manifest(latest.model_copy(update=today | {"format_version": FORMAT_VERSION}))
