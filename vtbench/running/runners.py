"""How the loop calls a tracker: in its workspace, in the run's precision, timed, and with its answers checked."""

import inspect
import signal
from abc import ABC, abstractmethod
from collections.abc import Hashable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from numbers import Integral
from typing import Any, cast

import numpy as np

from vtbench.data.boxes import Size
from vtbench.plugins.runtime import Stopwatch, Timed
from vtbench.plugins.shared_state import attributes_summary
from vtbench.plugins.tracker import BaseTracker, Prediction, Prompt, StagedTracker, Step, Tracker
from vtbench.plugins.user_code import Code, adapters_code, is_users
from vtbench.plugins.workspace import Workspace, within
from vtbench.running.faults import Fault
from vtbench.running.plain import Plain
from vtbench.running.plan import LOADING_TIMEOUTS
from vtbench.running.watchdog import watched
from vtbench.support.console import say
from vtbench.support.errors import InputError, TrackerError, describe
from vtbench.support.machine import cpu_name, peak_host_bytes


@dataclass(frozen=True)
class _Sum:
    parts: list[Timed]

    @property
    def seconds(self) -> float:
        return sum(part.seconds for part in self.parts)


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
    output: str = ""
    """What it has printed on the sequence, if it is another program."""


class Runner(ABC):
    """A loaded tracker as the loop sees it. The methods are those of `StagedTracker`, and also return their time."""

    label: str
    oracle: bool
    offline: bool
    network: bool
    one_at_a_time: bool
    """Whether it can follow only one object at a time."""
    encoder_key: Hashable
    batch_key: Hashable
    workspace: Workspace | None = None

    def preparing(self) -> AbstractContextManager[None]:
        """Around the wait for frames, which `prepare` may be holding up."""
        return nullcontext()

    def warm_up_shapes(self, frames: int, tracks: int) -> None:  # noqa: B027
        """Nothing, unless the tracker takes batches."""

    @abstractmethod
    def prepare(self, frame: np.ndarray) -> Any: ...

    @abstractmethod
    def encode(self, inputs: list[Any]) -> tuple[list[Any], Timed]: ...

    @abstractmethod
    def begin(self, features: Any, prompt: Prompt, length: int, size: Size) -> tuple[Any, Prediction, Timed]: ...

    @abstractmethod
    def advance(self, steps: list[Step], sizes: list[Size], *, all_own: bool) -> tuple[list[Prediction], Timed]:
        """`all_own` says whether all the steps are this tracker's own."""

    @abstractmethod
    def revise(self, track: Any, seen: int, size: Size, *, final: bool) -> tuple[Mapping[int, Prediction], Timed]:
        """`seen` counts the track's frames so far."""

    @abstractmethod
    def close(self) -> None: ...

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
        self.offline = is_offline(tracker)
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
        if workspace and (self._users_prepare or _place_of(kind.encode)):
            self.encoder_key = self.encoder_key, self._own_encoding(kind, workspace)
        self._attributes = attributes_summary(tracker) if workspace else {}
        self.has_company = False
        """Whether it may follow several objects at once, so that state on the tracker itself is shared too."""

    def _own_encoding(self, kind: type[StagedTracker], workspace: Workspace) -> Hashable:
        """What keeps the features that a user's code makes from those of others who give the same key."""
        if _place_of(kind.encoder_key):  # Copies of one project have the same keys, but perhaps other models.
            return workspace.home
        return id(self) if self._users_prepare else kind.encode  # The key is inherited, and does not know of these.

    @property
    def prepares_on_threads(self) -> bool:
        """A user's `prepare` needs its workspace. Unless that stays entered, it is called with `encode`."""
        return self.workspace_stays or not self._users_prepare

    @contextmanager
    def _calling(self, *, all_own: bool = True) -> Iterator[None]:
        with watched(self.label if all_own else None, self._timeout), within(self.workspace), _without_exit():
            yield

    @contextmanager
    def _timed(self) -> Iterator[Timed]:
        runtime, time = self.tracker.runtime, _Sum([])
        with (
            runtime.inference() if self.network else nullcontext(),
            Stopwatch(on_gpu=self.network and runtime.on_gpu) as watch,
        ):
            try:
                yield time
            finally:
                time.parts.extend([watch, *runtime.take_charges()])

    def preparing(self) -> AbstractContextManager[None]:
        return watched(None, self._timeout) if self._users_prepare and self.workspace_stays else nullcontext()

    def warm_up_shapes(self, frames: int, tracks: int) -> None:
        """It may compile, and so has as long as loading has."""
        with watched(self.label, LOADING_TIMEOUTS * self._timeout), within(self.workspace), _without_exit():
            with self._timed():
                self._staged.warm_up_shapes(frames, tracks)
            self.tracker.runtime.wait()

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

    def advance(self, steps: list[Step], sizes: list[Size], *, all_own: bool) -> tuple[list[Prediction], Timed]:
        with self._calling(all_own=all_own), self._answering("step" if self.one_at_a_time else "advance"):
            with self._timed() as watch:
                answers = self._staged.advance(steps)
            if len(answers) != len(steps):
                raise TrackerError(f"the tracker returned {len(answers)} predictions for {len(steps)} tracks")
            return [Prediction.checked(answer, size) for answer, size in zip(answers, sizes, strict=True)], watch

    def revise(self, track: Any, seen: int, size: Size, *, final: bool) -> tuple[Mapping[int, Prediction], Timed]:
        with self._calling(), self._answering("revise"):
            with self._timed() as watch:
                answers = self._staged.revise(track, final) or {}
            if not isinstance(answers, Mapping):
                raise TrackerError(
                    f"`revise` returned a {type(answers).__name__}, not a dictionary of answers by frame"
                )
            if unseen := [frame for frame in answers if not isinstance(frame, Integral) or not 0 <= frame < seen]:
                raise TrackerError(f"the tracker revised frame {unseen[0]!r}, but has seen only 0 to {seen - 1}")
            if not self.one_at_a_time and not _place_of(type(self._staged).revise):
                # A built-in tracker's need no check, and are made one by one as they are stored.
                return cast(Mapping[int, Prediction], answers), watch
            return {frame: Prediction.checked(answer, size) for frame, answer in answers.items()}, watch

    def close(self) -> None:
        """The results are stored by now, so a fault is only told."""
        try:
            with self._calling():
                self.tracker.close()
        except Exception as error:
            say(f"{self.label} failed in `close`: {Fault.of(error)}")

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
                self._changed_state = self.workspace.observer.state.changed() + self._changed_attributes()
            self._staged.end(track)

    def _changed_attributes(self) -> list[str]:
        now = attributes_summary(self.tracker) if self.has_company else {}
        return [f"self.{name}" for name, summary in now.items() if summary != self._attributes.get(name)]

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


def is_offline(tracker: BaseTracker) -> bool:
    """Only the class can say so, since an instance may have an attribute of that name for reasons of its own."""
    kind = type(tracker)
    revise = getattr(kind, "revise", None)
    if kind.offline is not True and revise and _place_of(revise) and "final" in inspect.signature(revise).parameters:
        raise InputError(f"{tracker.label} has a method `revise`, so it must say `offline = True`")
    return kind.offline is True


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
