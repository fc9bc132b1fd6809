"""The layout of a run folder: `RUN/predictions/<dataset>/<tracker>/`, with a manifest and a file a sequence."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from vtbench.errors import InputError
from vtbench.files import read_json, slug, subfolders, validate, write_text
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Record, check_version

RESULTS = Path("results")


class Failure(BaseModel):
    sequence: str
    cause: str


@dataclass(frozen=True)
class Shelf:
    """The folder of one tracker's results on one dataset."""

    path: Path

    @classmethod
    def of(cls, run: Path, manifest: Manifest) -> "Shelf":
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

    def write_manifest(self, manifest: Manifest) -> None:
        write_text(self.path / "manifest.json", manifest.model_dump_json(indent=1) + "\n")

    def file(self, key: str) -> Path:
        return self.path / f"{slug(key)}.parquet"

    def _failure_file(self, key: str) -> Path:
        return self.path / f"{slug(key)}.failed.json"

    def has_failed(self, key: str) -> bool:
        return self._failure_file(key).exists()

    def files(self) -> list[Path]:
        return sorted(path for path in self.path.glob("*.parquet") if not path.name.startswith("."))

    def failures(self) -> dict[str, str]:
        found = [validate(Failure, read_json(path), path) for path in sorted(self.path.glob("*.failed.json"))]
        return {failure.sequence: failure.cause for failure in found}

    def store(self, record: Record) -> None:
        record.write(self.file(record.info.key))
        self._failure_file(record.info.key).unlink(missing_ok=True)

    def store_failure(self, key: str, cause: str) -> None:
        write_text(self._failure_file(key), Failure(sequence=key, cause=cause).model_dump_json(indent=1) + "\n")

    def clear(self) -> None:
        for path in [*self.files(), *self.path.glob("*.failed.json")]:
            path.unlink(missing_ok=True)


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


def shelves(run: Path) -> list[Shelf]:
    """The shelves of a run folder that hold anything."""
    folders = [tracker for dataset in subfolders(run / "predictions") for tracker in subfolders(dataset)]
    return [shelf for shelf in map(Shelf, folders) if (shelf.path / "manifest.json").exists() or shelf.files()]


def find_runs(folder: Path) -> list[Path]:
    """`folder` if it is a run, else the runs directly under it."""
    runs = [folder] if shelves(folder) else [child for child in subfolders(folder) if shelves(child)]
    if not runs:
        raise InputError(f"{folder}: holds no results; make some with `vtbench run` or `vtbench import`")
    return runs
