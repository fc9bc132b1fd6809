"""`vtbench run`."""

import hashlib
import math
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import TYPE_CHECKING, Any

from vtbench.commands.common import PathLike, as_list
from vtbench.io.names import slug
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import Origin
from vtbench.running.cluster import connect
from vtbench.running.faults import Fault
from vtbench.running.inputs import Input, open_datasets, read_inputs
from vtbench.running.ledger import Ledger, Redo, RunClock, mark_stale
from vtbench.running.loading import Loader
from vtbench.running.placement import Placement
from vtbench.running.plan import TIMEOUT, Setup, Variant
from vtbench.scoring.rules import get_protocol
from vtbench.store.folder import RESULTS, locked
from vtbench.store.places import label_for
from vtbench.support.console import progress_bar, say, shows_tracebacks
from vtbench.support.errors import InputError

if TYPE_CHECKING:
    from vtbench.reporting.tables import Tables

Failed = tuple[str, str, str]
"""A tracker, a sequence and the cause."""


def run(
    tracker: str | Spec | Iterable[str | Spec],
    dataset: str | Spec | Iterable[str | Spec] = "folder",
    *,
    data_root: PathLike | Iterable[PathLike] | None = None,
    sequence: str | list[str] | None = None,
    box: str | Iterable[Any] | None = None,
    model: str | None = None,
    image_size: int | None = None,
    protocol: str | None = None,
    prompt: str | None = None,
    starts: int = 1,
    jitter: float = 0,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    isolate: bool = False,
    timeout: float | None = None,
    debug: bool = False,
    shard: str | None = None,
    ray: str | None = None,
    allow_partial: bool = False,
    update: bool = False,
    overwrite: bool = False,
    out: PathLike | None = None,
    report: bool = True,
    echo: bool = False,
) -> "Tables":
    """Run trackers on datasets, store what is missing from the run folder, and return the report's tables.

    `failed` lists the sequences that failed in this call. With `echo`, the summary is printed.
    """
    clock = RunClock()
    _check_numbers(batch_size, timeout)
    _refuse_together(
        ("--update", update, "--overwrite", overwrite, "the one redoes what is stale, and the other all"),
        ("--isolate", isolate, "--batch-size", (batch_size or 1) > 1, "an isolated tracker runs unbatched"),
        ("--debug", debug, "--timeout", timeout, "nothing is stopped while you debug"),
        ("--debug", debug, "--isolate", isolate, "debugging takes place in this process"),
        ("--debug", debug, "--ray", ray, "debugging takes place in this process"),
        ("--debug", debug, "several devices", "," in device or device == "all", "it takes place in this process"),
    )
    if seed and not jitter:
        raise InputError("--seed is that of the jitter; give --jitter too, or a dataset's own seed as in demo:seed=1")
    shared = {key: value for key, value in {"model": model, "image_size": image_size}.items() if value is not None}
    setup = Setup(device, precision, compile, batch_size, isolate, timeout or TIMEOUT, debug)
    specs = _tracker_specs(tracker, shared)
    with ExitStack() as stack:
        datasets = [
            stack.enter_context(item) for item in open_datasets(_dataset_specs(dataset, box), as_list(data_root))
        ]
        cluster = stack.enter_context(connect(ray, device)) if ray else None
        placement = stack.enter_context(closing(Placement(setup, cluster)))
        from vtbench.commands.report import conclude  # Only now, so that pandas loads while the worker starts.
        from vtbench.reporting.tables import Tables

        named = get_protocol(protocol) if protocol else None
        prompts = {"kind": prompt, "starts": starts, "jitter": jitter, "seed": seed}
        inputs = read_inputs(datasets, as_list(sequence), prompts, named, shard=shard, allow_partial=allow_partial)
        variants, faults = _describe(placement, specs, shared)
        failed = _leave_out(faults, inputs, out, stop=debug or not variants)
        _tell_of_unused(shared, variants)
        redo: Redo = "all" if overwrite else "stale" if update else "missing"
        ledgers = [_ledger(stack, source, inputs, variants, out, redo, isolate) for source in inputs]
        if refusals := [reason for ledger in ledgers for reason in ledger.refusals]:
            raise InputError(refusals[0])
        failed += _execute(placement, ledgers, clock, debug=debug)
    parts = []
    for folder in dict.fromkeys(ledger.folder for ledger in ledgers):
        if shard:  # Other shards may be writing.
            say(f"Shard {shard} is done. When all are, run `vtbench report {folder}`.")
        elif not (debug and failed):
            labels = [ledger.label for ledger in ledgers if ledger.folder == folder]
            parts.append(conclude(folder, labels, named, write=report, echo=echo))
    return Tables(Tables.joined(parts), failed=_table_of(failed))


def _table_of(failed: list[Failed]) -> Any:
    import pandas as pd

    return pd.DataFrame(failed, columns=["tracker", "sequence", "cause"])


def _check_numbers(batch_size: int | None, timeout: float | None) -> None:
    if batch_size is not None and not 1 <= batch_size <= 256:
        raise InputError(f"--batch-size must be from 1 to 256, not {batch_size}")
    if timeout is not None and (math.isnan(timeout) or timeout <= 0):
        raise InputError(f"--timeout is in seconds, and must be above 0, not {timeout}")


