"""The manifest: what a tracker's results on a dataset were made with."""

import hashlib
import json
from typing import Any

from pydantic import BaseModel

from vtbench.plugins.dataset import Dataset
from vtbench.plugins.options import spell
from vtbench.plugins.user_code import ABSENT, Code, changed_files, is_adapter_key
from vtbench.store.record import FORMAT_VERSION, Info, Source


class Settings(BaseModel):
    """All that must agree for a stored result to be reused, besides the tracker's files and the sequence."""

    adapter: str
    adapter_version: str
    """For a tracker in a file, with a hash of its modules, so that a report or a baseline shows which it was."""
    options: dict[str, Any] = {}
    weights: str | None = None
    """SHA-256 of the weight files."""
    prompt: str | None = None
    precision: str | None = None
    plan: str | None = None
    """The version of a user's protocol that has planned the starts."""
    oracle: bool = False
    offline: bool = False
    compiled: bool = False

    @property
    def fingerprint(self) -> str:
        values = self.model_dump()
        for newer in ("plan", "offline", "compiled"):  # Format version 1 has none of these.
            if not values[newer]:
                del values[newer]
        return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()

    def flat(self) -> dict[str, Any]:
        values = self.model_dump()
        options = values.pop("options")
        return {key.replace("_", " "): value for key, value in values.items()} | {
            f"option {key}": value for key, value in options.items()
        }

    def differences(self, new: "Settings") -> list[str]:
        """Each as `what: old -> new`."""
        before, after = self.flat(), new.flat()
        return [
            f"{key}: {spell(before.get(key))} -> {spell(after.get(key))}"
            for key in before | after
            if before.get(key) != after.get(key)
        ]


class Manifest(BaseModel):
    format_version: int = FORMAT_VERSION
    tracker: str
    dataset: str
    """The labels, as tables show them."""
    renamed_from: str | None = None
    """The tracker's own label, if the user has given its results another."""
    dataset_name: str
    protocols: tuple[str, ...]
    """The dataset's, in its order of preference."""
    planned_by: str | None = None
    """The label of the protocol that has planned the starts, if one has. No other can score these results."""
    settings: Settings
    sequences: list[str]
    """`subset/name` of every sequence that the dataset lists, whether or not it was run."""
    root: str = ""
    """Where the dataset was last seen."""
    code: Code = {}
    """All the user's files that any of the results depends on, as they were at the last run."""
    always_used: list[str] = []
    """Those of them that importing the tracker uses. A result that lacks one was made before it was added."""

    @classmethod
    def of(cls, tracker: str, dataset: Dataset, label: str, settings: Settings, code: Code) -> "Manifest":
        """`label` is the dataset's in the run folder."""
        return cls(
            tracker=tracker,
            dataset=label,
            dataset_name=dataset.name,
            protocols=dataset.protocols,
            settings=settings,
            sequences=[entry.key for entry in dataset.entries],
            root=Source.root_of(dataset),
            code=code,
            always_used=sorted(key for key, digest in code.items() if digest),
        )

    @property
    def made_as(self) -> str:
        """The label that the tracker had when it ran."""
        return self.renamed_from or self.tracker

    def holds(self, info: Info) -> bool:
        """Whether a result is of the version of the tracker that this manifest describes."""
        if info.fingerprint != self.settings.fingerprint:
            return False
        if info.code is None:  # Format version 1 cannot vouch for a user's code.
            return all(map(is_adapter_key, self.code))
        return not self.changed_files(info.code)

    def changed_files(self, used: Code | None) -> list[str]:
        """The names of the files that are not as they were for a result that has `used` these."""
        if used is None:
            return []
        return changed_files(dict.fromkeys(self.always_used, ABSENT) | used, self.code)

    def version(self) -> str:
        """A hash of the settings and the files."""
        text = repr((self.settings.fingerprint, sorted(self.code.items()), self.always_used))
        return hashlib.sha256(text.encode()).hexdigest()[:16]
