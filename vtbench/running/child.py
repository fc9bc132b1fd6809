"""An object in a process of its own, whose methods are called from here. Its death or hang becomes an exception."""

import multiprocessing
import os
import pickle
import shutil
import signal
import sys
import tempfile
from collections.abc import Callable, Generator
from contextlib import suppress
from pathlib import Path
from typing import Any

import cloudpickle
import psutil

from vtbench.running import serving, watchdog
from vtbench.running.faults import Died, place_in_dump

_TICK = 0.05
"""Waiting is counted in ticks of this many seconds, so that time spent suspended does not count as a hang."""
_GRACE = 5
"""The seconds that a process gets to end by itself."""


class Child:
    def __init__(self, build: Callable[[], Any], context: Any, **process_options: Any) -> None:
        """Start a process of the multiprocessing `context`, and in it `build` the object."""
        self.scratch = Path(tempfile.mkdtemp(prefix="vtbench-"))
        """A folder that both sides can use, and that goes with the process."""
        self._connection, theirs = context.Pipe()
        arguments = build, theirs, self.scratch, os.getpid()
        self._process = context.Process(target=serving.serve, args=arguments, **process_options)
        self._busy = self._closed = False
        # A pool's workers may have no children, lest those outlive them. Ours end with their parent.
        parent = multiprocessing.current_process()
        was_daemon, parent.daemon = parent.daemon, False
        try:
            self._process.start()
        finally:
            parent.daemon = was_daemon
            theirs.close()

    def call(self, method: str, *arguments: Any) -> Any:
        self._send(method, arguments)
        return self._receive()[1]

    def stream(self, method: str, *arguments: Any) -> Generator[Any, None, None]:
        """The items of a method that is a generator."""
        self._send(method, arguments)
        while (reply := self._receive())[0] == serving.ITEM:
            yield reply[1]

    def _send(self, method: str, arguments: tuple[Any, ...]) -> None:
        self._busy = True
        with suppress(ConnectionError):  # If it is dead, `_receive` says why.
            self._connection.send_bytes(cloudpickle.dumps((method, arguments)))

    def _receive(self) -> tuple[str, Any]:
        call, waited = watchdog.IDLE, 0.0
        while not self._connection.poll(_TICK):
            if not self._process.is_alive():
                raise self._death()
            now = watchdog.current_call(self.scratch / serving.CALLS)
            call, waited = now, waited + _TICK if now == call else 0.0
            if waited > call.seconds:
                raise self._stop(call)
        try:
            kind, value = pickle.loads(self._connection.recv_bytes())
        except (EOFError, OSError):
            raise self._death() from None
        self._busy = kind == serving.ITEM
        if kind == serving.ERROR:
            raise value
        return kind, value

    def _death(self) -> Died:
        self._wait()
        status = self._process.exitcode
        killed = status in (-signal.SIGTERM, -getattr(signal, "SIGKILL", 9))
        if killed:
            cause = "its process was killed, perhaps for want of memory"
        elif status is not None and status < 0:
            cause = f"its process crashed: {signal.strsignal(-status)}"
        else:
            cause = f"it ended its process, with exit status {status}"
        caller = watchdog.current_call(self.scratch / serving.CALLS).caller
        return self._died(cause, killed=killed, caller=caller)

    def _stop(self, call: watchdog.Call) -> Died:
        self._process.terminate()  # It writes its stacks as it goes.
        self._wait()
        cause = f"it timed out: no answer in {call.seconds:g} s; if it is only slow, raise --timeout"
        return self._died(cause, overdue=True, caller=call.caller)

    def _died(self, cause: str, **facts: Any) -> Died:
        file = self.scratch / serving.STACKS
        dump = file.read_text(errors="replace") if file.exists() else ""
        self.close()
        return Died(cause + place_in_dump(dump), dump, **facts)

    def _wait(self) -> None:
        """Not `join` alone, which also waits for any grandchild that holds the process's pipe."""
        for _ in range(round(_GRACE / _TICK)):
            if not self._process.is_alive():
                return
            self._process.join(_TICK)

    def _descendants(self) -> list[psutil.Process]:
        try:
            return psutil.Process(self._process.pid).children(recursive=True)
        except psutil.Error:
            return []

    def close(self) -> None:
        """End the process and all that it has started. An idle one first gets to tidy up."""
        if self._closed:
            return
        if not self._busy and self._process.is_alive():
            self._send(serving.CLOSE, ())
            self._wait()
        if self._process.is_alive():
            with suppress(psutil.Error):
                serving.kill([*self._descendants(), psutil.Process(self._process.pid)])
            self._wait()
        if sys.platform != "win32":  # What a crashed process has started is known only by its group.
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._closed = True
        shutil.rmtree(self.scratch, ignore_errors=True)


class InProcess:
    """Stands in for a `Child` when debugging: the object lives in this process, and nothing protects it."""

    scratch = None

    def __init__(self, build: Callable[[], Any]) -> None:
        self._served = build()

    def call(self, method: str, *arguments: Any) -> Any:
        return getattr(self._served, method)(*arguments)

    stream = call

    def close(self) -> None:
        self._served.close()
