"""The command line. Each command imports its work only when it runs, so that help is instant."""

import signal
import sys
import traceback
from dataclasses import dataclass

from vtbench.cli.app import app
from vtbench.support.errors import describe

_SIGNAL_STATUS = 128
"""By the shells' convention, a command that a signal has ended exits with this plus the signal's number."""


@dataclass
class _Interruption:
    """Handles SIGTERM as Ctrl-C, and remembers which of the two came."""

    signal_number: int = signal.SIGINT

    def handle(self, signal_number: int, _frame: object) -> None:
        self.signal_number = signal_number
        raise KeyboardInterrupt


def main() -> None:
    """Exits with 0 when done, 1 on a regression or failed sequences, 2 on a wrong call or bad input."""
    interruption = _Interruption()
    signal.signal(signal.SIGTERM, interruption.handle)
    try:
        app(prog_name="vtbench")
    except SystemExit as stop:
        if stop.code == _SIGNAL_STATUS + signal.SIGINT:
            print("Interrupted. What was finished is stored, and the same command goes on from there.", file=sys.stderr)
            stop.code = _SIGNAL_STATUS + interruption.signal_number
        raise
    except Exception as error:
        from vtbench.support.console import shows_tracebacks

        if shows_tracebacks():
            traceback.print_exc()
        print(f"Error: {describe(error)}", file=sys.stderr)
        sys.exit(2)
