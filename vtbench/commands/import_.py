"""`vtbench import`."""

import tempfile
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.conclusion import conclude
from vtbench.data.sequence import Sequence
from vtbench.exchange.base import ResultReader
from vtbench.exchange.catalogue import get_format
from vtbench.io.archives import unpack
from vtbench.io.names import slug
from vtbench.plugins.dataset import Dataset
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.registry import open_dataset
from vtbench.reporting.tables import Tables
from vtbench.scoring.measures import add_measures
from vtbench.scoring.rules import answered, applicable, counted, installed_protocol, measures_for
from vtbench.store.folder import RESULTS
from vtbench.store.housekeeping import adding_to
from vtbench.store.manifest import Manifest, Settings
from vtbench.store.places import label_for, relist
from vtbench.store.record import Info, Record, Source
from vtbench.store.reuse import ResultWriter
from vtbench.support.console import progress_bar, say
from vtbench.support.errors import InputError

_BATCH = "the imported files"
"""Takes the place of a tracker's code, to tell imported results from those that they have replaced."""


def import_(
    path: PathLike,
    *,
    format: str,
    tracker: str,
    dataset: str,
    data_root: PathLike | None = None,
    sequence: str | list[str] | None = None,
    out: PathLike | None = None,
    allow_partial: bool = False,
    overwrite: bool = False,
    report: bool = True,
    echo: bool = False,
) -> Tables:
    """Score other people's predictions, and store them in a run folder. If any is wrong, nothing is stored.

    Args:
        path: A file, a folder or a zip file of predictions.
        format: Such as boxes, got10k, trackingnet, masks, youtube-vos, sa-v, vot, fmox or coco.
        tracker: The label to store them under.
        dataset: The dataset that they were made on, as NAME or NAME:key=value,...
        data_root: The dataset's folder. Default: $VTBENCH_DATA/NAME, else the cache.
        sequence: A glob on NAME or SUBSET/NAME, or a list of them. Default: all sequences.
        out: The run folder. Default: results/DATASET.
        allow_partial: Score a sequence even if some of its frames have no prediction.
        overwrite: Replace other results that are stored under this label.
        report: Write the report's files at the end.
        echo: Print the summary.

    Returns:
        The report's tables, such as `summary` and `sequences`.

    Example:
        >>> tables = vtbench.import_("boxes.zip", format="boxes", tracker="theirs", dataset="demo")
    """
    source, reading = Path(path).expanduser(), get_format(format).reader
    if not source.exists():
        raise InputError(f"{source}: does not exist")
    if not tracker.strip():
        raise InputError("give --tracker a label for the results")
    with open_dataset(dataset, data_root) as data:
        folder = Path(out) if out else RESULTS / slug(data.name)
        with _unpacked(source) as files:
            soft = "camouflage" in measures_for([installed_protocol(data.protocols[0])])
            reader = reading(files, [entry.key for entry in data.entries], soft=soft)
            sequences, records = _read(data, as_list(sequence), reader, source, allow_partial=allow_partial)
        if reader.saw_truth:
            say(f"{tracker} was reset from the truth after failures, so tables show it as an oracle.")
        settings = Settings(adapter=tracker, adapter_version="imported", oracle=reader.saw_truth)
        with adding_to(folder, f"import-{uuid.uuid4().hex[:12]}"):
            label = label_for(folder, data, sequences, [tracker], others=[], planned_by=reader.planned_by)
            manifest = Manifest.of(tracker, data, label, settings, code={})
            manifest.planned_by = reader.planned_by
            _store(folder, manifest, sequences, records, overwrite=overwrite, whole=not as_list(sequence))
            relist(folder, label, data)
    return conclude(folder, [label], trackers=[tracker], write=report, echo=echo)


@contextmanager
def _unpacked(source: Path) -> Iterator[Path]:
    """A zip file as a temporary folder, which errors call by the zip file's name. Anything else as it is."""
    if source.suffix.lower() != ".zip":
        yield source
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / slug(source.name)
        unpack(source, folder, lambda parts: parts, str(source))
        try:
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(str(folder), str(source))) from error


