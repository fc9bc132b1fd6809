"""The layout of a run folder: `RUN/predictions/<dataset>/<tracker>/`, with a manifest and a file a sequence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from vtbench.io.finding import subfolders
from vtbench.io.names import slug
from vtbench.io.reading import read_json, read_text, validate
from vtbench.io.writing import write_text
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Record, check_version
from vtbench.support.errors import InputError

RESULTS = Path("results")
_STALE = ".stale"


class Failure(BaseModel):
    sequence: str
    cause: str
    traceback: str = ""
    version: str = ""
    """Stands for the tracker's settings and code."""
    outdates_result: bool = True
    """Whether a result of the sequence from before the failure is left out of the scores."""


@dataclass(frozen=True)
class TrackerFolder:
    """The folder of one tracker's results on one dataset."""

    path: Path

    @classmethod
    def of(cls, run: Path, manifest: Manifest) -> "TrackerFolder":
        return cls(run / "predictions" / slug(manifest.dataset) / slug(manifest.tracker))

    def manifest(self) -> Manifest | None:
        file = self.path / "manifest.json"
        if not file.exists():
            return None
        try:
            data = read_json(file)
        except InputError as error:
            raise DamagedFile(f"{file}: the manifest is truncated or damaged; run again to restore it") from error
        check_version(data, file)
        return validate(Manifest, data, file)

    def intact_manifest(self) -> Manifest | None:
        """None also if it is damaged, for those that can write it anew."""
        try:
            return self.manifest()
        except DamagedFile:
            return None

    def write_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / "manifest.json", manifest.model_dump_json(indent=1) + "\n")

    def file(self, key: str) -> Path:
        return self.path / f"{slug(key)}.parquet"

    def _failure_file(self, key: str) -> Path:
        return self.path / f"{slug(key)}.failed.json"

    def failure(self, key: str) -> Failure | None:
        path = self._failure_file(key)
        return validate(Failure, read_json(path), path) if path.exists() else None

    def files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.parquet") if not path.name.startswith("."))

    def is_empty(self) -> bool:
        return next(self.path.glob("[!.]*.parquet"), None) is None

    def failures(self) -> list[Failure]:
        return [validate(Failure, read_json(path), path) for path in sorted(self.path.glob("*.failed.json"))]

    def store(self, record: Record) -> None:
        record.write(self.file(record.info.key))
        self.forget_failure(record.info.key)

    def store_failure(self, failure: Failure) -> None:
        write_text(self._failure_file(failure.sequence), failure.model_dump_json(indent=1) + "\n")

    def mark_stale(self, reason: str | None) -> None:
        """Note that a run has found the tracker changed, but has not replaced its results. None clears that."""
        if reason:
            write_text(self.path / _STALE, reason)
        else:
            (self.path / _STALE).unlink(missing_ok=True)

    def why_stale(self) -> str | None:
        return read_text(self.path / _STALE) if (self.path / _STALE).exists() else None

    def forget_failure(self, key: str) -> None:
        self._failure_file(key).unlink(missing_ok=True)


@contextmanager
def locked(folder: Path, name: str, timeout: float) -> Iterator[None]:
    """Hold a named lock on a folder. The system releases it if the process dies."""
    try:
        (folder / ".locks").mkdir(parents=True, exist_ok=True)
        held = FileLock(folder / ".locks" / name).acquire(timeout)
    except Timeout as error:
        raise InputError(f"{folder}: another run is doing the same work here; wait for it to end") from error
    except OSError as error:
        raise InputError(f"{folder}: cannot be written: {error.strerror}") from error
    with held:
        yield


def tracker_folders(run: Path) -> list[TrackerFolder]:
    """The trackers' folders of a run folder that hold anything."""
    folders = [tracker for dataset in subfolders(run / "predictions") for tracker in subfolders(dataset)]
    return [found for found in map(TrackerFolder, folders) if (found.path / "manifest.json").exists() or found.files()]


def find_runs(folder: Path) -> list[Path]:
    """`folder` if it is a run, else the runs directly under it."""
    runs = [folder] if tracker_folders(folder) else [child for child in subfolders(folder) if tracker_folders(child)]
    if not runs:
        raise InputError(f"{folder}: holds no results; make some with `vtbench run` or `vtbench import`")
    return runs
