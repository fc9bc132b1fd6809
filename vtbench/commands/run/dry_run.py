"""`vtbench run --dry-run`: what the run would do. Nothing is stored or downloaded."""

import math
from collections.abc import Hashable
from contextlib import ExitStack, closing
from dataclasses import asdict, dataclass, fields, replace
from typing import Any

import pandas as pd

from vtbench.commands.run.estimate import Pacer, Rehearser, duration, network_of
from vtbench.commands.run.request import FailedRow, RunRequest
from vtbench.commands.run.variants import check_variants, find_variants
from vtbench.plugins.options import Spec
from vtbench.reporting.tables import Display, Number, Tables
from vtbench.running.inputs import Input, open_datasets
from vtbench.running.ledger import Ledger, RunClock
from vtbench.running.placement import devices_of
from vtbench.running.plan import Variant, restricted
from vtbench.running.rehearsal import Found, Pace
from vtbench.scoring.rules import named_protocol
from vtbench.support.errors import InputError
from vtbench.support.hands_off import dry_run


@dataclass(kw_only=True)
class PlanRow:
    """One tracker on one dataset."""

    tracker: str
    dataset: str
    run: str
    sequences: int
    reused: int
    stale: int
    to_track: int
    frames: int
    """To track, counted once for each object and start."""
    seconds: float = 0
    """If it ran alone. NaN if that is not known."""
    basis: str = ""
    """Where the estimate comes from, or why there is none."""
    network: Hashable | None = None
    """Tells which trackers may share their work."""


def rehearse(request: RunRequest, clock: RunClock, *, echo: bool) -> Tables:
    if request.ray and request.setup.precision == "auto":
        raise InputError("a dry run does not ask the cluster for its precision; give --precision with --ray")
    devices = ["cpu"] if request.ray else devices_of(request.setup)
    found: dict[str, Found] = {}
    with ExitStack() as stack:
        stack.enter_context(dry_run())
        protocol = stack.enter_context(named_protocol(request.protocol))
        datasets = stack.enter_context(open_datasets(request.datasets, request.roots))
        rehearser = stack.enter_context(closing(Rehearser(replace(request.setup, device=devices[0]))))

        def describe(spec: Spec, shared: dict[str, Any]) -> list[Variant]:
            described = rehearser.call("find", spec, shared)
            found.update({item.variant.label: item for item in described})
            return [item.variant for item in described]

        inputs = request.inputs(datasets, protocol)
        variants, faults = find_variants(describe, request.trackers, request.shared_options)
        check_variants(variants, inputs, request.shared_options)
        trackers = [found[variant.label] for variant in variants]
        ledgers = [_ledger(request, source, inputs, trackers) for source in inputs]
        startup_seconds = clock.seconds()  # The run takes the same steps up to here.
        pacer = Pacer(rehearser, _why_no_trials(request))
        rows = [
            _row(tracker, source, ledger, pacer)
            for source, ledger in zip(inputs, ledgers, strict=True)
            for tracker in trackers
        ]
    low, high = _range(rows, isolated=request.setup.isolated)
    estimate = {
        "low_seconds": startup_seconds + low / len(devices),
        "high_seconds": startup_seconds + high / len(devices),
        "complete": not any(math.isnan(row.seconds) for row in rows),
    }
    downloads = [(tracker.variant.label, tracker.download) for tracker in trackers if tracker.download]
    failed = [FailedRow(name, "", fault.cause) for name, fault in faults.items()]
    tables = Tables(
        plan=pd.DataFrame(map(asdict, rows), columns=[column.name for column in fields(PlanRow)]).drop(
            columns="network"
        ),
        downloads=pd.DataFrame(downloads, columns=["tracker", "download"]),
        estimate=pd.DataFrame([estimate]),
        failed=pd.DataFrame(failed, columns=list(FailedRow._fields)),
    )
    if echo:
        _display(rows, _notes(tables, ledgers)).print()
    return tables


def _why_no_trials(request: RunRequest) -> str | None:
    if request.ray:
        return "it runs on a cluster"
    return "a trial would have to compile it" if request.setup.compiled else None


