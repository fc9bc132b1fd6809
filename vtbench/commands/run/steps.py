"""The steps of a run: read the datasets, find the trackers, track what is missing, and report."""

import hashlib
from contextlib import ExitStack, closing
from importlib import import_module

from vtbench.commands.run.request import FailedRow, RunRequest
from vtbench.commands.run.variants import check_variants, find_variants
from vtbench.plugins.protocol import Protocol
from vtbench.plugins.registry import Origin
from vtbench.reporting.tables import Tables
from vtbench.running.cluster import connect
from vtbench.running.faults import Fault
from vtbench.running.inputs import Input, open_datasets
from vtbench.running.ledger import Ledger, RunClock, mark_stale
from vtbench.running.placement import Placement
from vtbench.running.plan import Variant
from vtbench.scoring.rules import named_protocol
from vtbench.store.housekeeping import adding_to
from vtbench.support.console import progress_bar, say, shows_tracebacks
from vtbench.support.errors import InputError


def carry_out(request: RunRequest, clock: RunClock, *, write_report: bool, echo: bool) -> Tables:
    with named_protocol(request.protocol) as protocol:
        ledgers, failed = _track(request, protocol, clock)
        return _conclude(request, protocol, ledgers, failed, write_report=write_report, echo=echo)


def _track(request: RunRequest, protocol: Protocol | None, clock: RunClock) -> tuple[list[Ledger], list[FailedRow]]:
    debug = request.setup.debug
    with ExitStack() as stack:
        datasets = stack.enter_context(open_datasets(request.datasets, request.roots))
        cluster = stack.enter_context(connect(request.ray, request.setup.device)) if request.ray else None
        placement = stack.enter_context(closing(Placement(request.setup, cluster)))
        # For the end, but now, so that pandas loads while the worker starts.
        import_module("vtbench.commands.conclusion")
        inputs = request.inputs(datasets, protocol)
        variants, faults = find_variants(placement.describe, request.trackers, request.shared_options)
        failed = _leave_out(request, faults, inputs, stop=debug or not variants)
        check_variants(variants, inputs, request.shared_options)
        ledgers = [_locked_ledger(request, source, inputs, variants, stack) for source in inputs]
        for ledger in ledgers:
            if ledger.refusals:
                raise InputError(ledger.refusals[0])
        failed += _execute(placement, ledgers, clock, debug=debug)
    return ledgers, failed


def _conclude(
    request: RunRequest,
    protocol: Protocol | None,
    ledgers: list[Ledger],
    failed: list[FailedRow],
    *,
    write_report: bool,
    echo: bool,
) -> Tables:
    import pandas as pd

    from vtbench.commands.conclusion import conclude

    reports = []
    stopped_early = request.setup.debug and bool(failed)
    for folder in dict.fromkeys(ledger.folder for ledger in ledgers):
        if request.shard:  # Other shards may be writing.
            say(f"Shard {request.shard} is done. When all are, run `vtbench report {folder}`.")
        elif not stopped_early:
            own = [ledger for ledger in ledgers if ledger.folder == folder]
            datasets = [ledger.label for ledger in own]
            trackers = {label for ledger in own for label in ledger.stored_labels.values()}
            reports.append(conclude(folder, datasets, protocol, write=write_report, echo=echo, trackers=trackers))
    return Tables(Tables.joined(reports), failed=pd.DataFrame(failed, columns=list(FailedRow._fields)))


def _leave_out(request: RunRequest, faults: dict[str, Fault], inputs: list[Input], *, stop: bool) -> list[FailedRow]:
    """Deal with the trackers that cannot be imported. With `stop`, they end the run."""
    for name, fault in faults.items():
        for source in inputs:
            mark_stale(request.folder_for(source), source.dataset.name, Origin.of(name).name, fault.cause)
        if shows_tracebacks():
            say(fault.traceback.rstrip())
        if stop:
            raise InputError(f"{name}: {fault.cause}")
        say(f"{name} is left out: {fault.cause}")
    return [FailedRow(tracker=name, sequence="", cause=fault.cause) for name, fault in faults.items()]


def _locked_ledger(
    request: RunRequest, source: Input, inputs: list[Input], variants: list[Variant], stack: ExitStack
) -> Ledger:
    """The ledger of one dataset. A second run of the same work is refused until `stack` is closed."""
    folder, label = request.folder_for(source), request.dataset_label(source, inputs, variants)
    trackers = sorted(variant.label for variant in variants)
    work = repr((label, trackers, [sequence.key for sequence in source.sequences]))
    lock_name = hashlib.sha256(work.encode(errors="replace")).hexdigest()[:16]
    stack.enter_context(adding_to(folder, lock_name))
    return Ledger(folder, label, source, variants, request.redo, isolated=request.setup.isolated)


def _execute(placement: Placement, ledgers: list[Ledger], clock: RunClock, *, debug: bool) -> list[FailedRow]:
    """Store each outcome as it arrives, and return the failures. Debugging stops at the first."""
    by_label = {ledger.label: ledger for ledger in ledgers}
    for ledger in ledgers:
        ledger.open()
    jobs = [job for ledger in ledgers for job in ledger.jobs]
    failed = []
    with progress_bar("frames", hidden=debug or not jobs) as bar:
        task = bar.add_task("tracking", total=sum(job.frames for job in jobs))
        with closing(placement.run(jobs, lambda frames: bar.advance(task, frames))) as outcomes:
            for outcome in outcomes:
                key = outcome.key
                fault = by_label[key.dataset].store(outcome, clock)
                if not fault:
                    continue
                if debug or shows_tracebacks():
                    say(fault.traceback.rstrip())
                say(f"{key.tracker} failed on {key.sequence}: {fault.cause}")
                failed.append(FailedRow(tracker=key.tracker, sequence=key.sequence, cause=fault.cause))
                if debug:
                    break
    return failed
