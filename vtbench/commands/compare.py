"""`vtbench compare`."""

import os
from pathlib import Path

import pandas as pd

from vtbench.commands.common import PathLike
from vtbench.gate import outputs
from vtbench.gate.checks import Limits, judge
from vtbench.gate.snapshot import Snapshot, split_side
from vtbench.io.writing import write_text
from vtbench.plugins.protocol import Protocol
from vtbench.reporting.tables import Tables
from vtbench.scoring.rules import get_protocol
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
    """Return the tables `checks`, `failed` (empty if the gate passes) and `settings`.

    Each side is a run folder or a baseline file, optionally followed by `:TRACKER`. `markdown`, `json` and `junit`
    name files to write. An oracle is compared with a tracker, or one kind of prompt with another, only if both sides
    name their tracker.
    """
    drops = {"max_drop": max_drop, "max_sequence_drop": max_sequence_drop}
    limits = Limits.parse("compare", drops | {"max_slowdown": max_slowdown, "max_memory_growth": max_memory_growth})
    files = {name: Path(path) for name, path in {"markdown": markdown, "json": json, "junit": junit}.items() if path}
    if len({path.resolve() for path in files.values()}) < len(files):
        raise InputError("--markdown, --json and --junit each need a file of their own")
    if data_root and _is_baseline_file(baseline) and _is_baseline_file(candidate):
        raise InputError("--data-root is for scoring a run folder anew, but both sides are baseline files")
    sources = Sources(Path(data_root) if data_root else None)
    named = get_protocol(protocol) if protocol else None
    old, new = (_load(side, named, sources) for side in (baseline, candidate))
    comparisons = judge(old, new, limits, metric, named)
    for name, path in files.items():
        write_text(path, outputs.TEXTS[name](comparisons))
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
    _load(run, get_protocol(protocol) if protocol else None, Sources(Path(data_root) if data_root else None)).save(
        Path(path)
    )
    say(f"Wrote the baseline {path}")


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