def _ledger(request: RunRequest, source: Input, inputs: list[Input], trackers: list[Found]) -> Ledger:
    """Without its weights, a tracker's stored results can be told neither good nor stale, so it is left out."""
    label = request.dataset_label(source, inputs, [tracker.variant for tracker in trackers])
    ready = [tracker.variant for tracker in trackers if not tracker.download]
    folder, isolated = request.folder_for(source), request.setup.isolated
    return Ledger(folder, label, source, ready, request.redo, isolated=isolated, read_only=True)


def _row(tracker: Found, source: Input, ledger: Ledger, pacer: Pacer) -> PlanRow:
    label = tracker.variant.label
    reused = set(ledger.reused.get(label, ()))
    left = [starts for key, starts in source.starts.items() if key not in reused]
    row = PlanRow(
        tracker=ledger.stored_labels.get(label, label),
        dataset=ledger.label,
        run=str(ledger.folder),
        sequences=len(source.sequences),
        reused=len(reused),
        stale=ledger.stale[label],
        to_track=len(left),
        frames=sum(len(start.frames) for starts in left for start in starts),
        network=network_of(tracker.variant),
    )
    if not left:
        return row
    pace = pacer.pace(tracker, ledger, restricted(ledger.jobs, {label}))
    if isinstance(pace, Pace):
        return replace(row, seconds=pace.load_seconds + row.frames * pace.frame_seconds, basis=pace.basis)
    return replace(row, seconds=math.nan, basis=f"unknown: {pace}")


def _range(rows: list[PlanRow], *, isolated: bool) -> tuple[float, float]:
    """The seconds if trackers with one network share all their work, and if they share none."""
    known = [row for row in rows if not math.isnan(row.seconds)]
    longest: dict[Hashable, float] = {}
    for row in known:
        group = row.dataset, row.network if row.network and not isolated else row.tracker
        longest[group] = max(longest.get(group, 0), row.seconds)
    return sum(longest.values()), sum(row.seconds for row in known)


def _display(rows: list[PlanRow], notes: list[str]) -> Display:
    head = ["tracker", "dataset", "sequences", "reused", "stale", "to track", "frames", "alone", "estimated from"]
    cells = []
    for row in rows:
        counts = [Number(count, ",") for count in (row.sequences, row.reused, row.stale, row.to_track, row.frames)]
        cells.append([row.tracker, row.dataset, *counts, duration(row.seconds) if row.seconds > 0 else "-", row.basis])
    runs = ", ".join(dict.fromkeys(row.run for row in rows))
    return Display("plan", f"The plan for {runs}" if runs else "The plan", head, cells, notes)


def _notes(tables: Tables, ledgers: list[Ledger]) -> list[str]:
    plan = tables.plan
    notes = [f"{failed.tracker} is left out: {failed.cause}" for failed in tables.failed.itertuples()]
    for download, trackers in tables.downloads.groupby("download", sort=False)["tracker"]:
        others = f" and {len(trackers) - 1} more" if len(trackers) > 1 else ""
        notes.append(f"To download, for {trackers.iloc[0]}{others}: {download}.")
    if tables.downloads.empty:
        notes.append("No weights need to be downloaded.")
    if plan["to_track"].sum():
        notes.append(f"To track: {plan['frames'].sum():,} frames. {_estimate_in_words(tables)}")
    else:
        notes.append("There is nothing to track.")
    refusals = [refusal for ledger in ledgers for refusal in ledger.refusals]
    if refusals:
        notes.append(f"As it is, the run would stop. {refusals[0]}")
    return [*notes, "This was a dry run: nothing was stored or downloaded."]


def _estimate_in_words(tables: Tables) -> str:
    if not (tables.plan["seconds"] > 0).any():
        return "The time cannot be estimated yet; a run on one short --sequence gives it a basis."
    [estimate] = tables.estimate.itertuples()
    low, high = duration(estimate.low_seconds), duration(estimate.high_seconds)
    time = f"about {high}" if low == high else f"{low} to {high}, by how much work the trackers share"
    left_out = "scoring and the report" if estimate.complete else "the trackers whose time is unknown"
    return f"Estimated time: {time}, without {left_out}."
