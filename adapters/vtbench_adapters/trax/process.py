"""A tracker's process: its protocol messages go to a pipe, and all else that it prints to a log."""

import os
import select
import signal
import subprocess
import threading
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

_MESSAGE = b"@@TRAX:"
_FAULT_IN_DESTRUCTOR = "Exception ignored in: <function VOT.__del__"
"""VOT's wrapper prints this and a traceback whenever Python ends before the wrapper was told to quit."""
_GRACE = 3
"""The seconds that a program gets to end by itself."""
_POLL_SECONDS = 0.1
_KEEPER = 'read _; kill -s KILL -- "-$0"'
"""Kills a process group when its own input closes, which the system does however we end."""


class TrackerProcess:
    def __init__(self, command: list[str], folder: Path, environment: dict[str, str], log: Path) -> None:
        self._log, self._log_path = log.open("ab", buffering=0), log
        self._log_start = log.stat().st_size
        piped = subprocess.PIPE
        try:
            self._process = subprocess.Popen(
                command, cwd=folder, env=environment, stdin=piped, stdout=piped, stderr=piped, start_new_session=True
            )
        except OSError:
            self._log.close()
            raise
        keeper = ["/bin/sh", "-c", _KEEPER, str(self._process.pid)]
        silent = subprocess.DEVNULL
        self._keeper = subprocess.Popen(keeper, stdin=piped, stdout=silent, stderr=silent, start_new_session=True)
        self._open_pipes = [pipe for pipe in (self._process.stdout, self._process.stderr) if pipe]
        self._replies, sink = os.pipe()
        self._relay = threading.Thread(target=self._sort_output, args=(os.fdopen(sink, "wb"),), daemon=True)
        self._relay.start()

    @property
    def streams(self) -> tuple[int, int]:
        """The file descriptors to write requests to, and to read replies from."""
        assert self._process.stdin
        return self._process.stdin.fileno(), self._replies

    def _sort_output(self, replies: BinaryIO) -> None:
        """A message may follow text that was printed without a line end, where the library would not find it."""
        pending = b""
        with suppress(BrokenPipeError), replies:
            while chunk := self._next_output():
                *lines, pending = (pending + chunk).split(b"\n")
                for line in lines:
                    printed, is_message, message = line.partition(_MESSAGE)
                    if printed or not is_message:
                        self._log.write(printed + b"\n")
                    if is_message:
                        replies.write(_MESSAGE + message + b"\n")
                        replies.flush()
                if _MESSAGE not in pending and len(pending) > len(_MESSAGE):  # Its end may begin a message.
                    printed, start, rest = pending.partition(b"@")
                    self._log.write(printed)
                    pending = start + rest
            self._log.write(pending)

    def _next_output(self) -> bytes:
        """Of the standard output. Empty once the program has ended, even if a child of it still holds the pipes.

        Meanwhile the standard error is logged, in its turn, so that a traceback comes last.
        """
        while self._open_pipes:
            has_ended = self._process.poll() is not None
            ready, _, _ = select.select(self._open_pipes, [], [], 0 if has_ended else _POLL_SECONDS)
            if has_ended and not ready:
                break
            if ready:
                pipe = min(ready, key=self._open_pipes.index)
                chunk = os.read(pipe.fileno(), 2**16)
                if not chunk:
                    self._open_pipes.remove(pipe)
                elif pipe is self._process.stdout:
                    return chunk
                self._log.write(chunk)
        return b""

    def end(self) -> int | None:
        """End it and all that it has started. Gives its exit status, unless it had to be killed."""
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._process.stdin.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(_GRACE)
        status = self._process.poll()
        self._keeper.communicate()
        self._process.wait()
        os.close(self._replies)
        self._relay.join()
        self._process.stdout.close()
        self._process.stderr.close()
        self._log.close()
        return status

    def last_words(self) -> str:
        """The last line that it has printed, apart from what VOT's wrapper adds as Python ends."""
        with self._log_path.open("rb") as log:
            log.seek(max(self._log_start, self._log_path.stat().st_size - 2**12))
            printed = log.read().decode(errors="replace")
        before_shutdown = printed.partition(_FAULT_IN_DESTRUCTOR)[0]
        lines = before_shutdown.strip().splitlines()
        return lines[-1].strip()[-300:] if lines else ""


def describe_end(status: int | None) -> str:
    if status is None:
        return "its program stopped answering"
    if status < 0:
        return f"its program crashed: {signal.strsignal(-status)}"
    return f"its program ended with exit status {status}"
