"""The inside of a trial's process."""

import faulthandler
import os
import pickle
import signal
import sys
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from benchmarks.gpu.rows import FAILED, OK, Row, Rows

STACK_SIGNAL = signal.SIGUSR1
"""Makes a trial write each thread's stack into its log."""
_NOTE_LENGTH = 200


@dataclass
class Reporter:
    """How a trial tells the supervisor what it has found, and that it is ready to be timed."""

    rows: Rows
    stage: str
    trial: str
    ready_file: Path
    has_turn: bool = False

    def add(
        self,
        case: str,
        outcome: str = OK,
        *,
        seconds: float | None = None,
        ratio: float | None = None,
        agreement: float | None = None,
        note: str = "",
    ) -> None:
        milliseconds = None if seconds is None else 1000 * seconds
        figures = [(milliseconds, ".2f"), (ratio, ".2f"), (agreement, ".4f")]
        cells = ["" if value is None else format(value, form) for value, form in figures]
        self.rows.add(Row(self.stage, self.trial, case, outcome, *cells, note[:_NOTE_LENGTH]))

    @contextmanager
    def surviving(self, case: str) -> Iterator[None]:
        """An error in the block becomes the case's row, and the trial goes on."""
        try:
            yield
        except Exception as error:
            traceback.print_exc()
            self.add(case, FAILED, note=f"{type(error).__name__}: {error}")

    def take_turn(self) -> None:
        """Wait until the other trials are paused. They stay so until this process ends."""
        if not self.has_turn:
            self.ready_file.touch()
            sys.stdin.readline()
            self.has_turn = True


if __name__ == "__main__":
    faulthandler.register(STACK_SIGNAL, os.dup(sys.stderr.fileno()))  # A copy, since pytest redirects the original.
    work, reporter = pickle.loads(Path(sys.argv[1]).read_bytes())
    work(reporter)
