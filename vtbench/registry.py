"""Finds trackers, datasets and trainers through entry points, and loads each only when it is used."""

import importlib.util
import os
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any, Literal

from vtbench.dataset import Dataset, default_root
from vtbench.errors import InputError, explain
from vtbench.files import sha256
from vtbench.options import Spec
from vtbench.runtime import Runtime
from vtbench.tracker import BaseTracker

Kind = Literal["tracker", "dataset", "trainer"]


@cache
def installed(kind: Kind) -> dict[str, list[EntryPoint]]:
    found: dict[str, list[EntryPoint]] = {}
    for point in sorted(entry_points(group=f"vtbench.{kind}s"), key=lambda point: point.name):
        found.setdefault(point.name.lower(), []).append(point)
    return found


def plugin(kind: Kind, name: str, base: type) -> Any:
    """The class registered as `name`, or for a tracker the class that `file.py:Class` names."""
    points = installed(kind).get(name.lower(), [])
    from_file = kind == "tracker" and ".py:" in name
    if not points and not from_file:
        raise InputError(f"unknown {kind} {name!r}; there are: {', '.join(installed(kind))}")
    if len({point.value for point in points}) > 1:
        raise InputError(f"{kind} {name!r} is registered twice: {' and '.join(point.value for point in points)}")
    with explain(f"{kind} {name!r} cannot be loaded"):
        found = _from_file(name) if from_file else points[0].load()
    if not (isinstance(found, type) and issubclass(found, base)):
        raise InputError(f"{kind} {name!r} is not a subclass of vtbench.{kind.title()}")
    return found


def _from_file(name: str) -> Any:
    file, _, attribute = name.rpartition(":")
    path = Path(file).expanduser()
    module_name = f"vtbench_file_{sha256(path)[:16]}"
    if module_name not in sys.modules:
        spec = importlib.util.spec_from_file_location(module_name, path)
        assert spec is not None and spec.loader is not None
        sys.modules[module_name] = module = importlib.util.module_from_spec(spec)
        sys.path.append(str(path.resolve().parent))  # So that it can import its neighbours.
        try:
            # Compiled from the source each time: cached bytecode can miss an edit made within the same second.
            exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
        except BaseException:
            del sys.modules[module_name]
            raise
    if not hasattr(sys.modules[module_name], attribute):
        raise InputError(f"{path} has no class {attribute}")
    return getattr(sys.modules[module_name], attribute)


def instantiate(cls: type, name: str, values: dict[str, Any]) -> Any:
    options = cls.Options.parse(name, values)  # type: ignore[attr-defined]
    with explain(f"{name} cannot be created"):
        instance = cls()
    instance.name, instance.options = name, options
    return instance


def create_tracker(spec: Spec, runtime: Runtime) -> BaseTracker:
    """The tracker with its options checked, but its model not loaded."""
    cls = plugin("tracker", spec.name, BaseTracker)
    from_file = ".py:" in spec.name
    tracker = instantiate(cls, spec.name.rpartition(":")[2] if from_file else spec.name.lower(), spec.values)
    tracker.runtime = runtime
    if from_file:  # Any edit of the file makes it another version.
        tracker.version = f"{cls.version}+{sha256(Path(spec.name.rpartition(':')[0]).expanduser())[:16]}"
    return tracker


def open_dataset(spec: Spec | str, root: os.PathLike[str] | str | None = None) -> Dataset:
    spec = Spec.parse(spec) if isinstance(spec, str) else spec
    dataset = instantiate(plugin("dataset", spec.name, Dataset), spec.name.lower(), spec.values)
    dataset.root = Path(root).expanduser() if root is not None else default_root(dataset.name)
    return dataset
