"""`vtbench run`."""

import hashlib
import time
import uuid
from collections.abc import Iterable
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

import pandas as pd

from vtbench.commands.common import PathLike, as_list
from vtbench.commands.report import conclude
from vtbench.console import progress_bar, say
from vtbench.dataset import Dataset
from vtbench.errors import InputError, explain
from vtbench.files import slug
from vtbench.options import Spec
from vtbench.registry import create_tracker, open_dataset, plugin
from vtbench.reporting.tables import Tables
from vtbench.running.cluster import connect
from vtbench.running.placement import Placement
from vtbench.running.plan import Job, Plan, Variant, settings_of
from vtbench.running.prompts import Prompting, plan_starts
from vtbench.running.selection import longest_first, shard_of, trackable
from vtbench.runtime import Runtime
from vtbench.sequence import Sequence
from vtbench.store.folder import RESULTS, Shelf, locked
from vtbench.store.manifest import Manifest
from vtbench.store.record import Source
from vtbench.store.reuse import check_settings, claim, is_pending
from vtbench.tracker import BaseTracker


def run(
    tracker: str | Spec | Iterable[str | Spec],
    dataset: str | Spec = "folder",
    *,
    data_root: PathLike | None = None,
    sequence: str | list[str] | None = None,
    box: str | Iterable[float] | None = None,
    model: str | None = None,
    image_size: int | None = None,
    prompt: str | None = None,
    starts: int = 1,
    jitter: float = 0,
    seed: int = 0,
    device: str = "auto",
    precision: str = "auto",
    batch_size: int | None = None,
    compile: bool = False,
    isolate: bool = False,
    shard: str | None = None,
    ray: str | None = None,
    allow_partial: bool = False,
    overwrite: bool = False,
    out: PathLike | None = None,
    report: bool = True,
    echo: bool = False,
) -> Tables:
    """Run trackers on a dataset, store what is missing from the run folder, and return the report's tables.

    `failed` lists the sequences that failed in this call. With `echo`, the summary is printed.
    """
    began = time.perf_counter()
    if batch_size is not None and not 1 <= batch_size <= 256:
        raise InputError(f"--batch-size must be from 1 to 256, not {batch_size}")
    specs = _specs([tracker] if isinstance(tracker, Spec) else as_list(tracker), model=model, image_size=image_size)
    spec = Spec.parse(dataset) if isinstance(dataset, str) else dataset
    data = open_dataset(spec if box is None else Spec(spec.name, spec.values | {"box": box}), data_root)
    selected = longest_first(trackable(data, as_list(sequence), allow_partial=allow_partial))
    prompting = _prompting(data, selected, prompt, {"starts": starts, "jitter": jitter, "seed": seed})
    sequences = shard_of(selected, shard) if shard else selected
    folder = Path(out) if out else RESULTS / slug(data.name)
    with ExitStack() as stack:
        placement = Placement(device, stack.enter_context(connect(ray, device)) if ray else None)
        runtime = placement.runtime(precision)
        variants = _variants(specs, runtime, prompting)
        manifests = {v.label: Manifest.of(v.label, data, v.settings) for v in variants}
        work = repr((data.label, sorted(manifests), [item.key for item in sequences]))
        stack.enter_context(locked(folder, hashlib.sha256(work.encode(errors="replace")).hexdigest()[:16], timeout=0))
        jobs = _jobs(folder, manifests, variants, sequences, overwrite=overwrite, isolated=isolate)
        resolved = next((v.settings.precision for v in variants if v.settings.precision), precision)
        plan = Plan(prompting, data.protocols, Source.of(data), resolved, compile, batch_size, isolate)
        failed = _execute(placement, plan, jobs, folder, manifests, began, overwrite=overwrite)
    if shard:  # Other shards may be writing.
        say(f"Shard {shard} is done. When all are, run `vtbench report {folder}`.")
    tables = Tables() if shard else conclude(folder, write=report, echo=echo)
    return Tables(tables, failed=pd.DataFrame(failed, columns=["tracker", "sequence", "cause"]))


