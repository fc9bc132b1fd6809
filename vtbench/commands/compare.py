"""`vtbench compare`."""

import os
from pathlib import Path

import pandas as pd

from vtbench.commands.common import PathLike
from vtbench.console import say
from vtbench.files import write_text
from vtbench.gate import outputs
from vtbench.gate.checks import Limits, judge
from vtbench.gate.snapshot import Snapshot
from vtbench.reporting.tables import Tables
from vtbench.store.results import Sources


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
    """Return the tables `checks`, `failed` (empty if the gate passes) and `settings`.

    Each side is a run folder or a baseline file, optionally followed by `:TRACKER`. `markdown`, `json` and `junit`
    name files to write.
    """
    drops = {"max_drop": max_drop, "max_sequence_drop": max_sequence_drop}
    limits = Limits.parse("compare", drops | {"max_slowdown": max_slowdown, "max_memory_growth": max_memory_growth})
    sources = Sources(Path(data_root) if data_root else None)
    old, new = (Snapshot.load(os.fspath(side), protocol, sources) for side in (baseline, candidate))
    comparisons = judge(old, new, limits, metric)
    for name, path in (("markdown", markdown), ("json", json), ("junit", junit)):
        if path:
            write_text(Path(path), outputs.TEXTS[name](comparisons))
    if echo:
        outputs.print_findings(comparisons)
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
    """Write the scores of a run, or of `RUN:TRACKER`, as a file that `compare` takes in its place."""
    Snapshot.load(os.fspath(run), protocol, Sources(Path(data_root) if data_root else None)).save(Path(path))
    say(f"Wrote the baseline {path}")
