"""Decides which stored results still hold, and adds new ones to a tracker's folder without losing or mixing any.

The manifest says which version of the tracker the folder's scores are of. It changes only once a result of a new
version is stored. The older results stay on disk until each is replaced, but are in no score.
"""

from dataclasses import dataclass, field
from pathlib import Path

from vtbench.data.frames import ImageFrames
from vtbench.data.sequence import Sequence
from vtbench.plugins.user_code import changed_files, code_today
from vtbench.store.folder import Failure, TrackerFolder, locked
from vtbench.store.manifest import Manifest
from vtbench.store.record import DamagedFile, Info, Record, intact_info
from vtbench.store.signature import FramesToday
from vtbench.support.console import say
from vtbench.support.errors import InputError


@dataclass
class ResultWriter:
    """One call's work in a tracker's folder. `manifest` describes the tracker and the dataset as they are today."""

    folder: TrackerFolder
    manifest: Manifest
    _before: Manifest | None
    """The manifest that was there when the call began."""
    _to_replace: set[str] = field(default_factory=set)
    """The sequences whose stored results were made on other labels, frames or starts than today's."""
    _written: Manifest | None = None
    """What this call has last written as the manifest."""
    read_only: bool = False
    """For a dry run, which does not even mark what it finds stale."""

    @classmethod
    def of(cls, run: Path, manifest: Manifest, home: Path | None) -> "ResultWriter":
        """`home` is the tracker's folder. The files that earlier results depend on are looked up from there."""
        folder = TrackerFolder.of(run, manifest)
        before = folder.intact_manifest()
        if before and before.renamed_from and before.renamed_from != manifest.renamed_from:
            raise InputError(
                f"{folder.path}: holds the results of {before.renamed_from}, which were renamed to {before.tracker}; "
                "give them another name with `vtbench results rename`, or give --out"
            )
        if home:
            known = set(before.code) if before else {key for info in _infos(folder) for key in info.code or ()}
            manifest.code = code_today(known - manifest.code.keys(), home) | manifest.code
        return cls(folder, manifest, before)

    def check_version(self) -> str | None:
        """Why results that are in the scores are not of today's version. If it has been edited, they are marked."""
        before, today = self._before, self.manifest
        if before and before.version() == today.version():
            return None
        for info in _infos(self.folder):
            if (before is None or before.holds(info)) and (reason := self.other_version(info)):
                old, new = (before or today).settings, today.settings
                if old == new or (old.adapter_version, old.weights) != (new.adapter_version, new.weights):
                    self._mark_stale(reason)  # Not for another prompt or precision, which are no edit.
                return reason
        return None

    def other_version(self, info: Info) -> str | None:
        """Why a result is not of today's version of the tracker."""
        if self.manifest.holds(info):
            return None
        reasons = [f"{name} has changed" for name in self.manifest.changed_files(info.code)[:3]]
        if self._before and self._before.settings.fingerprint == info.fingerprint:
            reasons += self._before.settings.differences(self.manifest.settings)
        if info.code is None and not reasons:
            reasons = ["the release that made them kept no record of the tracker's code"]
        return "; ".join(reasons) or f"that of {info.sequence} was made with another version of the tracker"

    def edited_since(self, info: Info) -> list[str]:
        """The files that a new result has used in another state than this call has known them in."""
        known = {key: digest for key, digest in (info.code or {}).items() if key in self.manifest.code}
        return changed_files(known, self.manifest.code)

    def stored(self, sequence: Sequence) -> Record | None:
        path = self.folder.file(sequence.key)
        try:
            return Record.read(path) if path.exists() else None
        except DamagedFile:
            say(f"{path}: truncated or damaged, so it is made again")
            return None

    def expect_replacement(self, info: Info, reason: str) -> None:
        """For a result on other data. Until all such are replaced, the folder is marked as stale."""
        same_place = self._before is not None and self.manifest.root in (self._before.root, info.source.root)
        if same_place and not self._to_replace:
            self._mark_stale(reason)
        self._to_replace.add(info.key)

    def _mark_stale(self, reason: str) -> None:
        if not self.read_only:
            self.folder.mark_stale(reason)

    def has_failed(self, key: str) -> bool:
        """Whether the last try on the sequence failed. The failure of another version of the tracker does not count."""
        failure = self.folder.failure(key)
        return failure is not None and (failure.outdates_result or failure.version == self.manifest.version())

    def reuse(self, keys: list[str]) -> None:
        """Make these stored results, which are of today's version, the ones that are scored."""
        self._write_manifest()
        for key in keys:
            self.folder.forget_failure(key)
        self._replaced(None)

    def store(self, record: Record) -> None:
        self.manifest.code = self.manifest.code | (record.info.code or {})
        if self._written is None:
            self._refuse_a_rival(self.folder.intact_manifest())
        if self._before is None:  # No result is ever without a manifest.
            self._write_manifest()
        self.folder.store(record)
        self._write_manifest()
        self._replaced(record.info.key)

    def store_failure(self, key: str, cause: str, traceback: str) -> None:
        if self._written is None and (self._before is None or self.folder.is_empty()):
            self._write_manifest()
        version, outdates = self.manifest.version(), key in self._to_replace
        self.folder.store_failure(
            Failure(sequence=key, cause=cause, traceback=traceback, version=version, outdates_result=outdates)
        )
        self._replaced(key)

    def _replaced(self, key: str | None) -> None:
        self._to_replace -= {key}
        if self._written and not self._to_replace:
            self.folder.mark_stale(None)

    def _write_manifest(self) -> None:
        if self._written == self.manifest:
            return
        with locked(self.folder.path, "manifest", timeout=60):
            found = self.folder.intact_manifest()
            self._refuse_a_rival(found)
            if found:  # Another shard may have met further files.
                self.manifest.code = found.code | self.manifest.code
            if found != self.manifest:
                self.folder.write_manifest(self.manifest)
        self._written = self.manifest.model_copy()

    def _refuse_a_rival(self, found: Manifest | None) -> None:
        """Raise if, since this call began, another has stored results here that do not go with its own."""
        if found is None:
            return
        expected = [manifest for manifest in (self._before, self.manifest) if manifest]
        if all(found.settings != manifest.settings for manifest in expected):
            what = "; ".join(found.settings.differences(self.manifest.settings))
        elif self._before is None and found.sequences != self.manifest.sequences:
            what = f"the data in {found.root}"
        else:
            return
        raise InputError(f"{self.folder.path}: another run has just stored other results here ({what}); give --out")


def _infos(folder: TrackerFolder) -> list[Info]:
    """Those of the folder's results that can be read."""
    return [info for path in folder.files() if (info := intact_info(path))]


def other_data(info: Info, sequence: Sequence, frames: FramesToday, root: str) -> str | None:
    """Why a result was not made on the sequence as it is today, in the data folder `root`."""
    if info.annotations != sequence.digest:
        return f"the annotations of {sequence.name} have changed"
    if (info.length, info.partial) != (len(sequence.frames), sequence.partial):
        return f"that of {sequence.name} was made on {info.length} frames, but there are {len(sequence.frames)} now"
    if info.frames:
        return None if frames.fit(info.frames) else f"the frames of {sequence.name} have changed"
    if info.imported or sequence.frames.recipe() or _untouched_since(info, sequence, root):
        return None
    return f"the frames of {sequence.name} may have changed, and the release that made them kept no record of those"


def _untouched_since(info: Info, sequence: Sequence, root: str) -> bool:
    """For a result of format version 1, which has no signature. Videos were decoded in another way then."""
    if info.source.root != root or not isinstance(sequence.frames, ImageFrames):
        return False
    return all(path.stat().st_ctime < info.created for path in sequence.frames.files())
