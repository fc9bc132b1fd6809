"""Sees which of the user's files a tracker imports, runs or reads, through Python's import and audit hooks."""

import os
import sys
import tempfile
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from importlib.util import cache_from_source
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

from vtbench.plugins.shared_state import SharedState
from vtbench.plugins.used_files import UsedFiles
from vtbench.plugins.user_code import is_users

_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "_frozen_importlib_external")

_EVENTS = frozenset({"exec", "open", "import", "subprocess.Popen", "ctypes.dlopen", "os.system"})

_current: "Observer | None" = None
_busy = threading.local()


class Observer:
    """While it is observing, what Python imports, runs and opens is put down to its tracker."""

    def __init__(self, folder: Path | None) -> None:
        """`folder` is that of the tracker's script, if it has one."""
        self.folder = folder
        self.files = UsedFiles(folder)
        self.state = SharedState()

    @contextmanager
    def observing(self) -> Iterator[None]:
        global _current
        _install_hooks()
        outer, _current = _current, self
        try:
            yield
        finally:
            _current = outer


def current_folder() -> Path | None:
    """That of the user's tracker that is being called."""
    return _current.folder if _current else None


class FreshLoader(SourceFileLoader):
    """Python trusts cached bytecode if the source has the same size and second, which misses a quick edit."""

    def get_code(self, fullname: str) -> CodeType | None:
        cached, source = Path(cache_from_source(self.path)), Path(self.path)
        if cached.is_file() and cached.stat().st_mtime > source.stat().st_ctime + 1:
            return super().get_code(fullname)
        return self.source_to_code(source.read_bytes(), self.path)

    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        if _current:
            _current.state.watch(module)


class _Finder:
    """Finds modules as Python does, but has the user's loaded by `FreshLoader`."""

    observes = True
    """Tells `user_code` to pass it by."""

    @classmethod
    def find_spec(cls, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if _current is None:
            return None
        folder = _current.folder if path is None else None  # Only top-level modules are looked for there.
        by_user, spec = is_users(_importing_file()), None
        if folder and not by_user:  # A library that imports `sam2` must not get a `sam2.py` beside the script.
            spec = PathFinder.find_spec(name, [entry for entry in sys.path if entry != str(folder)])
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = spec or finder.find_spec(name, path, target)
        if folder and by_user and spec is None:  # An optional import, which counts once the file is there.
            _current.files.add(folder / f"{name}.py")
        if spec and spec.origin and type(spec.loader) is SourceFileLoader and is_users(spec.origin):
            spec.loader = FreshLoader(name, spec.origin)
        return spec


def _importing_file() -> str:
    frame = sys._getframe(2)  # The caller of `find_spec`.
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] in _IMPORT_MACHINERY:
        frame = frame.f_back
    return frame.f_code.co_filename


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if _current is None or event not in _EVENTS or hasattr(_busy, "auditing"):
        return
    _busy.auditing = True  # Looking at one file opens others.
    try:
        _observe(_current, event, arguments)
    finally:
        del _busy.auditing


def _observe(observer: Observer, event: str, arguments: tuple[Any, ...]) -> None:
    """The events and their arguments are those of https://docs.python.org/3/library/audit_events.html."""
    files = observer.files
    if event == "exec":
        file = getattr(arguments[0], "co_filename", "<none>")
        files.executed(file)
        if is_users(file):
            files.named_in(arguments[0])
    elif event == "open":
        if not isinstance(arguments[0], int):
            file, flags = os.fsdecode(arguments[0]), arguments[2]
            if not flags & (os.O_WRONLY | os.O_TRUNC):
                files.read(file)
            if flags & (os.O_WRONLY | os.O_RDWR):
                files.opened_to_write(file)
    else:
        # A compiled library that is being loaded, or the words of a command that is being started.
        named = arguments[1] if event in ("import", "subprocess.Popen") else arguments[0]
        items = named if isinstance(named, list | tuple) else [named]
        texts = [os.fsdecode(item) for item in items if isinstance(item, str | bytes | os.PathLike)]
        directory = Path(os.fsdecode(arguments[2] or ".")) if event == "subprocess.Popen" else Path()
        files.started([*texts, *" ".join(texts).split()], directory)


@cache
def _install_hooks() -> None:
    tempfile.gettempdir()
    is_users(__file__)  # These first calls look around, which they must not do from within a hook.
    sys.meta_path.insert(sys.meta_path.index(PathFinder), _Finder)
    sys.addaudithook(_audit)
