"""Trials that run the tests of `tests/adapters/test_gpu.py`, with a row for each."""

import os
import sys

import pytest

from benchmarks.gpu.rows import FAILED, OK, SKIPPED
from benchmarks.gpu.trial import Reporter
from tests.seeded_trackers import network_trackers

_FILE = "tests/adapters/test_gpu.py"
COMPILED = "test_compiled_graphs_give_the_same_masks"


def selections() -> dict[str, str]:
    """All tests but the one that compiles, in groups that run side by side. The default precision comes first."""
    trackers = network_trackers()
    return {
        **{name: f"test_masks_are_the_cpus[{name}]" for name in trackers},
        **{group.lower(): f"Test{group}" for group in ("Training", "Kernels", "Batches", "Workers")},
        **{f"{name} further": f"test_in_other_precisions[{name}]" for name in trackers},
    }


class _RowWriter:
    """A pytest plugin. A test's figures are the properties that it has recorded."""

    def __init__(self, reporter: Reporter) -> None:
        self._reporter = reporter

    def pytest_runtest_logreport(self, report: pytest.TestReport) -> None:
        if report.when != "call" and report.passed:
            return
        name = report.nodeid.rpartition("::test_")[2].replace("_", " ")
        for case, agreement in report.user_properties:
            self._reporter.add(case, "measured", agreement=agreement)
        if report.failed:
            crash = getattr(report.longrepr, "reprcrash", None)
            self._reporter.add(name, FAILED, note=crash.message if crash else str(report.longrepr))
        else:
            self._reporter.add(name, SKIPPED if report.skipped else OK)


def run_tests(selection: str, device: str, reporter: Reporter) -> None:
    os.environ["VTBENCH_CHECK_DEVICE"] = device
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # Whichever this machine has, the tests need none.
    scratch = f"--basetemp={reporter.ready_file.parent / 'tests'}"
    arguments = [f"{_FILE}::{selection}", "-q", "-p", "no:cacheprovider", scratch]
    status = pytest.main(arguments, plugins=[_RowWriter(reporter)])
    if status not in (pytest.ExitCode.OK, pytest.ExitCode.TESTS_FAILED):  # Those two have their rows.
        sys.exit(int(status))
