"""A tracker's fault as text, which can cross between processes and be stored."""

import re
import traceback
from dataclasses import dataclass

from vtbench.plugins.user_code import is_users
from vtbench.support.errors import TrackerError, describe

_DUMPED_FRAME = re.compile(r'File "(.+)", line (\d+) in ')


@dataclass(eq=False)
class Fault(TrackerError):
    cause: str
    """One line, which ends with the user's file and line where there is one."""
    traceback: str = ""
    killed: bool = False
    """Whether the process was killed from outside, so that another try may go well."""

    def __str__(self) -> str:
        return self.cause

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return type(self), tuple(vars(self)[name] for name in self.__dataclass_fields__)

    @classmethod
    def of(cls, error: BaseException) -> "Fault":
        if isinstance(error, BrokenDevice):
            return error
        if isinstance(error, Fault):
            return Fault(error.cause, error.traceback, error.killed)
        places = []
        link: BaseException | None = error
        while link is not None:  # The innermost cause comes last.
            places += [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(link.__traceback__)]
            link = link.__cause__
        where = _first_of_users(places[::-1])
        if not where and (notes := getattr(error, "__notes__", None)):  # For a wrong answer, they name the method.
            where = f" ({notes[0]})"
        return cls(describe(error) + where, "".join(traceback.format_exception(error)))


@dataclass(eq=False)
class Died(Fault):
    """A process has crashed, left, or been stopped because a call took too long."""

    overdue: bool = False
    caller: int = 0
    """The `watchdog.mark` of the tracker that was being called, or 0."""


class BrokenDevice(Died):
    """A worker's GPU refuses all further work. The worker counts as dead, since only a new process can use it again."""


def place_in_dump(dump: str) -> str:
    """The user's file and line in the stacks that `faulthandler` has written, the current thread's first."""
    others, _, current = dump.partition("Current thread")
    return _first_of_users([(file, int(line)) for file, line in _DUMPED_FRAME.findall(current + others)])


def _first_of_users(places: list[tuple[str, int]]) -> str:
    return next((f" ({file}, line {line})" for file, line in places if is_users(file)), "")
