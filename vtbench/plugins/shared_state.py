"""Notices when a tracker changes what its instances share: module variables, class attributes, default arguments."""

import sys
import zlib
from collections import deque
from collections.abc import Hashable, Iterable
from itertools import islice
from pathlib import Path
from types import FunctionType, ModuleType, SimpleNamespace
from typing import Any

import numpy as np

from vtbench.plugins.user_code import file_of, is_users

# Bounds that keep a look at a large model or table down to milliseconds.
_DEPTH = 8
_ATTRIBUTE_DEPTH = 2
_ITEMS = 2000
_SAMPLES = 2**16
_HOLDERS = ("argparse", "vtbench.plugins.tracker")
"""Modules whose objects only hold the user's data: arguments, prompts and predictions."""

_Summaries = dict[tuple[str, str], Hashable]
"""By file and variable."""


class SharedState:
    """The variables of the user's modules, as they were when last remembered."""

    def __init__(self) -> None:
        self._modules: dict[str, ModuleType] = {}
        self._summaries: _Summaries = {}

    def watch(self, module: ModuleType) -> None:
        """Remember a module that has just been imported."""
        self._modules[module.__name__] = module
        self._summaries |= _summaries(module)

    def remember(self, more: Iterable[ModuleType]) -> None:
        """Remember all watched modules anew, and `more`."""
        self._modules |= {module.__name__: module for module in more}
        self._summaries = self._now()

    def changed(self) -> list[str]:
        """The names of the variables that are not as they were."""
        now = self._now()
        differing = [key for key in now | self._summaries if now.get(key) != self._summaries.get(key)]
        return [f"{variable} in {Path(file).name}" for file, variable in differing]

    def _now(self) -> _Summaries:
        return {name: value for module in self._modules.values() for name, value in _summaries(module).items()}


def attributes_summary(tracker: object) -> dict[str, Hashable]:
    """A shallow look at a tracker's own attributes, which leaves out its models and its counters."""
    return {
        name: _summary(value, _ATTRIBUTE_DEPTH, set())
        for name, value in vars(tracker).items()
        if isinstance(value, dict | list | tuple | set | deque | np.ndarray) or type(value).__module__ in _HOLDERS
    }


def _summaries(module: ModuleType) -> _Summaries:
    """The classes and functions that a module imports from another are left to that one."""
    file = file_of(module) or module.__name__
    found = {}
    for name, value in _attributes(module).items():
        if isinstance(value, type | FunctionType) and value.__module__ != module.__name__:
            continue
        members = _attributes(value) if isinstance(value, type) else {None: value}
        for member, item in members.items():
            variable = f"{name}.{member}" if member else name
            found[file, variable] = _summary(item, _DEPTH, set())
    return found


def _attributes(owner: Any) -> dict[Any, Any]:
    """Without modules, and without Python's own attributes other than methods."""
    return {
        name: value
        for name, value in list(vars(owner).items())
        if not isinstance(value, ModuleType) and (not str(name).startswith("__") or isinstance(value, FunctionType))
    }


def _summary(value: Any, depth: int, seen: set[int]) -> Hashable:
    """Something that changes when the value does. No code of the user's is run for it."""
    kind = type(value)
    if value is None or issubclass(kind, bool | int | float | str | bytes | np.generic):
        return value if value == value else "NaN"
    if id(value) in seen or not depth:
        return id(value)
    seen.add(id(value))
    if issubclass(kind, np.ndarray) and not value.dtype.hasobject:
        return value.shape, zlib.crc32(np.asarray(value).flat[:: value.size // _SAMPLES + 1].tobytes())
    torch = sys.modules.get("torch")
    if torch and issubclass(kind, getattr(torch, "Tensor", ())):
        return id(value), None if value.is_inference() else value._version
    parts = _parts(value)
    if parts is None:
        return id(value)
    return hash(tuple(_summary(part, depth - 1, seen) for part in parts))


def _parts(value: Any) -> list[Any] | None:
    """What a container, or an object of the user's, holds. None for anything else."""
    kind = type(value)
    if issubclass(kind, dict):
        return [dict.__len__(value), *(part for item in islice(dict.items(value), _ITEMS) for part in item)]
    for container in (list, tuple, set, frozenset, deque):
        if issubclass(kind, container):
            return [container.__len__(value), *islice(container.__iter__(value), _ITEMS)]
    if kind in (staticmethod, classmethod):
        return [value.__func__]
    if kind is FunctionType:
        if not is_users(value.__code__.co_filename):
            return None
        cells = [cell.cell_contents for cell in value.__closure__ or () if "empty" not in repr(cell)]
        return [value.__defaults__, value.__kwdefaults__, vars(value), *cells]
    if issubclass(kind, type | ModuleType):
        return None
    if not _holds_users_data(kind):  # Of a library's object, such as a Kalman filter, only its arrays.
        return [item for item in _own_dictionary(value).values() if type(item) is np.ndarray] or None
    slots = [getattr(value, name, None) for name in getattr(kind, "__slots__", ())]
    return [_own_dictionary(value), *slots]


def _own_dictionary(value: Any) -> dict[str, Any]:
    try:
        return object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}


def _holds_users_data(kind: type) -> bool:
    if kind is SimpleNamespace or kind.__module__ in _HOLDERS:
        return True
    module = sys.modules.get(kind.__module__)
    return module is None or is_users(file_of(module) or "<built-in>")
