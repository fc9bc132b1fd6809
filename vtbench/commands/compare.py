"""`vtbench compare`."""

import os
import shlex
from pathlib import Path

import pandas as pd

from vtbench.commands.common import PathLike
from vtbench.gate import outputs
from vtbench.gate.checks import Limits, judge
from vtbench.gate.snapshot import Snapshot, split_side
from vtbench.io.writing import write_text
from vtbench.plugins.protocol import Protocol
from vtbench.reporting.tables import Tables
from vtbench.scoring.rules import named_protocol
from vtbench.store.results import Sources
from vtbench.support.console import say
from vtbench.support.errors import InputError


def compare(
    baseline: PathLike,
    candidate: PathLike,
    *,
    max_drop: float = 0.01,
    max_sequence_drop: float = 0.2,
    max_slowdown: float | None = None,
    max_memory_growth: float | None = None,
    metric: str | None = None,
    protocol: str | None = None,
    data_root: PathLike | None = None,
    markdown: PathLike | None = None,
    json: PathLike | None = None,
    junit: PathLike | None = None,
    echo: bool = False,
) -> Tables:
    """Check whether a candidate is worse than a baseline.

    An oracle is compared with a tracker, or one kind of prompt with another, only if both sides name their tracker.

    Args:
        baseline: A run folder or a baseline file, optionally followed by `:TRACKER`.
        candidate: The side to judge, in the same form.
        max_drop: By how much the mean may fall, in the metric's units.
        max_sequence_drop: By how much any one sequence may fall.
        max_slowdown: The share by which the frame rate may fall. Default: not checked.
        max_memory_growth: The share by which peak memory may grow. Default: not checked.
        metric: The metric to compare. Default: the protocol's first.
        protocol: The scoring rules, as NAME, NAME:key=value,... or file.py:Class. Default: the dataset's.
        data_root: The dataset's folder, if it has moved since the run.
        markdown: A file for the findings, as for a pull request.
        json: A file for them as JSON.
        junit: A file for them as JUnit XML.
        echo: Print the findings.

    Returns:
        The tables `checks`, `failed` (empty if the gate passes) and `settings` (how the two sides differ).

    Example:
        >>> tables = vtbench.compare("baseline.json", "results/demo", max_drop=0.02)
        >>> assert tables.failed.empty
    """
    drops = {"max_drop": max_drop, "max_sequence_drop": max_sequence_drop}
    limits = Limits.parse("compare", drops | {"max_slowdown": max_slowdown, "max_memory_growth": max_memory_growth})
    files = {name: Path(path) for name, path in {"markdown": markdown, "json": json, "junit": junit}.items() if path}
    if len({path.resolve() for path in files.values()}) < len(files):
        raise InputError("--markdown, --json and --junit each need a file of their own")
    if data_root and _is_baseline_file(baseline) and _is_baseline_file(candidate):
        raise InputError("--data-root is for scoring a run folder anew, but both sides are baseline files")
    with Sources(Path(data_root) if data_root else None) as sources, named_protocol(protocol) as named:
        old = _load(baseline, named, sources)
        new = _load(candidate, named, sources)
    comparisons = judge(old, new, limits, metric, named)
    for name, path in files.items():
        write_text(path, outputs.TEXTS[name](comparisons))
    if echo:
        outputs.print_findings(comparisons)
        if _is_baseline_file(baseline) and outputs.only_worse(comparisons):
            _say_how_to_accept(baseline, candidate, protocol, data_root)
    checks = outputs.table(comparisons)
    settings = [(item.tracker, item.dataset, change) for item in comparisons for change in item.settings]
    return Tables(
        checks=checks,
        failed=checks[~checks["passed"]],
        settings=pd.DataFrame(settings, columns=["tracker", "dataset", "difference"]),
    )


def save_baseline(
    run: PathLike, path: PathLike, *, protocol: str | None = None, data_root: PathLike | None = None
) -> None:
    """Write the scores of a run as a file that `compare` takes in its place.

    Args:
        run: A run folder, optionally followed by `:TRACKER`.
        path: The JSON file to write.
        protocol: The scoring rules, as NAME, NAME:key=value,... or file.py:Class. Default: the dataset's.
        data_root: The dataset's folder, if it has moved since the run.

    Example:
        >>> vtbench.save_baseline("results/demo", "baseline.json")
    """
    with Sources(Path(data_root) if data_root else None) as sources, named_protocol(protocol) as named:
        snapshot = _load(run, named, sources)
    snapshot.save(Path(path))
    say(f"Wrote the baseline {path}")


def _say_how_to_accept(baseline: PathLike, candidate: PathLike, protocol: str | None, root: PathLike | None) -> None:
    file, run = (str(split_side(os.fspath(side))[0]) for side in (baseline, candidate))
    words = ["vtbench", "compare", run, "--save-baseline", file]
    if protocol:
        words += ["--protocol", protocol]
    if root:
        words += ["--data-root", os.fspath(root)]
    say(f"If this drop is intended, accept it with: {shlex.join(words)}")


def _load(side: PathLike, protocol: Protocol | None, sources: Sources) -> Snapshot:
    """A run folder is scored by `protocol`. A baseline file holds only scores, so it must have that one already."""
    snapshot = Snapshot.load(os.fspath(side), protocol, sources)
    if protocol and all(entry.protocol != protocol.label for entry in snapshot.entries):
        saved, wanted = snapshot.entries[0].protocol, protocol.label
        raise InputError(
            f"{side}: the protocols differ: it was saved with {saved}, and --protocol asks for {wanted}. "
            f"A baseline file cannot be scored anew; save it again from its run, with --protocol {wanted}"
        )
    return snapshot


def _is_baseline_file(side: PathLike) -> bool:
    return split_side(os.fspath(side))[0].is_file()
