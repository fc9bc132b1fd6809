"""Gives a user's tracker what its script would have in a process of its own, and notes the files that it uses.

Two trackers may each import a `model.py` from their own folders, change the working directory or read `sys.argv`.
A workspace puts a tracker's modules, import path, directory and arguments in place for a call, and takes them away
after it.
"""

import os
import sys
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec, spec_from_loader
from pathlib import Path
from types import ModuleType
from typing import cast

from vtbench.plugins import user_code
from vtbench.plugins.observer import FreshLoader, Observer
from vtbench.plugins.user_code import Code, file_of, is_users


class Workspace:
    def __init__(self, place: Path | str) -> None:
        """`place` is the tracker's file, as an absolute path, or the name of its installed package."""
        self._script = place if isinstance(place, Path) else None
        self.home = self._script.parent if self._script else user_code.folder_of(str(place))
        """The folder from which its files are named."""
        self.observer = Observer(self.home if self._script else None)
        self.imported: list[str] = []
        """The digests of the script, and of the modules of its own that it imports at once."""
        self._modules: dict[str, ModuleType] = {}
        self._neighbours = {path.stem for path in self.home.iterdir()} if self._script else set()
        self._common_path = tuple(sys.path)
        self._path = [str(self.home), *self._common_path] if self._script else list(self._common_path)
        self._directory = Path.cwd()
        self._arguments = [str(place)]
        self._inside = False
        self._module_name = _module_name(self._script) if self._script else ""

    @contextmanager
    def entered(self) -> Iterator[None]:
        if self._inside:
            yield
            return
        path, arguments, directory = list(sys.path), sys.argv, Path.cwd()
        os.chdir(self._directory)
        hidden = {name: sys.modules.pop(name) for name in self._clashing()}
        known = set(sys.modules)
        sys.modules.update(self._modules)
        self._inside, sys.path[:], sys.argv = True, self._path, self._arguments
        try:
            with self.observer.observing():
                yield
        finally:
            for name in sys.modules.keys() - known:
                if name in self._modules or self._owns(name, sys.modules[name]):
                    self._modules[name] = sys.modules[name]
            for name in self._modules:
                sys.modules.pop(name, None)
            sys.modules.update(hidden)
            self._path, self._arguments = list(sys.path), sys.argv
            self._inside, sys.path[:], sys.argv = False, path, arguments
            try:
                self._directory = Path.cwd()
            finally:
                os.chdir(directory)

    @contextmanager
    def setting_up(self) -> Iterator[None]:
        self.observer.files.setting_up = True
        try:
            yield
        finally:
            self.observer.files.setting_up = False

    def _owns(self, name: str, module: ModuleType) -> bool:
        """Whether the module is a user's that lies beside the script, or that others would not find by its name.

        Compiled modules are left to the process, since they can be loaded only once.
        """
        places = [place for place in _places(module) if place.suffix in ("", ".py") and is_users(str(place))]
        if not places:
            return False
        if self._is_neighbour(name, places):
            return True
        return not user_code.is_importable(name, str(places[0]), self._common_path)

    def _is_neighbour(self, name: str, places: list[Path]) -> bool:
        top = name.partition(".")[0]
        beside = (place == self.home / f"{top}.py" or place.is_relative_to(self.home / top) for place in places)
        return self._script is not None and any(beside)

    def _clashing(self) -> list[str]:
        """The modules of this process that are someone else's, but have the name of one of the tracker's."""
        tops = {name for name in self._modules if name in sys.modules}
        for name in self._neighbours & sys.modules.keys() - {"__main__"}:
            places = _places(sys.modules[name])
            if any(is_users(str(place)) for place in places) and not self._is_neighbour(name, places):
                tops.add(name)
        return [name for name in sys.modules if name.partition(".")[0] in tops] if tops else []

    def import_script(self) -> ModuleType:
        """The tracker's file as a module. It is run once."""
        if not self.imported:
            loader = FreshLoader(self._module_name, str(self._script))
            module = module_from_spec(cast(ModuleSpec, spec_from_loader(self._module_name, loader)))
            with self.entered():
                sys.modules[self._module_name] = module
                loader.exec_module(module)
            files = [Path(file) for file in map(file_of, self._modules.values()) if file]
            self.imported = sorted(self.observer.files.add(file) for file in files)
        return self._modules[self._module_name]

    def _common_modules(self) -> dict[str, ModuleType]:
        """The user's modules that all trackers of this process share, such as those of an editable install."""
        with self.entered():
            return {
                name: module
                for name, module in list(sys.modules.items())
                if not name.startswith("__")
                and is_users(file_of(module) or "<built-in>")
                and not self._owns(name, module)
            }

    def remember_state(self) -> None:
        """Take the variables of the user's modules, as they are now, for their proper values."""
        self.observer.state.remember(self._common_modules().values())

    def code(self) -> Code:
        """The user's files that the tracker has used so far."""
        keys = {}
        for name, module in self._common_modules().items():
            file = Path(str(file_of(module)))
            self.observer.files.executed(str(file))
            keys[file] = user_code.import_key(name, str(file), self._common_path)
        used = self.observer.files.digests()
        return {keys.get(file) or user_code.path_key(file, self.home): digest for file, digest in used.items()}


def within(workspace: Workspace | None) -> AbstractContextManager[None]:
    return workspace.entered() if workspace else nullcontext()


def _module_name(script: Path) -> str:
    """Its own, by which the processes that it spawns can import it, unless that would hide another module."""
    name = script.stem
    is_free = name.isidentifier() and name not in sys.modules and not user_code.names_a_library(name)
    return name if is_free else "vtbench_tracker_file"


def _places(module: ModuleType) -> list[Path]:
    """A module's file or, for a package without an `__init__.py`, its folders."""
    file = file_of(module)
    places = [file] if file else getattr(getattr(module, "__dict__", {}).get("__path__"), "_path", [])
    return [Path(place).parent.resolve() / Path(place).name for place in places]