def _store(
    run: Path, manifest: Manifest, sequences: list[Sequence], records: list[Record], *, overwrite: bool, whole: bool
) -> None:
    """Results can be imported in parts. But if a `whole` source differs from what is there, it is a new version."""
    writer = ResultWriter.of(run, manifest, home=None)
    stored = writer.folder.intact_manifest()
    conflicts = stored.settings.differences(manifest.settings) if stored and writer.folder.files() else []
    for sequence, record in zip(sequences, records, strict=True):
        old = writer.stored(sequence)
        if old and (old.info.annotations, old.info.length) != (record.info.annotations, record.info.length):
            conflicts.append(f"the annotations of {sequence.name} have changed")
        elif old and not _same(old, record):
            conflicts.append(f"it has other results on {sequence.name}")
    if conflicts and not overwrite:
        raise InputError(
            f"{run}: {manifest.tracker} is here already, but {conflicts[0]}; give --overwrite or another label"
        )
    if conflicts and whole:
        manifest.code = {_BATCH: uuid.uuid4().hex[:16]}
    elif stored and _BATCH in stored.code:
        manifest.code = {_BATCH: stored.code[_BATCH]}
    for record in records:
        record.info.fingerprint, record.info.code = manifest.settings.fingerprint, manifest.code or None
        writer.store(record)


def _read(
    data: Dataset, patterns: list[str], reader: ResultReader, source: Path, *, allow_partial: bool
) -> tuple[list[Sequence], list[Record]]:
    """The selected sequences that have results, and those results."""
    selected = data.select(patterns)
    found = [entry for entry in selected if reader.has(entry.subset, entry.name)]
    sequences, records = [], []
    with progress_bar("sequences") as bar:
        for entry in bar.track(found, description="scoring"):
            sequence = data.read(entry)
            if record := _record(reader, sequence, data, allow_partial=allow_partial):
                sequences.append(sequence)
                records.append(record)
    if not records:
        raise InputError(
            f"{source}: holds no results in this format for a sequence of {data.label}, such as {selected[0].name}"
        )
    if len(records) < len(selected):
        say(f"{source} has results for {len(records)} of the {len(selected)} sequences.")
    return sequences, records


def _record(reader: ResultReader, sequence: Sequence, data: Dataset, *, allow_partial: bool) -> Record | None:
    """None if the results hold nothing for the sequence but, at most, its prompts."""
    tracks = reader.blank_tracks(sequence)
    size = reader.fill(sequence, tracks)
    if not any(track.given.any() for track in tracks):
        return None
    record = Record(Info.of(sequence, "", Source.of(data), size, imported=True), tracks)
    planner = reader.planned_by
    protocols = [installed_protocol(planner)] if planner else applicable(data.protocols, [sequence.truth])
    gaps = [_unanswered(record, protocol, data.name) for protocol in protocols]
    if sequence.truth == "none" and not sequence.has_prompt_masks:  # A server scores boxes on every frame.
        gaps = [[name for track in tracks for name in track.names[~track.given]]]
    if all(gaps) and not allow_partial:
        raise InputError(
            f"{reader.path}: {sequence.name} has no result for {len(gaps[0])} scored frames, the first being "
            f"{gaps[0][0]}. Give --allow-partial to score the rest"
        )
    if not any(answered(protocols[0], track).any() for track in tracks):
        return None
    add_measures(record, sequence, measures_for(protocols))
    return record


def _unanswered(record: Record, protocol: Protocol, dataset: str) -> list[str]:
    return [
        name
        for t in record.tracks
        for name in t.names[counted(protocol, t, record.info, dataset) & ~answered(protocol, t)]
    ]


def _same(old: Record, new: Record) -> bool:
    return len(old.tracks) == len(new.tracks) and all(
        a.masks == b.masks
        and all(
            np.array_equal(getattr(a, name), getattr(b, name), equal_nan=True)
            for name in ("boxes", "given", "confidence")
        )
        and all(
            np.allclose(a.measures[name], b.measures[name], equal_nan=True) for name in a.measures.keys() & b.measures
        )
        for a, b in zip(old.tracks, new.tracks, strict=True)
    )
