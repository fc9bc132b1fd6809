"""Finds plugins through entry points, and loads each only when it is used."""

import os
import re
from dataclasses import dataclass
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal

from vtbench.plugins.dataset import Dataset, default_root
from vtbench.plugins.options import Spec
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import BaseTracker
from vtbench.plugins.user_code import ADAPTERS
from vtbench.plugins.workspace import Workspace, within
from vtbench.support.errors import InputError, explain

Kind = Literal["tracker", "dataset", "protocol", "trainer"]


@cache
def installed(kind: Kind) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group=f"vtbench.{kind}s"), key=lambda point: point.name):
        found.setdefault(point.name.lower(), []).append(point)
    return found


def _entry_point(kind: Kind, name: str) -> EntryPoint:
    points = installed(kind).get(name.lower(), [])
    if not points:
        raise InputError(f"unknown {kind} {name!r}; there are: {', '.join(installed(kind))}")
    if len({point.value for point in points}) > 1:
        raise InputError(f"{kind} {name!r} is registered twice: {' and '.join(point.value for point in points)}")
    return points[0]


def plugin(kind: Kind, name: str, base: type) -> Any:
    """The class registered as `name`."""
    point = _entry_point(kind, name)
    with explain(f"{kind} {name!r} cannot be loaded"):
        found = point.load()
    return _subclass(found, kind, name, base)


def _subclass(found: Any, kind: Kind, name: str, base: type) -> Any:
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{kind} {name!r} is not a subclass of vtbench.{kind.title()}")
    return found


def plugin_in_file(kind: Kind, name: str, base: type) -> tuple[Any, Path]:
    """The class that `file.py:Class` names, and the file."""
    file, attribute = _file_and_class(name)
    return _class_in(Workspace(file), file, attribute, kind, base), file


def split_alias(name: str) -> tuple[str, str]:
    """`NAME=file.py:Class` runs a class under another name. Gives that name, if there is one, and the rest."""
    match = re.fullmatch(r"(\w[\w+-]*)=(.+\.py:\w+)", name)
    if match is None or Path(name.rpartition(":")[0]).is_file():  # A path may hold `=` too, as in `lr=0.1/mine.py`.
        return "", name
    return match[1], match[2]


def _file_and_class(name: str) -> tuple[Path, str]:
    file, _, attribute = name.rpartition(":")
    if not Path(file).expanduser().is_file():
        raise InputError(f"{file}: does not exist")
    return Path(file).expanduser().resolve(), attribute


def _class_in(workspace: Workspace, file: Path, name: str, kind: Kind, base: type) -> Any:
    with explain(f"{file.name} cannot be loaded"):
        module = workspace.import_script()
    if not hasattr(module, name):
        raise InputError(f"{file} has no class {name}")
    return _subclass(getattr(module, name), kind, name, base)


@dataclass(frozen=True)
class Origin:
    """Where a tracker's class comes from. Making one runs none of the tracker's code."""

    place: Path | str
    """The user's file, or the installed package."""
    name: str
    """What the tracker is called."""
    class_name: str = ""
    """For one in a file."""

    @classmethod
    def of(cls, name: str) -> "Origin":
        """From a registered name, `file.py:Class`, or `NAME=file.py:Class`."""
        if ".py:" not in name:
            return cls(_entry_point("tracker", name).module.partition(".")[0], name.lower())
        alias, script = split_alias(name)
        file, class_name = _file_and_class(script)
        return cls(file, alias or class_name, class_name)

    @property
    def built_in(self) -> bool:
        return self.place == ADAPTERS

    def workspace(self) -> Workspace | None:
        """A new one. The built-in trackers need none."""
        return None if self.built_in else Workspace(self.place)

    def load_class(self, workspace: Workspace | None) -> type[BaseTracker]:
        if isinstance(self.place, str):
            with within(workspace):
                return plugin("tracker", self.name, BaseTracker)
        assert workspace
        return _class_in(workspace, self.place, self.class_name, "tracker", BaseTracker)

    def create(self, values: dict[str, Any], runtime: Runtime, workspace: Workspace | None) -> BaseTracker:
        """The tracker with its options checked, but its model not loaded."""
        cls = self.load_class(workspace)
        with within(workspace):
            return cls.create(self.name, values, runtime=runtime)


def label_today(name: str, options: dict[str, Any]) -> str | None:
    """The label that a built-in tracker with these options has under today's defaults. None for any other tracker."""
    try:
        origin = Origin.of(name)
        if not origin.built_in or origin.name != name:
            return None
        return origin.load_class(None).Options.parse(name, options).label(name)
    except InputError:
        return None


def open_dataset(spec: Spec | str, root: os.PathLike[str] | str | None = None) -> Dataset:
    """Open a dataset. Its sequences are listed and read only when you ask for them.

    Args:
        spec: NAME or NAME:key=value,...
        root: The dataset's folder. Default: $VTBENCH_DATA/NAME, else the cache.

    Returns:
        The dataset. `select` lists its sequences, and `read` reads one's labels. A `with` block closes it.

    Example:
        >>> with vtbench.open_dataset("demo") as dataset:
        ...     sequences = [dataset.read(entry) for entry in dataset.select([])]
    """
    spec = Spec.parse(spec) if isinstance(spec, str) else spec
    name = spec.name.lower()
    # Absolute, since frames are read on threads while a tracker may be in another directory.
    folder = (default_root(name) if root is None else Path(root).expanduser()).absolute()
    return plugin("dataset", spec.name, Dataset).create(name, spec.values, root=folder)
