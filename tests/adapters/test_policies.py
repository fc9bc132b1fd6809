"""The policies, on made-up candidates."""

import pickle

import numpy as np
import pytest

from vtbench_adapters.sam2_family.dam4sam import Dam4sam
from vtbench_adapters.sam2_family.policy import Candidates
from vtbench_adapters.sam2_family.sam2 import Sam2
from vtbench_adapters.sam2_family.samurai import Samurai

HERE, THERE = (2, 2, 6, 6), (10, 10, 15, 15)


def policy_of(tracker, length=5000):
    return tracker.policy(tracker.Options(), length)


def step(policy, frame, windows=(HERE, HERE, HERE), ious=(0.9, 0.5, 0.4), present=True):
    logits = np.full((3, 16, 16), -10, np.float32)
    for mask, (x0, y0, x1, y1) in zip(logits, windows, strict=True):
        mask[y0:y1, x0:x1] = 10 if present else -10
    candidates = Candidates(frame, logits, np.array(ious), 5 if present else -5, (64, 64))
    chosen = policy.choose(candidates)
    return chosen, policy.observe(candidates, chosen)


def test_sam2_remembers_the_prompt_and_the_last_six():
    recall = policy_of(Sam2).recall(20)
    assert recall.memories == [(0, 6), (19, 0), (18, 1), (17, 2), (16, 3), (15, 4), (14, 5)]
    assert (sorted(recall.pointers), recall.pointer_scale) == ([0, *range(5, 20)], 15)
    assert policy_of(Sam2, length=5).recall(3).pointer_scale == 4


@pytest.mark.parametrize(("steady", "chosen"), [(14, 0), (15, 1)])
def test_samurai_trusts_motion_after_fifteen_confident_frames(steady, chosen):
    policy = policy_of(Samurai)
    for frame in range(1, steady + 1):
        step(policy, frame)
    assert step(policy, steady + 1, (THERE, HERE, THERE), (0.9, 0.8, 0.1))[0] == chosen


def test_samurai_remembers_the_previous_frame_and_good_ones():
    policy = policy_of(Samurai)
    for frame in range(1, 10):
        step(policy, frame, present=frame < 5)
    assert policy.recall(10).memories == [(0, 6), (9, 0), (4, 1), (3, 2), (2, 3)]


def test_dam4sam_anchors_frames_with_a_distractor_and_thins_the_rest():
    policy = policy_of(Dam4sam)
    anchors = [frame for frame in range(1, 24) if step(policy, frame, (HERE, THERE if frame < 10 else HERE, HERE))[1]]
    assert anchors == [2, 8]
    assert policy.recall(24).memories == [(0, 6), (8, 6), (2, 6), (23, 0), (20, 1), (15, 2), (10, 3)]


@pytest.mark.parametrize("tracker", [Sam2, Samurai, Dam4sam])
def test_what_a_track_retains_is_bounded_and_enough(tracker):
    policy, random, kept, sizes = policy_of(tracker), np.random.default_rng(0), {0}, []
    for frame in range(1, 2001):
        assert policy.recall(frame).frames <= kept
        present = not 700 < frame < 1500 and random.random() > 0.1
        second = THERE if random.integers(2) else HERE
        step(policy, frame, (HERE, second, HERE), random.uniform(0.3, 1, 3), present)
        kept = (kept | {frame}) & policy.keep(frame)
        assert len(kept) <= 28
        sizes.append(len(pickle.dumps(policy)))
    assert max(sizes[1000:]) <= 1.1 * max(sizes[:1000])
