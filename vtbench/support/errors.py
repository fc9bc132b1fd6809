"""The errors that vtbench raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class InputError(ValueError):
    """A wrong call or bad input. The message names the file and the cause; the command line exits with 2."""


class PluginError(InputError):
    """A plugin's own code failed while it was imported or set up."""


class TrackerError(RuntimeError):
    """A tracker returned something that is no prediction for its frame."""


def describe(error: BaseException) -> str:
    """The cause of an error in one message, without a traceback."""
    if isinstance(error, InputError | TrackerError):
        return str(error)
    if isinstance(error, OSError) and error.filename:
        return f"{error.filename}: {error.strerror}"
    if isinstance(error, SystemExit):
        return f"it called sys.exit({'' if error.code is None else repr(error.code)})"
    return f"{type(error).__name__}: {error}"


@contextmanager
def explain(context: str) -> Iterator[None]:
    """Turn a plugin's fault in the block into a `PluginError` that begins with `context`."""
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise PluginError(f"{context}: {describe(error)}") from error
