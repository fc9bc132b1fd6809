"""The command line. Each command imports its work only when it runs, so that help is instant."""

import signal
import sys
import traceback

from vtbench.cli.app import app, settings
from vtbench.support.errors import describe


def main() -> None:
    """Exits with 0 when done, 1 on a regression or failed sequences, 2 on a wrong call or bad input."""
    signal.signal(signal.SIGTERM, _terminate)
    try:
        app(prog_name="vtbench")
    except SystemExit as stop:
        if stop.code == 128 + signal.SIGINT:
            print("Interrupted. What was finished is stored, and the same command goes on from there.", file=sys.stderr)
            stop.code = 128 + settings.signal
        raise
    except Exception as error:
        from vtbench.support.console import shows_tracebacks

        if shows_tracebacks():
            traceback.print_exc()
        print(f"Error: {describe(error)}", file=sys.stderr)
        sys.exit(2)


def _terminate(number: int, _frame: object) -> None:
    settings.signal = number
    raise KeyboardInterrupt
