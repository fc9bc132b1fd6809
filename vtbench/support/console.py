"""Messages and progress bars, which go to standard error."""

import os
from dataclasses import dataclass

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, ProgressColumn, Task, TextColumn, TimeRemainingColumn
from rich.text import Text


def plain_console(*, stderr: bool = False) -> Console:
    """One that prints text as it is. With `NO_COLOR` it writes no escape codes at all, as into a pipe."""
    terminal = False if os.environ.get("NO_COLOR") else None
    return Console(stderr=stderr, markup=False, highlight=False, emoji=False, force_terminal=terminal)


stderr = plain_console(stderr=True)


@dataclass
class Verbosity:
    tracebacks: bool = False
    """Whether `--traceback` was given."""


verbosity = Verbosity()


def shows_tracebacks() -> bool:
    return verbosity.tracebacks or bool(os.environ.get("VTBENCH_TRACEBACK"))


def say(message: str) -> None:
    stderr.print(message, soft_wrap=True)


class _Rate(ProgressColumn):
    def __init__(self, unit: str) -> None:
        super().__init__()
        self.unit = unit

    def render(self, task: Task) -> Text:
        speed = task.finished_speed or task.speed
        return Text(f"{speed:.2f} {self.unit}/s" if speed else "")


def progress_bar(unit: str, *, hidden: bool = False) -> Progress:
    """A bar with a count, the rate in `unit`s a second and the time left."""
    return Progress(
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        MofNCompleteColumn(),
        _Rate(unit),
        TimeRemainingColumn(elapsed_when_finished=True),
        console=stderr,
        disable=hidden,
        speed_estimate_period=300,
        refresh_per_second=2,
        redirect_stdout=False,
    )
