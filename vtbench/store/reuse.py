"""Decides which stored results still hold, and opens a shelf for writing."""

from pathlib import Path

from vtbench.console import say
from vtbench.errors import InputError
from vtbench.sequence import Sequence
from vtbench.store.folder import Shelf, locked
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Record

_ADVICE = "Give --overwrite to replace the old results, or --out for another folder."


def _conflict(shelf: Shelf, manifest: Manifest) -> str | None:
    """Why the shelf's results were not made with the manifest's settings."""
    try:
        stored = shelf.manifest()
    except DamagedFile:
        stored = None
    if stored is not None:
        return "; ".join(stored.settings.differences(manifest.settings)) or None
    records = filter(None, map(_readable, shelf.files()))
    if any(record.info.fingerprint != manifest.settings.fingerprint for record in records):
        return "their manifest is lost, but they carry another fingerprint"
    return None


def _readable(path: Path) -> Record | None:
    try:
        return Record.read(path)
    except DamagedFile:
        say(f"{path}: truncated or damaged, so it is made again")
        return None


def _refuse(shelf: Shelf, manifest: Manifest, conflict: str) -> InputError:
    return InputError(f"{shelf.path}: the results of {manifest.tracker} have other settings ({conflict}). {_ADVICE}")


def check_settings(shelf: Shelf, manifest: Manifest) -> bool:
    """Whether the shelf may hold results of these settings. Raises if it holds some of other settings."""
    conflict = _conflict(shelf, manifest)
    if conflict and shelf.files():
        raise _refuse(shelf, manifest, conflict)
    return not conflict


def reusable(shelf: Shelf, manifest: Manifest, sequence: Sequence) -> Record | None:
    """The stored result for `sequence`, or None if there is none. Raises if there is one that no longer holds."""
    path = shelf.file(sequence.key)
    record = _readable(path) if path.exists() else None
    if record is None:
        return None
    info = record.info
    if info.fingerprint != manifest.settings.fingerprint:
        raise _refuse(shelf, manifest, f"those of {sequence.name} are not the manifest's")
    if info.annotations != sequence.digest:
        raise InputError(f"{path}: the annotations of {sequence.name} have changed since it was made. {_ADVICE}")
    if (info.length, info.partial) != (len(sequence.frames), sequence.partial):
        raise InputError(f"{path}: made on {info.length} frames, but there are {len(sequence.frames)} now. {_ADVICE}")
    return record


def is_pending(shelf: Shelf, manifest: Manifest, sequence: Sequence, *, isolated: bool) -> bool:
    """Whether the sequence must be tracked. Times that were not taken in isolation do not serve an isolated run."""
    record = None if shelf.has_failed(sequence.key) else reusable(shelf, manifest, sequence)
    return record is None or (isolated and not (record.info.timing and record.info.timing.isolated))


def claim(shelf: Shelf, manifest: Manifest, *, overwrite: bool) -> None:
    """Make the shelf the manifest's. It is written once: a shard that comes second finds it and leaves it."""
    with locked(shelf.path, "manifest", timeout=60):
        conflict = _conflict(shelf, manifest)
        if conflict and shelf.files() and not overwrite:
            raise _refuse(shelf, manifest, conflict)
        if conflict:
            shelf.clear()
        try:
            intact = not conflict and shelf.manifest() is not None
        except DamagedFile:
            intact = False
        if not intact:
            shelf.write_manifest(manifest)
