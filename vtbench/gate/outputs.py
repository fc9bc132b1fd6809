"""The gate's findings for the terminal, a pull request, a script and a CI server."""

import json
import math
from collections.abc import Callable
from dataclasses import asdict
from xml.etree import ElementTree

import pandas as pd

from vtbench.gate.checks import Check, Comparison
from vtbench.reporting.tables import Display, Number, print_lines, printable

_MOVED = 0.0005
"""A smaller change prints as 0.000."""
_PASSES_SHOWN = 20


def verdict(comparisons: list[Comparison]) -> str:
    checks = [check for comparison in comparisons for check in comparison.checks]
    failed = sum(not check.passed for check in checks)
    return f"FAILED: {failed} of {len(checks)} checks" if failed else f"Passed: all {len(checks)} checks"


def only_worse(comparisons: list[Comparison]) -> bool:
    """Whether the gate fails, and only for figures that have worsened: nothing is missing, failed or stale."""
    failed = [check for comparison in comparisons for check in comparison.checks if not check.passed]
    return bool(failed) and not any(math.isnan(check.change) for check in failed)


def table(comparisons: list[Comparison]) -> pd.DataFrame:
    rows = []
    for comparison in comparisons:
        head = {"tracker": comparison.tracker, "dataset": comparison.dataset, "protocol": comparison.protocol}
        for check in comparison.checks:
            rows.append(head | asdict(check) | {"change": check.change, "shown": comparison.shown})
    return pd.DataFrame(rows)


def _display(comparison: Comparison) -> Display:
    """Every failure, and of the sequences that passed those that moved most."""
    plain = [check for check in comparison.checks if check.passed and check.check == "sequence"]
    moved = sorted(
        (check for check in plain if abs(check.change) >= _MOVED or check.detail), key=lambda c: -abs(c.change)
    )
    always_listed = [check for check in comparison.checks if not check.passed or check.check != "sequence"]
    listed = always_listed + moved[:_PASSES_SHOWN]
    rows = [
        [
            "ok" if c.passed else "FAIL",
            c.check,
            c.subject,
            Number(c.baseline),
            Number(c.candidate),
            Number(c.change, "+.3f"),
            c.detail,
        ]
        for c in listed
    ]
    notes = []
    if comparison.settings:
        notes.append(f"Settings that differ: {'; '.join(comparison.settings)}.")
    if len(moved) > _PASSES_SHOWN:
        notes.append(f"{len(moved) - _PASSES_SHOWN} more sequences moved by less.")
    title = f"{comparison.shown} ({comparison.dataset}, protocol {comparison.protocol})"
    head = ["result", "check", "of", "baseline", "candidate", "change", "detail"]
    return Display("gate", title, head, rows, notes + comparison.notes)


def print_findings(comparisons: list[Comparison]) -> None:
    for comparison in comparisons:
        _display(comparison).print()
    print_lines([verdict(comparisons)])


def _markdown(comparisons: list[Comparison]) -> str:
    return "\n".join([f"### vtbench. {verdict(comparisons)}\n", *(_display(item).markdown() for item in comparisons)])


def _json(comparisons: list[Comparison]) -> str:
    def plain(check: Check) -> dict[str, object]:
        return {
            key: None if pd.isna(value) else value for key, value in (asdict(check) | {"change": check.change}).items()
        }

    items = [asdict(item) | {"passed": item.passed, "checks": list(map(plain, item.checks))} for item in comparisons]
    return json.dumps({"passed": all(item.passed for item in comparisons), "comparisons": items}, indent=1) + "\n"


def _junit(comparisons: list[Comparison]) -> str:
    root = ElementTree.Element("testsuites", name="vtbench")
    for comparison in comparisons:
        name = printable(f"{comparison.dataset}.{comparison.shown}")
        failed = sum(not check.passed for check in comparison.checks)
        suite = ElementTree.SubElement(
            root, "testsuite", name=name, tests=str(len(comparison.checks)), failures=str(failed)
        )
        for check in comparison.checks:
            case = ElementTree.SubElement(
                suite, "testcase", classname=name, name=printable(f"{check.check} {check.subject}")
            )
            if not check.passed:
                message = f"{Number(check.baseline)} -> {Number(check.candidate)}; {check.detail}"
                ElementTree.SubElement(case, "failure", message=printable(message))
    ElementTree.indent(root)
    return '<?xml version="1.0" encoding="utf-8"?>\n' + ElementTree.tostring(root, encoding="unicode") + "\n"


TEXTS: dict[str, Callable[[list[Comparison]], str]] = {"markdown": _markdown, "json": _json, "junit": _junit}
