"""Holds the trackers of one device, and turns jobs into scored records."""

import sys
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from vtbench.plugins.cuda import breaks_device, is_out_of_memory, release_cached_memory
from vtbench.plugins.options import Spec
from vtbench.plugins.registry import Origin
from vtbench.running import watchdog
from vtbench.running.clips import clips_of
from vtbench.running.drafts import Draft
from vtbench.running.faults import BrokenDevice, Fault
from vtbench.running.hosting import Host, HostedRunner, Surroundings, start_host
from vtbench.running.loading import Loader
from vtbench.running.loop import Batching, Clip, Ended, Loop, Tracked
from vtbench.running.plan import Job, Messages, Outcome, Setup, Variant, restricted, variants_of
from vtbench.running.runners import LocalRunner, Runner, Status
from vtbench.scoring.candidates import judge_candidates
from vtbench.scoring.measures import add_measures
from vtbench.store.record import Info, Record, Timing
from vtbench.store.signature import Signature
from vtbench.support.console import say

MAX_HOSTS = 8
"""The most plain trackers that are loaded at once, since each has a process."""
_PROGRESS_SECONDS = 0.1


class Worker:
    """Staged trackers run in this process, where they can share an encoder. Each plain tracker has a host."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self._loader = Loader(setup)
        self._surroundings = Surroundings(Path.cwd(), list(sys.path))
        self._runners: dict[str, Runner] = {}
        self._describers: dict[str, Host] = {}
        """Hosts that have imported a tracker to describe it, and wait to run it."""
        self._sharing_state: set[str] = set()
        """The staged trackers whose tracks have turned out to share state, and that get a host like plain ones."""
        self._warm_up_seconds: dict[str, float] = {}
        self._pristine = True

    def _new_host(self) -> Host:
        return start_host(self.setup, self._surroundings, pristine=self._pristine and "torch" not in sys.modules)

    def describe(self, spec: Spec, shared: dict[str, Any]) -> list[Variant]:
        """A user's code is first imported in a host. It comes into this process only if it is a staged tracker."""
        if not Origin.of(spec.name).built_in:
            with ExitStack() as stack:
                host = self._new_host()
                stack.callback(host.close)
                variants: list[Variant] | None = host.call("describe_if_plain", spec, shared)
                if variants is not None:
                    label = variants[0].label
                    if len(variants) == 1 and len(self._describers) < MAX_HOSTS and label not in self._describers:
                        self._describers[label] = host
                        stack.pop_all()
                    return variants
            self._pristine = False
        return self._loader.describe(spec, shared)

    def load(self, variant: Variant) -> None:
        if variant.plain:
            host = self._describers.pop(variant.label, None) or self._new_host()
            self._runners[variant.label] = HostedRunner(variant, host, self._new_host)
        else:
            self._pristine &= Origin.of(variant.spec.name).built_in
            with self._minding_device(variant.label):
                self._runners[variant.label] = runner = self._loader.load(variant.spec, variant.settings)
            runner.has_company = True

    def close(self) -> None:
        for host in self._describers.values():
            host.close()
        for runner in self._runners.values():
            runner.close()

    def run(self, jobs: list[Job]) -> Messages:
        """The jobs' trackers must be loaded."""
        self._pristine = False
        variants, done = variants_of(jobs), set()
        usual = {v.label: self._runners[v.label] for v in variants if v.label not in self._sharing_state}
        with self._minding_device(None):  # A GPU may report an error as late as when the times are read.
            for message in self._track(restricted(jobs, set(usual)), usual):
                if isinstance(message, Outcome):
                    done.add(message.key)
                yield message
        for variant in variants:
            own = restricted(jobs, {variant.label})
            if left := [job for job in own if job.key(variant.label) not in done]:
                yield from self._track_in_host(left, variant)

    @contextmanager
    def _minding_device(self, label: str | None) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._give_up_if_broken(error, label)
            raise

    def _give_up_if_broken(self, error: Exception, label: str | None) -> None:
        """After such an error all trackers here would fail. As after a crash, they go on in a new worker.

        The error may be an earlier call's, so the tracker `label` is only suspected, and is tried again alone.
        """
        if breaks_device(error) and not self.setup.debug:
            fault = Fault.of(error)
            raise BrokenDevice(fault.cause, fault.traceback, caller=watchdog.mark(label)) from error

    def _events(self, clips: list[Clip], batching: Batching) -> Iterator[Tracked | Ended]:
        with closing(Loop(batching).run(clips)) as events:
            for event in events:
                if isinstance(event, Ended) and event.error:
                    self._give_up_if_broken(event.error, event.runner.label)
                yield event

    def _track_in_host(self, jobs: list[Job], variant: Variant) -> Messages:
        try:
            runner = HostedRunner(variant, self._new_host(), self._new_host, quiet=True)
        except Exception as error:
            yield from (job.outcome(variant.label, Fault.of(error)) for job in jobs)
            return
        try:
            yield from self._track(jobs, {variant.label: runner})
        finally:
            runner.close()

    def _track(self, jobs: list[Job], runners: dict[str, Runner]) -> Messages:
        """Gives no outcome for a tracker that turns out to share state."""
        batching = self._batching(variants_of(jobs))
        clips = [clip for job in jobs for clip in clips_of(job, runners, batching)]
        drafts: dict[tuple[Job, Runner], Draft] = {}
        concluded: set[tuple[Job, Runner]] = set()
        scoring: deque[Future[Outcome]] = deque()
        frames, last_told = 0.0, time.monotonic()
        with ThreadPoolExecutor(1) as signer, ThreadPoolExecutor(1) as scorer, self._sole_workspace(runners):
            signatures: dict[Job, Future[Signature]] = {}
            self._warm_up(clips, batching, variants_of(jobs))
            for event in self._events(clips, batching):
                job, runner = key = event.clip.tag, event.runner
                if key in concluded:  # It has failed on another clip of this job.
                    continue
                if job not in signatures:
                    signatures[job] = signer.submit(Signature.of, job.sequence.frames)
                if key not in drafts:
                    drafts[key] = Draft(job, runner)
                if isinstance(event, Tracked):
                    drafts[key].add(event)
                    frames += len(event.predictions)
                elif not event.again:
                    drafts[key].unfinished -= set(event.clip.starts)
                    if event.error or not drafts[key].unfinished:
                        concluded.add(key)
                        draft, status = drafts.pop(key), self._status(runner)
                        if not status.changed_state:
                            result = Fault.of(event.error) if event.error else draft
                            scoring.append(scorer.submit(self._finish, job, runner, result, status, signatures[job]))
                # Only a GPU has anything better to do than to wait until a result is safe.
                while scoring and (scoring[0].done() or len(scoring) > 4 * (batching.tracks - 1)):
                    yield scoring.popleft().result()
                if time.monotonic() > last_told + _PROGRESS_SECONDS:
                    yield frames
                    frames, last_told = 0.0, time.monotonic()
            yield from (future.result() for future in scoring)

    def _batching(self, variants: list[Variant]) -> Batching:
        if self.setup.isolated:
            return Batching()
        return Batching.chosen(self.setup.batch_size, on_gpu=any(variant.on_gpu for variant in variants))

    def _sole_workspace(self, runners: dict[str, Runner]) -> ExitStack:
        """If only one is needed, it stays entered, so that its trackers can prepare frames on other threads."""
        stack = ExitStack()
        users = [runner for runner in runners.values() if isinstance(runner, LocalRunner) and runner.workspace]
        workspaces = {runner.workspace for runner in users if runner.workspace}
        stays = len(workspaces) == 1 and not self.setup.debug
        for runner in users:
            runner.workspace_stays = stays
        if stays:
            stack.enter_context(workspaces.pop().entered())
        return stack

    def _warm_up(self, clips: list[Clip], batching: Batching, variants: list[Variant]) -> None:
        """Do the work that only first calls have, such as planning and compiling kernels, before any frame is timed."""
        if not (self.setup.compiled or self.setup.isolated or any(variant.on_gpu for variant in variants)):
            return
        networks = list(dict.fromkeys(runner for clip in clips for runner in clip.runners if runner.network))
        began = time.perf_counter()
        for runner in networks:
            self._warm_up_shapes(runner, batching.frames, _most_tracks(clips, batching))
        # Tracking a few frames for nothing serves any tracker, also one that cannot name its shapes.
        cold = {runner for runner in networks if runner.label not in self._warm_up_seconds}
        short = [_shortened(clip, max(batching.frames, 3), cold) for clip in clips]
        chosen = {clip for runner in cold for clip in [c for c in short if runner in c.runners][: batching.sequences]}
        deque(self._events([clip for clip in short if clip in chosen], batching), maxlen=0)
        self._warm_up_seconds |= {runner.label: time.perf_counter() - began for runner in cold}

    def _warm_up_shapes(self, runner: Runner, frames: int, tracks: int) -> None:
        """A fault is left to the sequences that meet it. If the largest batch does not fit, the loop will halve it."""
        ran_out = False
        try:
            runner.warm_up_shapes(frames, tracks)
        except Exception as error:
            self._give_up_if_broken(error, runner.label)
            ran_out = is_out_of_memory(error)
        if ran_out:  # Only now, since the error's traceback has held the batch's tensors.
            release_cached_memory()

    def _status(self, runner: Runner) -> Status:
        status = runner.status()
        if status.changed_state and runner.label not in self._sharing_state:
            self._sharing_state.add(runner.label)
            say(
                f"{runner.label} changes {status.changed_state[0]}, which all its tracks share. So each object gets "
                "a process of its own, and no shared encoder. To save that time, keep the state in the track."
            )
        if isinstance(runner, HostedRunner):
            return replace(status, output=runner.take_output())
        # A model that several trackers share is loaded by the first of them.
        local = [other for other in self._runners.values() if isinstance(other, LocalRunner)]
        return replace(status, load_seconds=max(r.load_seconds for r in local if r.encoder_key == runner.encoder_key))

    def _finish(
        self, job: Job, runner: Runner, result: Draft | Fault, status: Status, signature: Future[Signature]
    ) -> Outcome:
        if isinstance(result, Fault):
            return job.outcome(runner.label, result, status.output)
        if error := signature.exception():
            return job.outcome(runner.label, Fault.of(error))
        tracks, sequence, terms = result.finish(), job.sequence, job.terms
        timing = Timing(
            device=status.device,
            hardware=status.hardware,
            isolated=self.setup.isolated,
            batched=result.batched,
            load_seconds=status.load_seconds,
            warm_up_seconds=self._warm_up_seconds.get(runner.label, 0),
            peak_host_bytes=status.peak_host_bytes,
            peak_gpu_bytes=status.peak_gpu_bytes,
        )
        variant = next(variant for variant in job.variants if variant.label == runner.label)
        fingerprint = variant.settings_on(terms).fingerprint
        info = Info.of(sequence, fingerprint, terms.source, result.size, imported=False)
        info.timing, info.code, info.frames = timing, status.code, signature.result()
        record = Record(info, tracks)
        add_measures(record, sequence, job.measures)
        judge_candidates(record, sequence)
        return job.outcome(runner.label, record, status.output)


def _most_tracks(clips: list[Clip], batching: Batching) -> int:
    """The largest batch of tracks that these clips can make."""
    counts = sorted((len(clip.starts) * len(clip.runners) for clip in clips), reverse=True)
    return min(sum(counts[: batching.sequences]), batching.tracks)


def _shortened(clip: Clip, frames: int, runners: set[Runner]) -> Clip:
    """The beginning of a clip, for those of its trackers that are among `runners`."""
    first = clip.order(offline=False)[0]
    starts = [replace(s, frames=s.frames[:frames], beyond=0) for s in clip.starts if s.frames[0] == first]
    return replace(clip, starts=starts, runners=[runner for runner in clip.runners if runner in runners])
