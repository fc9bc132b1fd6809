"""What a dataset reader is."""

import os
from abc import ABC, abstractmethod
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import cached_property
from pathlib import Path
from typing import Any, ClassVar

import platformdirs
from pydantic import Field

from vtbench.data.frames import Rotation
from vtbench.data.sequence import PromptKind, Sequence, sequence_key
from vtbench.io.finding import subfolders
from vtbench.plugins.base import Plugin
from vtbench.plugins.options import Options
from vtbench.support.errors import InputError


class DatasetOptions(Options):
    rotation: Rotation = Field("refuse", description="what to do with an EXIF rotation tag on a frame")


@dataclass(frozen=True)
class Entry:
    """A sequence as a dataset lists it, before its labels are read."""

    name: str
    subset: str = "all"
    location: Any = None
    """Whatever `load` needs. None if the dataset names the sequence but it is not on disk."""

    @property
    def key(self) -> str:
        return sequence_key(self.subset, self.name)


class Dataset(Plugin, ABC):
    """A reader. `self.options` and `self.root` are there from the constructor on."""

    Options: ClassVar[type[Options]] = DatasetOptions
    protocols: tuple[str, ...]
    """Per-frame scores are stored for each of these. The default is the first that can score all results."""
    prompt: ClassVar[PromptKind | None] = None
    """The default prompt. None is a mask if the sequences have masks, else a box."""
    layout: ClassVar[str] = ""
    """What the root holds, for messages."""
    source: ClassVar[str] = ""
    """Where to get the data by hand."""
    generated: ClassVar[bool] = False

    root: Path

    @abstractmethod
    def scan(self) -> list[Entry]:
        """The sequences under `root`, without reading their labels. Empty if the data is not there."""

    @abstractmethod
    def load(self, entry: Entry) -> Sequence:
        """Read one sequence's labels."""

    def download(self) -> None:
        """Fetch the data into `root`. Readers override this where the data has a stable public address."""
        raise InputError(f"{self.name} cannot be downloaded automatically. {self.how_to_get()}")

    def how_to_get(self) -> str:
        place = f"give --data-root the folder that holds {self.layout}"
        if type(self).download is not Dataset.download:
            return f"Get it with `vtbench datasets download {self.label}`, or {place}."
        return f"Get it from {self.source}, and {place}." if self.source else f"To use it, {place}."

    @cached_property
    def entries(self) -> list[Entry]:
        entries = self.scan()
        if not any(entry.location is not None for entry in entries):
            fault = f"no {self.label} data here" if self.root.exists() else "does not exist"
            raise InputError(f"{self.root}: {fault}. {self._nearby() or self.how_to_get()}")
        if len({entry.key for entry in entries}) < len(entries):
            keys = [entry.key for entry in entries]
            raise InputError(f"{self.root}: {next(k for k in keys if keys.count(k) > 1)} is listed twice")
        return entries

    def _nearby(self) -> str | None:
        """Advice for a root that is one level too high or too low."""
        if not self.root.is_dir():
            return None
        for folder in [self.root.resolve().parent, *subfolders(self.root)[:50]]:
            try:
                with self.create(self.name, dict(self.options), root=folder) as other:
                    if any(entry.location is not None for entry in other.scan()):
                        return f"It is one level away: use --data-root '{folder}'"
            except (InputError, OSError):
                continue
        return None

    def select(self, patterns: list[str]) -> list[Entry]:
        """The sequences on disk whose name, or `subset/name`, matches a glob in any letter case. All without one."""
        entries = [entry for entry in self.entries if entry.location is not None]
        for pattern in patterns:
            if not any_matches(entries, pattern):
                names = ", ".join(entry.name for entry in entries[:50])
                raise InputError(f"no sequence of {self.label} on disk matches {pattern!r}; there are: {names}")
        return [entry for entry in entries if not patterns or matches(entry.subset, entry.name, patterns)]

    def read(self, entry: Entry) -> Sequence:
        """`load`, with the checks that every sequence must pass."""
        sequence = self.load(entry)
        if not sequence.targets:
            raise InputError(f"{self.root}: {entry.name} has no box or mask to start from; all its labels are empty")
        return sequence


def matches(subset: str, name: str, patterns: list[str]) -> bool:
    texts = name.casefold(), sequence_key(subset, name).casefold()
    return any(text == p.casefold() or fnmatchcase(text, p.casefold()) for text in texts for p in patterns)


def any_matches(entries: list[Entry], pattern: str) -> bool:
    return any(matches(entry.subset, entry.name, [pattern]) for entry in entries)


def default_root(name: str) -> Path:
    """`$VTBENCH_DATA/<name>`, else that folder in the user's cache."""
    return Path(os.environ.get("VTBENCH_DATA") or platformdirs.user_cache_path("vtbench") / "datasets") / name
