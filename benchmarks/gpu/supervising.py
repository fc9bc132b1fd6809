"""Runs a stage's trials, each in a process of its own, so that no crash or hang costs more than that trial."""

import os
import pickle
import re
import subprocess
import sys
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from benchmarks.gpu.rows import FAILED, TIMED_OUT, Rows
from benchmarks.gpu.trial import STACK_SIGNAL, Reporter
from vtbench.support.machine import cores

_ROOT = Path(__file__).parents[2]
_TICK = 0.05
_STACK_SECONDS = 0.2
"""For a trial that has run out of time to write where it stands."""
_TURN_SECONDS = 60
"""The longest that one trial may keep others paused."""


@dataclass(frozen=True)
class Trial:
    name: str
    work: Callable[[Reporter], None]
    """It must be picklable."""
    essential: bool = False
    """Whether its failure fails the check. A peer's does not, nor that of something which is off by default."""


@dataclass(frozen=True)
class Stage:
    name: str
    trials: list[Trial]
    seconds: float
    trial_seconds: float
    at_once: int = 1
    """Trials that start up and compile side by side. While one is timed, the others are paused."""


@dataclass(eq=False)
class _Running:
    process: subprocess.Popen[bytes]
    reporter: Reporter
    log: Path
    deadline: float

    def tell_all(self, action: Callable[[psutil.Process], None]) -> None:
        """Act on the process and on those that it has started, such as compilers."""
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self.process.pid)
            for process in [parent, *parent.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    action(process)

    def kill(self) -> None:
        self.tell_all(psutil.Process.kill)
        with suppress(subprocess.TimeoutExpired):  # One that hangs in a GPU's driver may never end.
            self.process.wait(1)

    def is_over(self) -> bool:
        """Ends it if its time is up. A crash or a lack of time gets a row."""
        status = self.process.poll()
        if status is None and time.monotonic() < self.deadline:
            return False
        if status is None:
            self.process.send_signal(STACK_SIGNAL)
            time.sleep(_STACK_SECONDS)
            self.kill()
            self.reporter.add("", TIMED_OUT, note=f"see {self.log.name}")
        elif status:
            last_line = self.log.read_text(errors="replace").strip().rpartition("\n")[2]
            self.reporter.add("", FAILED, note=f"exit status {status}, see {self.log.name}: {last_line}")
        return True


class Supervisor:
    def __init__(self, rows: Rows, scratch: Path, deadline: float, time_scale: float = 1) -> None:
        """`deadline` is by `time.monotonic`. All other limits are multiplied by `time_scale`."""
        self._rows, self._scratch, self._deadline, self._time_scale = rows, scratch, deadline, time_scale
        self._essential: set[str] = set()
        self._printed = 0

    def run(self, stage: Stage) -> None:
        began, deadline = time.monotonic(), self._limit(stage.seconds, self._deadline)
        print(f"\n{stage.name}, for at most {max(deadline - began, 0):.0f} s", flush=True)
        self._essential |= {trial.name for trial in stage.trials if trial.essential}
        waiting, running = deque(stage.trials), list[_Running]()
        try:
            while waiting or running:
                while waiting and len(running) < stage.at_once:
                    running += self._start(stage, waiting.popleft(), deadline)
                self._tick()
                running = [trial for trial in running if not trial.is_over()]
                if ready := next((trial for trial in running if trial.reporter.ready_file.exists()), None):
                    self._give_turn(ready, [trial for trial in running if trial is not ready])
                    running.remove(ready)
        finally:
            for trial in running:
                trial.kill()
        self._tick()
        print(f"{stage.name} took {time.monotonic() - began:.0f} s", flush=True)

    def failures(self) -> list[str]:
        """The essential trials that have failed, or have not ended in time."""
        failed = [row.trial for row in self._rows.read() if row.outcome in (FAILED, TIMED_OUT)]
        return [name for name in dict.fromkeys(failed) if name in self._essential]

    def _limit(self, seconds: float, latest: float) -> float:
        return min(time.monotonic() + seconds * self._time_scale, latest)

    def _start(self, stage: Stage, trial: Trial, deadline: float) -> list[_Running]:
        """Empty if the stage's time is up."""
        name = re.sub(r"\W+", "-", f"{stage.name} {trial.name}")
        folder, log = self._scratch / name, self._rows.logs / f"{name}.log"
        reporter = Reporter(self._rows, stage.name, trial.name, folder / "ready")
        if time.monotonic() >= deadline:
            reporter.add("", TIMED_OUT, note="not started")
            return []
        folder.mkdir()
        log.parent.mkdir(exist_ok=True)
        (folder / "work").write_bytes(pickle.dumps((trial.work, reporter)))
        # A compiler's cache of its own, since a paused trial may hold a lock in a shared one.
        environment = os.environ | {"TORCHINDUCTOR_CACHE_DIR": str(folder / "compiled")}
        if stage.at_once > 1:
            environment["OMP_NUM_THREADS"] = str(max(cores() // stage.at_once, 1))
        command = [sys.executable, "-u", "-m", "benchmarks.gpu.trial", str(folder / "work")]
        with log.open("wb") as output:
            streams = {"stdin": subprocess.PIPE, "stdout": output, "stderr": output}
            process = subprocess.Popen(command, bufsize=0, cwd=_ROOT, env=environment, **streams)
        return [_Running(process, reporter, log, self._limit(stage.trial_seconds, deadline))]

    def _give_turn(self, trial: _Running, others: list[_Running]) -> None:
        """Let a trial run to its end with the machine to itself."""
        for other in others:
            other.tell_all(psutil.Process.suspend)
        if others:
            trial.deadline = self._limit(_TURN_SECONDS, trial.deadline)
        with suppress(BrokenPipeError):
            trial.process.stdin.write(b"\n")
        while not trial.is_over():
            self._tick()
        for other in others:
            other.tell_all(psutil.Process.resume)

    def _tick(self) -> None:
        """Wait a moment, and print the rows that have come."""
        time.sleep(_TICK)
        for row in self._rows.read()[self._printed :]:
            print(row.line(), flush=True)
            self._printed += 1
