"""Imports, identifies and loads trackers in this process."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from vtbench.plugins.options import Spec
from vtbench.plugins.registry import Origin
from vtbench.plugins.runtime import Runtime
from vtbench.plugins.tracker import BaseTracker, Tracker
from vtbench.plugins.user_code import file_hash
from vtbench.plugins.workspace import Workspace, within
from vtbench.running.plan import LOADING_TIMEOUTS, Setup, Variant
from vtbench.running.runners import LocalRunner, is_offline
from vtbench.running.watchdog import watched
from vtbench.store.manifest import Settings
from vtbench.support.errors import InputError, explain


class Loader:
    """The trackers of one file or package share a workspace, and all share the runtime's models."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.runtime = Runtime(setup.device, setup.precision, compiled=setup.compiled)
        self._workspaces: dict[Path | str, Workspace | None] = {}
        self._remembered: set[Workspace] = set()

    def workspace(self, spec: Spec) -> Workspace | None:
        origin = Origin.of(spec.name)
        if origin.place not in self._workspaces:
            self._workspaces[origin.place] = origin.workspace()
        return self._workspaces[origin.place]

    @contextmanager
    def _loading(self, spec: Spec) -> Iterator[Workspace | None]:
        """The built-in trackers may take as long as their downloads do."""
        workspace = self.workspace(spec)
        if workspace is None:
            yield None
            return
        with watched(spec.name, LOADING_TIMEOUTS * self.setup.timeout), workspace.setting_up():
            yield workspace

    def load_class(self, spec: Spec) -> type[BaseTracker]:
        with self._loading(spec) as workspace:
            return Origin.of(spec.name).load_class(workspace)

    def create(self, spec: Spec) -> BaseTracker:
        """The tracker with its options checked, but its model not loaded."""
        with self._loading(spec) as workspace:
            return Origin.of(spec.name).create(spec.values, self.runtime, workspace)

    def expand(self, spec: Spec, shared: dict[str, Any]) -> list[Spec]:
        """A sweep's variants, with each of the `shared` options that the tracker has and does not set itself."""
        fields = self.load_class(spec).Options.model_fields
        given = {key: value for key, value in shared.items() if key in fields}
        return Spec(spec.name, given | spec.values).variants()

    def describe(self, spec: Spec, shared: dict[str, Any]) -> list[Variant]:
        """Fetches the weights if need be, but does not load them."""
        return [self._variant(item, self.create(item)) for item in self.expand(spec, shared)]

    def _variant(self, spec: Spec, tracker: BaseTracker) -> Variant:
        with self._loading(spec) as workspace, within(workspace), explain(f"{tracker.label} has no weights"):
            weights = [Path(path).absolute() for path in tracker.weights()]
        version = str(tracker.version)
        if workspace:
            for path in weights:
                workspace.observer.files.ignore(path)
            for value in dict(tracker.options).values():
                if isinstance(value, str | Path):
                    workspace.observer.files.named(str(value), workspace.home)
            if workspace.imported:
                version += f"+{_joined(workspace.imported)[:16]}"
        hashes = [file_hash(path) for path in weights]
        settings = Settings(
            adapter=tracker.name,
            adapter_version=version,
            options=tracker.options.model_dump(mode="json"),
            weights=_joined(hashes) if hashes else None,
            precision=self.runtime.precision if tracker.network else None,
            oracle=tracker.oracle,
            offline=is_offline(tracker),
            compiled=self.runtime.compiled,
        )
        return Variant(
            tracker.label,
            spec,
            settings,
            code=workspace.code() if workspace else {},
            home=workspace.home if workspace else Path.cwd(),
            plain=isinstance(tracker, Tracker),
            on_gpu=tracker.network and self.runtime.on_gpu,
            takes_points=tracker.takes_points,
        )

    def load(self, spec: Spec, expected: Settings | None = None) -> LocalRunner:
        """The tracker with its model loaded. It must still be what `describe` has found."""
        tracker = self.create(spec)
        if expected and (changes := expected.differences(self._variant(spec, tracker).settings)):
            raise InputError(
                f"{tracker.label} has changed since the run began, or is not the same on a worker "
                f"({'; '.join(changes)})"
            )
        began = time.perf_counter()
        with self._loading(spec) as workspace, within(workspace), explain(f"{tracker.label} cannot be loaded"):
            tracker.load()
            if tracker.network:
                self.runtime.wait()
        seconds = time.perf_counter() - began
        # Only after the first, so that a second variant which overwrites what the first has set is noticed too.
        if workspace and workspace not in self._remembered:
            workspace.remember_state()
            self._remembered.add(workspace)
        return LocalRunner(tracker, workspace, self.setup.timeout, seconds)


def _joined(hashes: list[str]) -> str:
    return hashes[0] if len(hashes) == 1 else hashlib.sha256(" ".join(hashes).encode()).hexdigest()
