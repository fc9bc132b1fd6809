"""The inside of a `Child`: it answers calls until it is closed or its parent is gone."""

import atexit
import faulthandler
import gc
import io
import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator
from contextlib import suppress
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import psutil

from vtbench.running import watchdog
from vtbench.running.faults import Fault
from vtbench.support.errors import InputError, PluginError, TrackerError
from vtbench.support.machine import reuse_freed_memory

ITEM, RESULT, ERROR = "item", "result", "error"
"""The kinds of replies."""
CLOSE = "close"
"""The method that every served object has, and after which the process ends."""
CALLS, STACKS = "calls", "stacks"
"""Files in the scratch folder: the watchdog's, and the one for the stacks at a crash or a hang."""
SAFE_PATH = "PYTHONSAFEPATH"
"""Set while a Python starts, so that it does not take a `queue.py` in the working directory for its own."""
_PARENT_POLL_SECONDS = 0.1


def serve(build: Callable[[], Any], connection: Connection, scratch: Path, parent: int) -> NoReturn:
    _settle(scratch, parent)
    instance, method = build(), ""
    with suppress(EOFError, ConnectionError):
        while method != CLOSE:
            request = connection.recv_bytes()
            try:
                method, arguments = pickle.loads(request)
                result = getattr(instance, method)(*arguments)
                if isinstance(result, Generator):
                    for item in result:
                        connection.send((ITEM, item))
                    result = None
                reply = RESULT, result
            except BaseException as error:
                reply = ERROR, InputError(str(error)) if is_wrong_call(error) else Fault.of(error)
            if method != CLOSE:
                connection.send(reply)
    _tidy_up()
    _leave(scratch)


def is_wrong_call(error: BaseException) -> bool:
    """Whether an error is about the user's options or files, and not a fault in a tracker's code."""
    return isinstance(error, InputError) and not isinstance(error, PluginError)


def _settle(scratch: Path, parent: int) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C is for the command, which then ends this process.
    reuse_freed_memory()
    np.random.seed()  # A forked process would draw the same numbers as its siblings.
    os.environ.pop(SAFE_PATH, None)
    multiprocessing.set_start_method(None, force=True)  # A tracker's own pools start as they do in its script.
    sys.stdin = Path(os.devnull).open()  # noqa: SIM115
    sys.breakpointhook = _refuse_breakpoint
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(line_buffering=True)  # So that what a tracker prints survives its crash.
    watchdog.report_to(scratch / CALLS)
    stacks = os.open(scratch / STACKS, os.O_WRONLY | os.O_CREAT)
    faulthandler.enable(stacks)
    if sys.platform != "win32":
        os.setpgid(0, 0)
        signal.signal(signal.SIGTTOU, signal.SIG_IGN)  # So that it may still write to the terminal.
        faulthandler.unregister(signal.SIGTERM)  # A forked process has its parent's.
        faulthandler.register(signal.SIGTERM, stacks, chain=True)
    threading.Thread(target=_follow_parent, args=(parent, scratch), daemon=True).start()


def _refuse_breakpoint(*_arguments: object, **_options: object) -> None:
    raise TrackerError("it called breakpoint(), which needs --debug")


def _follow_parent(parent: int, scratch: Path) -> None:
    with suppress(psutil.Error):
        process = psutil.Process(parent)
        # A killed parent stays a zombie while its own parent waits for the end of the output, which we hold open.
        while process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
            time.sleep(_PARENT_POLL_SECONDS)
    _leave(scratch)


def _tidy_up() -> None:
    """What Python does for a script at its end, without waiting for the threads that a tracker has left running."""
    atexit._run_exitfuncs()
    for item in gc.get_objects():
        if type(item) in (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom):
            with suppress(OSError, ValueError):
                item.flush()


def _leave(scratch: Path) -> NoReturn:
    kill(psutil.Process().children(recursive=True))
    shutil.rmtree(scratch, ignore_errors=True)
    os._exit(0)


def kill(processes: list[psutil.Process]) -> None:
    for process in processes:
        with suppress(psutil.Error):
            process.kill()