def _specs(trackers: list[Any], **shared: Any) -> list[Spec]:
    """Sweeps expanded, and `shared` keys set on each tracker that has them and does not set them itself."""
    specs = []
    for item in trackers:
        spec = Spec.parse(item) if isinstance(item, str) else item
        fields = plugin("tracker", spec.name, BaseTracker).Options.model_fields
        given = {key: value for key, value in shared.items() if value is not None and key in fields}
        specs += Spec(spec.name, given | spec.values).variants()
    if not specs:
        raise InputError("give at least one --tracker; `vtbench trackers` lists them")
    for spec in specs:
        create_tracker(spec, Runtime())  # Wrong options are refused before any data is read.
    return specs


def _prompting(data: Dataset, sequences: list[Sequence], kind: str | None, repeats: dict[str, Any]) -> Prompting:
    masked = all(item.has_prompt_masks for item in sequences) and not repeats["jitter"]
    prompting = Prompting.parse("run", {"kind": kind or data.prompt or ("mask" if masked else "box"), **repeats})
    if prompting.jitter and prompting.kind == "mask":
        raise InputError("--jitter moves boxes, so it cannot go with --prompt mask")
    for item in sequences:
        plan_starts(item, prompting)
    return prompting


def _variants(specs: list[Spec], runtime: Runtime, prompting: Prompting) -> list[Variant]:
    variants: dict[str, Variant] = {}
    for spec in specs:
        tracker = create_tracker(spec, runtime)
        with explain(f"{tracker.label} has no weights"):
            variant = Variant(tracker.label, spec, settings_of(tracker, prompting))
        if variants.setdefault(variant.label, variant).settings != variant.settings:
            raise InputError(f"two different trackers are both called {variant.label}; rename one of the classes")
    return list(variants.values())


def _jobs(
    folder: Path,
    manifests: dict[str, Manifest],
    variants: list[Variant],
    sequences: list[Sequence],
    *,
    overwrite: bool,
    isolated: bool,
) -> list[Job]:
    """The work that is left. Raises if the folder holds results that it would contradict."""
    jobs = [Job(sequence, []) for sequence in sequences]
    for variant in variants:
        manifest = manifests[variant.label]
        shelf = Shelf.of(folder, manifest)
        resumes = not overwrite and check_settings(shelf, manifest)
        if resumes and shelf.files():
            claim(shelf, manifest, overwrite=False)
        for job in jobs:
            if not resumes or is_pending(shelf, manifest, job.sequence, isolated=isolated):
                job.variants.append(variant)
    if reused := sum(len(variants) - len(job.variants) for job in jobs):
        say(f"Reusing {reused} of {len(variants) * len(jobs)} results from {folder}.")
    return [job for job in jobs if job.variants]


def _execute(
    placement: Placement,
    plan: Plan,
    jobs: list[Job],
    folder: Path,
    manifests: dict[str, Manifest],
    began: float,
    *,
    overwrite: bool,
) -> list[tuple[str, str, str]]:
    """Store each outcome as it arrives, and return the failures."""
    failed: list[tuple[str, str, str]] = []
    if not jobs:
        return failed
    run_id, claimed = uuid.uuid4().hex[:12], set()
    with progress_bar("frames") as bar:
        task = bar.add_task("tracking", total=sum(job.frames for job in jobs))
        with closing(placement.run(plan, jobs, lambda frames: bar.advance(task, frames))) as outcomes:
            for outcome in outcomes:
                manifest = manifests[outcome.tracker]
                shelf = Shelf.of(folder, manifest)
                if outcome.tracker not in claimed:  # Not sooner: old results stay until the new models work.
                    claim(shelf, manifest, overwrite=overwrite)
                    claimed.add(outcome.tracker)
                if isinstance(outcome.result, str):
                    say(f"{outcome.tracker} failed on {outcome.sequence}: {outcome.result}")
                    shelf.store_failure(outcome.sequence, outcome.result)
                    failed.append((outcome.tracker, outcome.sequence, outcome.result))
                elif timing := outcome.result.info.timing:
                    timing.run_id, timing.run_seconds = run_id, time.perf_counter() - began
                    shelf.store(outcome.result)
    return failed
