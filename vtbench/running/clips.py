"""Turns a job into the clips that the loop runs."""

from dataclasses import replace
from functools import partial

import numpy as np

from vtbench.data import boxes
from vtbench.data.boxes import Size
from vtbench.data.frame_files import FilesOf
from vtbench.data.frames import ImageFrames
from vtbench.data.sequence import Sequence
from vtbench.plugins.tracker import Prompt
from vtbench.running.hosting import HostedRunner
from vtbench.running.loop import Batching, Clip
from vtbench.running.plan import Job
from vtbench.running.rereading import KeptFrames
from vtbench.running.runners import Runner


def clips_of(job: Job, runners: dict[str, Runner], batching: Batching) -> list[Clip]:
    """Starts that go the same way share a clip, and so one decoding and one encoder pass.

    Trackers that follow one object at a time get a clip for each start. Other programs get the frames' files.
    """
    sequence = job.sequence
    wanted = [runners[variant.label] for variant in job.variants]
    whole = Clip(sequence.frames, job.starts, wanted, sequence.size, partial(_truth, sequence), tag=job)
    programs = [runner for runner in wanted if isinstance(runner, HostedRunner) and runner.is_program]
    if programs and isinstance(sequence.frames, ImageFrames):
        on_files = replace(whole, frames=FilesOf(sequence.frames), runners=list(programs))
        others = job.only({runner.label for runner in wanted if runner not in programs})
        on_arrays = clips_of(others, runners, batching) if others.variants else []
        return [replace(clip, tag=job) for clip in on_arrays] + [replace(on_files, starts=[s]) for s in job.starts]
    # In a batch of sequences those trackers would hold the others up, as they can be in only one at a time.
    if len(job.starts) == 1 and batching.sequences == 1:
        return [whole]
    at_once = [runner for runner in wanted if not runner.one_at_a_time]
    in_turn = [runner for runner in wanted if runner.one_at_a_time]
    forwards = [start for start in job.starts if start.frames.step > 0]
    backwards = [start for start in job.starts if start.frames.step < 0]
    offline = any(runner.offline for runner in in_turn)
    kept = KeptFrames(sequence.frames, [start.shown(offline=offline) for start in job.starts])
    clips = [replace(whole, starts=starts, runners=at_once) for starts in (forwards, backwards)]
    by_place = sorted(job.starts, key=lambda start: min(start.frames[0], start.frames[-1]))  # For a video's sake.
    clips += [replace(whole, frames=kept, starts=[start], runners=in_turn) for start in by_place]
    return [clip for clip in clips if clip.starts and clip.runners]


def _truth(sequence: Sequence, object_id: int, frame: int, size: Size) -> Prompt | None:
    target = next(target for target in sequence.targets if target.id == object_id)
    if np.isnan(target.boxes[frame, 0]):
        return None
    mask = target.region(frame, size).full() if frame in target.masks else None
    return Prompt(boxes.as_box(target.boxes[frame]), mask)
