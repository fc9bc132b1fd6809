"""How a command tells the shell that something failed."""

from collections.abc import Sized

from typer import Exit


def exit_if_any(failures: Sized) -> None:
    """Exit with 1 if the table has rows."""
    if len(failures):
        raise Exit(1)
