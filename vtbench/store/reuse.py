"""Decides which stored results still hold, and adds new ones to a folder without losing or mixing any.

The manifest says which version of the tracker the folder's scores are of. It changes only once a result of a new
version is stored. The older results stay on disk until each is replaced, but are in no score.
"""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path

from vtbench.data.frames import ImageFrames
from vtbench.data.sequence import Sequence
from vtbench.plugins.user_code import changed_files, code_today
from vtbench.store.folder import Failure, TrackerFolder, locked
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Info, Record
from vtbench.store.signature import FramesToday
from vtbench.support.console import say
from vtbench.support.errors import InputError

ADVICE = "Give --update to redo what is stale, --overwrite to redo all, or --out for another folder."


@dataclass
class Update:
    """One call's work on a folder. `manifest` describes the tracker and the dataset as they are today."""

    folder: TrackerFolder
    manifest: Manifest
    _stored: Manifest | None = None
    _on_other_data: set[str] = field(default_factory=set)
    """The sequences whose results were made on other labels or frames than today's."""
    _is_written: bool = False

    @classmethod
    def of(cls, run: Path, manifest: Manifest, home: Path) -> "Update":
        """`home` is the tracker's folder. The files that earlier results depend on are looked up from there."""
        folder = TrackerFolder.of(run, manifest)
        stored = folder.intact_manifest()
        known = set(stored.code) if stored else {key for info in _infos(folder) for key in info.code or ()}
        code = code_today(known - manifest.code.keys(), home) | manifest.code
        return cls(folder, manifest.model_copy(update={"code": code}), stored)

    def refuse_another_version(self) -> None:
        """Raise if results that are in the scores today would be left out of them from now on."""
        if self._stored and (self._stored.settings, self._stored.code) == (self.manifest.settings, self.manifest.code):
            return
        for info in _infos(self.folder):
            if (self._stored is None or self._stored.holds(info)) and not self.manifest.holds(info):
                reason = self._other_version(info)
                if self._has_been_edited(info):  # So that the gate does not pass on them.
                    self.folder.mark_stale(reason)
                raise self.refusal(reason)

    def _has_been_edited(self, info: Info) -> bool:
        """Whether the tracker's code or weights differ, and not only how it is run."""
        old, new = (self._stored or self.manifest).settings, self.manifest.settings
        same = (old.adapter_version, old.weights) == (new.adapter_version, new.weights)
        return not same or bool(changed_files(info.code or {}, self.manifest.code))

    def refusal(self, reason: str) -> InputError:
        return InputError(f"{self.folder.path}: the results of {self.manifest.tracker} are stale: {reason}. {ADVICE}")

    def _other_version(self, info: Info) -> str:
        reasons = [f"{name} has changed" for name in changed_files(info.code or {}, self.manifest.code)[:3]]
        if self._stored and self._stored.settings.fingerprint == info.fingerprint:
            reasons += self._stored.settings.differences(self.manifest.settings)
        if info.code is None and not reasons:
            reasons = ["the release that made them kept no record of the tracker's code"]
        return "; ".join(reasons) or f"that of {info.sequence} was made with another version of the tracker"

    def stored(self, sequence: Sequence) -> Record | None:
        path = self.folder.file(sequence.key)
        try:
            return Record.read(path) if path.exists() else None
        except DamagedFile:
            say(f"{path}: truncated or damaged, so it is made again")
            return None

    def staleness(self, info: Info, sequence: Sequence, frames: FramesToday) -> str | None:
        """Why a stored result does not stand for today's tracker, labels and frames."""
        if reason := _other_data(info, sequence, frames, self.manifest.root):
            self._on_other_data.add(sequence.key)
        return reason if self.manifest.holds(info) else self._other_version(info)

    def has_failed(self, key: str) -> bool:
        """Whether the last try on the sequence failed. The failure of another version of the tracker does not count."""
        failure = self.folder.failure(key)
        return failure is not None and (failure.outdates_result or failure.version == self._version)

    @property
    def _version(self) -> str:
        text = self.manifest.settings.fingerprint + repr(sorted(self.manifest.code.items()))
        return hashlib.sha256(text.encode()).hexdigest()[:16]

    def reuse(self, keys: list[str]) -> None:
        """Make these stored results, which are of today's version, the ones that are scored."""
        self._write_manifest()
        for key in keys:
            self.folder.forget_failure(key)

    def store(self, record: Record) -> None:
        code = self.manifest.code | (record.info.code or {})
        if code != self.manifest.code:
            self.manifest.code, self._is_written = code, False
        if not self._is_written and not self.folder.files():  # No result is ever without a manifest.
            self._write_manifest()
        self.folder.store(record)
        self._write_manifest()

    def store_failure(self, key: str, cause: str, traceback: str) -> None:
        if not self.folder.files() or not self.folder.intact_manifest():
            self._write_manifest()
        outdates = key in self._on_other_data
        self.folder.store_failure(
            Failure(sequence=key, cause=cause, traceback=traceback, version=self._version, outdates_result=outdates)
        )

    def _write_manifest(self) -> None:
        if self._is_written:
            return
        with locked(self.folder.path, "manifest", timeout=60):
            stored = self.folder.intact_manifest()
            if stored:  # Another shard may have met further files.
                self.manifest.code = stored.code | self.manifest.code
            if stored != self.manifest:
                self.folder.write_manifest(self.manifest)
            self.folder.mark_stale(None)
        self._is_written = True


def _infos(folder: TrackerFolder) -> list[Info]:
    """Those of the folder's results that can be read."""
    found = []
    for path in folder.files():
        try:
            found.append(Info.read(path))
        except DamagedFile:
            continue
    return found


def _other_data(info: Info, sequence: Sequence, frames: FramesToday, root: str) -> str | None:
    if info.annotations != sequence.digest:
        return f"the annotations of {sequence.name} have changed"
    if (info.length, info.partial) != (len(sequence.frames), sequence.partial):
        return f"that of {sequence.name} was made on {info.length} frames, but there are {len(sequence.frames)} now"
    if info.frames:
        return None if frames.fit(info.frames) else f"the frames of {sequence.name} have changed"
    if info.timing is None or sequence.frames.recipe() or _untouched_since(info, sequence, root):
        return None
    return f"the frames of {sequence.name} may have changed, and the release that made them kept no record of those"


def _untouched_since(info: Info, sequence: Sequence, root: str) -> bool:
    """For a result of format version 1, which has no signature. Videos were decoded in another way then."""
    if info.source.root != root or not isinstance(sequence.frames, ImageFrames):
        return False
    return all(path.stat().st_ctime < info.created for path in sequence.frames.files())
