"""Stops Python code in a dry run before it downloads or writes. It guards against slips, and is no sandbox."""

import os
import sys
import tempfile
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

_WRITING = os.O_WRONLY | os.O_RDWR
_CHANGES = ("os.remove", "os.rename", "os.rmdir", "os.symlink", "os.link", "os.truncate")
_PROGRAMS = ("subprocess.Popen", "os.system", "os.posix_spawn", "os.exec")


class Stopped(BaseException):
    """Says what the code was about to do. It is no `Exception`, so that no loop of retries swallows it."""


class WouldDownload(Stopped):
    """Says what, or from where."""


@dataclass
class _State:
    dry: bool = False
    guarded: bool = False


_state = _State()


def is_dry_run() -> bool:
    return _state.dry


@contextmanager
def dry_run() -> Iterator[None]:
    """For the command's own process, where vtbench then fills no caches."""
    wrote_bytecode = sys.dont_write_bytecode
    _state.dry = sys.dont_write_bytecode = True
    try:
        yield
    finally:
        _state.dry, sys.dont_write_bytecode = False, wrote_bytecode


def before_download(what: str) -> None:
    """Call this before a download, so that a dry run can name it."""
    if _state.dry:
        raise WouldDownload(what)


def watch_this_process() -> None:
    """For a process of a dry run's own, since an audit hook cannot be taken back."""
    _state.dry = sys.dont_write_bytecode = True
    os.environ["HF_HUB_OFFLINE"] = "1"  # Then Hugging Face's library serves its cache without asking the network.
    sys.addaudithook(_audit)


@contextmanager
def hands_off() -> Iterator[None]:
    """In a watched process, raise `Stopped` if the block is about to use the network, write or start a program."""
    _state.guarded = True
    try:
        yield
    finally:
        _state.guarded = False


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if not _state.guarded:
        return
    if event == "urllib.Request":
        raise WouldDownload(arguments[0].rpartition("@")[2].partition("?")[0])  # Without a password or a token.
    if event == "socket.getaddrinfo":
        raise WouldDownload(f"from {arguments[0]}")
    if event == "socket.connect" and isinstance(arguments[1], tuple):
        raise WouldDownload(f"from {arguments[1][0]}")
    if (deed := _deed(event, arguments)) and not _is_routine():
        raise Stopped(deed)


def _deed(event: str, arguments: tuple[Any, ...]) -> str | None:
    if event in _PROGRAMS:
        return "starts a program"
    if event == "open":
        path, _, flags = arguments
        writes = flags & _WRITING and not isinstance(path, int) and os.fsdecode(path) != os.devnull
    elif event == "os.mkdir":
        writes = not os.path.isdir(arguments[0])  # noqa: PTH112 (it may be bytes)
    else:
        writes = event in _CHANGES
    return f"writes {os.fsdecode(arguments[0])}" if writes else None


def _is_routine() -> bool:
    """Libraries probe the machine while they are imported, and temporary files do not last."""
    files = (frame.f_code.co_filename for frame, _ in traceback.walk_stack(sys._getframe()))
    return any(file == tempfile.__file__ or file.startswith("<frozen importlib") for file in files)