def _refuse_together(*pairs: tuple[str, Any, str, Any, str]) -> None:
    """Each is an option and its value, another option and its value, and why one of them would be ignored."""
    for first, first_value, second, second_value, reason in pairs:
        if first_value and second_value:
            raise InputError(f"{first} cannot go with {second}: {reason}")


def _parsed(items: Any) -> list[Spec]:
    return [Spec.parse(item) if isinstance(item, str) else item for item in as_list(items)]


def _tracker_specs(trackers: Any, shared: dict[str, Any]) -> list[Spec]:
    """Wrong names, and wrong options of the built-in trackers, are refused here, before any data is read."""
    specs, loader = _parsed(trackers), Loader(Setup())
    if not specs:
        raise InputError("give at least one --tracker; `vtbench trackers` lists them")
    for spec in specs:
        if Origin.of(spec.name).built_in:
            for variant in loader.expand(spec, shared):
                loader.create(variant)
    return specs


def _dataset_specs(datasets: Any, box: Any) -> list[Spec]:
    specs = _parsed(datasets)
    if not specs:
        raise InputError("give at least one --dataset; `vtbench datasets` lists them")
    if box is None:
        return specs
    if len(specs) > 1 or "box" in specs[0].values:
        raise InputError("--box is for a single dataset that has no box= of its own")
    return [Spec(specs[0].name, specs[0].values | {"box": box})]


def _describe(
    placement: Placement, specs: list[Spec], shared: dict[str, Any]
) -> tuple[list[Variant], dict[str, Fault]]:
    """The variants of the trackers that can be imported, and by name the faults of the others."""
    found: dict[int, list[Variant]] = {}
    faults: dict[str, Fault] = {}
    # The user's come first, while the worker has not imported torch and can still be forked.
    for index in sorted(range(len(specs)), key=lambda index: Origin.of(specs[index].name).built_in):
        try:
            found[index] = placement.describe(specs[index], shared)
        except Fault as fault:
            faults[specs[index].name] = fault
    variants: dict[str, Variant] = {}
    for variant in (variant for index in sorted(found) for variant in found[index]):
        other = variants.setdefault(variant.label, variant)
        if Origin.of(other.spec.name) != Origin.of(variant.spec.name):
            raise InputError(
                f"{other.spec.name} and {variant.spec.name} are both called {variant.label}; rename one of the classes"
            )
        if other.settings != variant.settings:
            raise InputError(f"two trackers with different options are both called {variant.label}")
    return list(variants.values()), faults


def _leave_out(faults: dict[str, Fault], inputs: list[Input], out: PathLike | None, *, stop: bool) -> list[Failed]:
    """Deal with the trackers that cannot be imported. With `stop`, they end the run."""
    for name, fault in faults.items():
        for source in inputs:
            mark_stale(_folder(source, out), source.dataset.name, Origin.of(name).name, fault.cause)
        if shows_tracebacks():
            say(fault.traceback.rstrip())
        if stop:
            raise InputError(f"{name}: {fault.cause}")
        say(f"{name} is left out: {fault.cause}")
    return [(name, "", fault.cause) for name, fault in faults.items()]


def _folder(source: Input, out: PathLike | None) -> Path:
    return Path(out) if out else RESULTS / slug(source.dataset.name)


def _tell_of_unused(shared: dict[str, Any], variants: list[Variant]) -> None:
    for key in shared:
        if not any(key in variant.settings.options for variant in variants):
            say(f"--{key.replace('_', '-')} has no effect: none of these trackers has the option {key}.")


def _ledger(
    stack: ExitStack,
    source: Input,
    inputs: list[Input],
    variants: list[Variant],
    out: PathLike | None,
    redo: Redo,
    isolated: bool,
) -> Ledger:
    """Also takes a lock on this work, which `stack` releases."""
    folder = _folder(source, out)
    others = [other.dataset for other in inputs if other is not source]
    label = label_for(folder, source.dataset, source.sequences, others, source.planned_by)
    work = repr((label, sorted(variant.label for variant in variants), [item.key for item in source.sequences]))
    stack.enter_context(locked(folder, hashlib.sha256(work.encode(errors="replace")).hexdigest()[:16], timeout=0))
    return Ledger(folder, label, source, variants, redo, isolated=isolated)


def _execute(placement: Placement, ledgers: list[Ledger], clock: RunClock, *, debug: bool) -> list[Failed]:
    """Store each outcome as it arrives, and return the failures. Debugging stops at the first."""
    by_label = {ledger.label: ledger for ledger in ledgers}
    for ledger in ledgers:
        ledger.open()
    jobs, failed = [job for ledger in ledgers for job in ledger.jobs], []
    with progress_bar("frames", hidden=debug or not jobs) as bar:
        task = bar.add_task("tracking", total=sum(job.frames for job in jobs))
        with closing(placement.run(jobs, lambda frames: bar.advance(task, frames))) as outcomes:
            for outcome in outcomes:
                tracker, dataset, sequence = outcome.key
                if fault := by_label[dataset].store(outcome, clock):
                    if debug or shows_tracebacks():
                        say(fault.traceback.rstrip())
                    say(f"{tracker} failed on {sequence}: {fault.cause}")
                    failed.append((tracker, sequence, fault.cause))
                    if debug:
                        break
    return failed
