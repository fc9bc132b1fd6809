"""`vtbench trackers check`."""

import pandas as pd

from vtbench.commands.run.checks import check_setup
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import Origin
from vtbench.reporting.tables import Display, Tables
from vtbench.running.faults import Died, Fault
from vtbench.running.plan import TIMEOUT, Setup
from vtbench.running.processes import start_process
from vtbench.running.trials import CHECKS, Trials
from vtbench.support.errors import InputError


def check_tracker(
    name: str, *, device: str = "auto", precision: str = "auto", timeout: float | None = None, echo: bool = False
) -> Tables:
    """Try a tracker on small generated clips, in another process.

    Args:
        name: NAME, NAME:key=value,... or file.py:Class.
        device: auto, cpu, cuda or cuda:N.
        precision: auto, float32, bfloat16 or float16.
        timeout: The seconds that one call of the tracker may take. Default: 600.
        echo: Print the checks.

    Returns:
        The table `checks` (check, passed, detail), and `failed`, which has those of its rows that did not pass.

    Example:
        >>> assert vtbench.check_tracker("static").failed.empty
    """
    spec = Spec.parse(name)
    Origin.of(spec.name)
    setup = Setup(device=device, precision=precision, timeout=TIMEOUT if timeout is None else timeout)
    check_setup(setup)
    rows = []
    process = start_process(Trials, setup)
    try:
        try:
            label = process.call("load", spec)
        except Fault as fault:
            raise InputError(f"{name}: {fault.cause}") from fault
        for check in CHECKS:
            try:
                rows.append((check, True, process.call(check)))
            except (Fault, InputError) as error:
                rows.append((check, False, str(error)))
                if isinstance(error, Died):
                    break
    finally:
        process.close()
    if echo:
        cells = [["ok" if passed else "FAIL", check, detail] for check, passed, detail in rows]
        Display("checks", label, ["result", "check", "detail"], cells).print()
    checks = pd.DataFrame(rows, columns=["check", "passed", "detail"])
    return Tables(checks=checks, failed=checks[~checks["passed"]])
