"""How the loop calls a tracker: in its workspace, in the run's precision, timed, and with its answers checked."""

import signal
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np

from vtbench.data.boxes import Size
from vtbench.plugins.runtime import Stopwatch
from vtbench.plugins.tracker import BaseTracker, Prediction, Prompt, StagedTracker, Step, Tracker
from vtbench.plugins.user_code import Code, adapters_code, is_users
from vtbench.plugins.workspace import Workspace, within
from vtbench.running.plain import Plain
from vtbench.running.watchdog import watched
from vtbench.support.errors import TrackerError, describe
from vtbench.support.machine import cpu_name, peak_host_bytes


class Timed(Protocol):
    @property
    def seconds(self) -> float: ...


@dataclass(frozen=True)
class Status:
    """What is stored of a tracker's process with each result."""

    code: Code
    device: str
    hardware: str
    load_seconds: float
    peak_host_bytes: int
    peak_gpu_bytes: int | None
    changed_state: list[str] = field(default_factory=list)
    """The variables that all its instances share, and that tracking has changed."""


class Runner(ABC):
    """A loaded tracker as the loop sees it. The methods are those of `StagedTracker`, and also return their time."""

    label: str
    oracle: bool
    network: bool
    one_at_a_time: bool
    """Whether it can follow only one object at a time."""
    encoder_key: Hashable
    batch_key: Hashable
    workspace: Workspace | None = None

    def preparing(self) -> AbstractContextManager[None]:
        """Around the wait for frames, which `prepare` may be holding up."""
        return nullcontext()

    @abstractmethod
    def prepare(self, frame: np.ndarray) -> Any: ...

    @abstractmethod
    def encode(self, inputs: list[Any]) -> tuple[list[Any], Timed]: ...

    @abstractmethod
    def begin(self, features: Any, prompt: Prompt, length: int, size: Size) -> tuple[Any, Prediction, Timed]: ...

    @abstractmethod
    def advance(self, steps: list[Step], sizes: list[Size], *, alone: bool) -> tuple[list[Prediction], Timed]:
        """`alone` says whether all the steps are this tracker's own."""

    @abstractmethod
    def end(self, track: Any) -> None: ...

    @abstractmethod
    def status(self) -> Status: ...


class LocalRunner(Runner):
    """Calls a loaded tracker in this process."""

    def __init__(
        self, tracker: BaseTracker, workspace: Workspace | None = None, timeout: float = np.inf, load_seconds: float = 0
    ) -> None:
        self.tracker, self.workspace = tracker, workspace
        self._timeout, self.load_seconds = timeout, load_seconds
        self._changed_state: list[str] = []
        self.label, self.oracle, self.network = tracker.label, tracker.oracle, tracker.network
        self.one_at_a_time = isinstance(tracker, Tracker)
        staged = Plain(tracker) if isinstance(tracker, Tracker) else tracker
        assert isinstance(staged, StagedTracker)
        self._staged, kind = staged, type(staged)
        self._users_prepare = _place_of(kind.prepare) is not None
        self.workspace_stays = False
        """Whether the workspace is entered between calls too."""
        with self._calling():
            self.encoder_key, self.batch_key = staged.encoder_key(), (staged.batch_key(), kind.advance)
            hash((self.encoder_key, self.batch_key))
        # A subclass that changes the features, but inherits their key, must not get or give anyone else's.
        if _overrides_later(kind, "prepare", "encoder_key"):
            self.encoder_key = id(self)
        elif _overrides_later(kind, "encode", "encoder_key"):
            self.encoder_key = self.encoder_key, kind.encode

    @property
    def prepares_on_threads(self) -> bool:
        """A user's `prepare` needs its workspace. Unless that stays entered, it is called with `encode`."""
        return self.workspace_stays or not self._users_prepare

    @contextmanager
    def _calling(self, *, alone: bool = True) -> Iterator[None]:
        with watched(self.label if alone else None, self._timeout), within(self.workspace), _without_exit():
            yield

    @contextmanager
    def _timed(self) -> Iterator[Stopwatch]:
        runtime = self.tracker.runtime
        with (
            runtime.inference() if self.network else nullcontext(),
            Stopwatch(on_gpu=self.network and runtime.on_gpu) as watch,
        ):
            yield watch

    def preparing(self) -> AbstractContextManager[None]:
        return watched(None, self._timeout) if self._users_prepare and self.workspace_stays else nullcontext()

    def prepare(self, frame: np.ndarray) -> Any:
        with _without_exit():
            return self._staged.prepare(frame) if self.prepares_on_threads else frame

    def encode(self, inputs: list[Any]) -> tuple[list[Any], Timed]:
        with self._calling():
            if not self.prepares_on_threads:
                inputs = [self._staged.prepare(frame) for frame in inputs]
            with self._timed() as watch:
                features = list(self._staged.encode(inputs))
        if len(features) != len(inputs):
            raise TrackerError(f"the tracker encoded {len(inputs)} frames into {len(features)} features")
        return features, watch

    def begin(self, features: Any, prompt: Prompt, length: int, size: Size) -> tuple[Any, Prediction, Timed]:
        with self._calling(), self._answering("begin"):
            with self._timed() as watch:
                track, prediction = self._staged.begin(features, prompt, length)
            return track, Prediction.checked(prediction, size), watch

    def advance(self, steps: list[Step], sizes: list[Size], *, alone: bool) -> tuple[list[Prediction], Timed]:
        with self._calling(alone=alone), self._answering("step" if self.one_at_a_time else "advance"):
            with self._timed() as watch:
                answers = self._staged.advance(steps)
            if len(answers) != len(steps):
                raise TrackerError(f"the tracker returned {len(answers)} predictions for {len(steps)} tracks")
            return [Prediction.checked(answer, size) for answer, size in zip(answers, sizes, strict=True)], watch

    @contextmanager
    def _answering(self, method: str) -> Iterator[None]:
        """A wrong answer is found after the tracker has returned, so its traceback does not lead there."""
        try:
            yield
        except Exception as error:
            if place := _place_of(getattr(self.tracker, method, None)):
                error.add_note(f"from `{method}` in {place}")
            raise

    def end(self, track: Any) -> None:
        with self._calling():
            if self.workspace and not self._changed_state:  # First, since `end` may clear it.
                self._changed_state = self.workspace.observer.state.changed()
            self._staged.end(track)

    def status(self) -> Status:
        runtime = self.tracker.runtime
        return Status(
            code=adapters_code() | (self.workspace.code() if self.workspace else {}),
            device=runtime.device if self.network else "cpu",
            hardware=runtime.hardware() if self.network else cpu_name(),
            load_seconds=self.load_seconds,
            peak_host_bytes=peak_host_bytes(),
            peak_gpu_bytes=runtime.peak_gpu_bytes() if self.network else None,
            changed_state=self._changed_state,
        )


@contextmanager
def _without_exit() -> Iterator[None]:
    """Make `sys.exit` and its like an ordinary fault."""
    try:
        yield
    except Exception:
        raise
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) and signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
            raise  # It may be the user's Ctrl-C, which a worker process ignores.
        raise TrackerError(describe(error)) from error


def _place_of(function: Any) -> str | None:
    """The file and line of a function of the user's."""
    code = getattr(function, "__code__", None)
    return f"{code.co_filename}, line {code.co_firstlineno}" if code and is_users(code.co_filename) else None


def _overrides_later(kind: type, method: str, other: str) -> bool:
    """Whether a user's subclass defines `method`, but leaves `other` to a built-in tracker."""
    return _place_of(getattr(kind, method)) is not None and _place_of(getattr(kind, other)) is None
