"""What the engine stores of each frame for `vtbench explain`."""

import json
from collections import deque
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests import make
from vtbench.store.results import read_results
from vtbench.support.errors import TrackerError
from vtbench_adapters.logits import resize_logits
from vtbench_adapters.sam2_family.candidates import describe
from vtbench_adapters.sam2_family.policy import Policy, take_notes

PLUGINS = '''
import vtbench
from vtbench_adapters.sam2_family.policy import Policy
from vtbench_adapters.sam2_family.sam2 import Sam2


class Forking(Policy):
    """Forks on the first frame. The second pathway, which always takes candidate 2, leads from the third."""

    def __init__(self, options, length):
        super().__init__(options, length)
        self.taken = []

    def recall(self, frame):
        self.note(recalled_for=frame)
        return super().recall(frame)

    def branch(self, pathways, candidates):
        if len(pathways) == 1:
            return [(0, 0), (0, 2)]
        kept = [(index, pathway.taken[0]) for index, pathway in enumerate(pathways)]
        return kept[::-1] if candidates[0].frame == 3 else kept

    def observe(self, candidates, chosen):
        self.taken.append(chosen)
        self.note(taken=self.taken, scores=candidates.predicted_ious)
        if candidates.frame > 1:  # From then on, each pathway has candidates of its own.
            candidates.predicted_ious += 5  # This must not reach the stored confidence.


class Online(Sam2):
    policy = Forking


class Offline(Online):
    offline = True


class Backwards(vtbench.Protocol):
    metrics = (vtbench.Metric("miou", "mIoU", "box_iou"),)

    def starts(self, sequence, target):
        return [range(8, -1, -2)]
'''


@given(st.integers(0, 10**6), st.tuples(*[st.integers(8, 1000)] * 2), st.integers(2, 30))
def test_a_candidate_is_described_as_its_enlarged_mask(seed, size, radius):
    logits = np.full((64, 64), -3, np.float32)
    centre = np.random.default_rng(seed).integers(0, 64, 2).tolist()
    logits = cv2.GaussianBlur(cv2.circle(logits, centre, radius, 5, -1), (3, 3), 0)
    mask, candidate = resize_logits(logits, size)[0], describe(logits, 0.5, size)
    if mask.area < 50:
        assert abs(candidate.area - mask.area) <= 2
        return
    assert np.abs(np.subtract(candidate.box, mask.box)).max() <= 1 + 0.015 * max(mask.pixels.shape)
    assert candidate.area == pytest.approx(mask.area, rel=0.02)
    assert candidate.region(size).iou(mask) > 0.97


def test_notes_are_plain_values_as_they_were_when_noted():
    policy, recent = Policy(None, 9), deque([1])
    policy.note(recent=recent, ratio=np.float32(0.5), kept=np.True_)
    recent.append(2)
    policy.note(ratio=2)
    assert json.loads(take_notes(policy)) == {"recent": [1], "ratio": 2, "kept": True}
    assert take_notes(policy) is None
    with pytest.raises(TrackerError, match="notes a Policy"):
        policy.note(me=policy)
    with pytest.raises(TrackerError, match="past the limit"):
        policy.note(mask=np.zeros((64, 64)))


def test_forks_revisions_shared_steps_and_backward_starts_keep_their_own_choices(seeded_weights):
    make.write(Path("plugins.py"), PLUGINS)
    specs = [f"{name}:{seeded_weights}" for name in ("plugins.py:Online", "plugins.py:Offline", "sam2")]
    make.run(specs, make.box_dataset(Path("clip"), ["a"], 9), protocol="plugins.py:Backwards", debug=True)
    tracks = {item.label.partition(":")[0]: item.with_masks("all/a").tracks[0] for item in read_results([Path("run")])}
    for name, chosen in {"Online": [0, 0, 2, 2], "Offline": [2, 2, 2, 2]}.items():
        choices = list(tracks[name].choices.values())
        notes = [json.loads(choice.notes) for choice in choices]
        assert [choice.chosen for choice in choices] == chosen
        assert [note["taken"] for note in notes] == [[index] * step for step, index in enumerate(chosen, 1)]
        assert [note["recalled_for"] for note in notes] == [1, 2, 3, 4]
        assert [note["scores"] for note in notes] == [[item.score for item in c.candidates] for c in choices]
    for track in tracks.values():
        assert [track.choices[row].memories for row in (1, 3)] == [(8,), (8, 4, 6)]
        for row, choice in track.choices.items():
            assert choice.candidates[choice.chosen].score == track.confidence[row]
            np.testing.assert_allclose(choice.boxes()[choice.chosen], track.boxes[row], atol=1)
    assert tracks["sam2"].choices[1].notes is None
