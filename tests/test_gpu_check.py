"""The frame of `make gpu-check` and its bundle, with trials that need no GPU."""

import os
import time
import tomllib
from functools import partial
from importlib.metadata import distributions
from pathlib import Path

import psutil

from benchmarks.gpu import bundle
from benchmarks.gpu.rows import Rows
from benchmarks.gpu.supervising import Stage, Supervisor, Trial

PROJECT = tomllib.loads((Path(__file__).parent.parent / "pyproject.toml").read_text())["project"]


def sound(reporter):
    with reporter.surviving("first"):
        raise ValueError("one,\ntwo")
    reporter.add("second", seconds=0.002)


def crashing(reporter):
    reporter.add("before")
    os._exit(3)


def hanging(pid_file, reporter):
    pid_file.write_text(str(os.getpid()))
    time.sleep(600)


def timed(pid_file, reporter):
    while not (pid_file.exists() and pid_file.read_text()):
        time.sleep(0.01)
    reporter.take_turn()
    time.sleep(0.2)
    other = psutil.Process(int(pid_file.read_text()))
    reporter.add("the other", note=other.status())
    other.kill()


def supervised(*stages, seconds=600):
    rows = Rows.start(Path("out/rows.csv").absolute())
    supervisor = Supervisor(rows, Path.cwd(), time.monotonic() + seconds)
    for stage in stages:
        supervisor.run(stage)
    return rows.read(), supervisor.failures()


def test_no_failing_trial_costs_another_its_rows():
    hang = Stage("one", [Trial("hangs", partial(hanging, Path("pid").absolute()))], seconds=600, trial_seconds=0.1)
    others = Stage("two", [Trial("crashes", crashing, essential=True), Trial("goes on", sound)], 600, 600)
    rows, failures = supervised(hang, others)
    assert [(row.trial, row.case, row.outcome) for row in rows] == [
        ("hangs", "", "timed out"),
        ("crashes", "before", "ok"),
        ("crashes", "", "failed"),
        ("goes on", "first", "failed"),
        ("goes on", "second", "ok"),
    ]
    assert (rows[3].note, rows[4].milliseconds, failures) == ("ValueError: one, two", "2.00", ["crashes"])


def test_nothing_starts_after_the_deadline_and_that_is_no_pass():
    rows, failures = supervised(Stage("late", [Trial("sound", sound, essential=True)], 600, 600), seconds=0)
    assert ([row.note for row in rows], failures) == (["not started"], ["sound"])


def test_the_others_are_paused_while_one_is_timed():
    pid_file = Path("pid").absolute()
    trials = [Trial("compiling", partial(hanging, pid_file)), Trial("timed", partial(timed, pid_file))]
    rows, _ = supervised(Stage("both", trials, 600, 600, at_once=2))
    assert rows[0].note == psutil.STATUS_STOPPED


def test_the_bundle_follows_pyproject():
    packages = bundle.missing_packages(PROJECT["dependencies"], "3.12")
    assert {"sam2", "antlr4-python3-runtime", "pydantic-core", "loky"} <= packages.keys()
    assert {"av", "torch", "numpy"}.isdisjoint(packages)
    bundle.write_entry_points(PROJECT, Path("site"))
    (written,) = distributions(name="vtbench", path=["site"])
    trackers = {point.name: point.value for point in written.entry_points.select(group="vtbench.trackers")}
    assert trackers == PROJECT["entry-points"]["vtbench.trackers"]
