"""Tracks that fork, steps that are computed once, and SAM2Long on top of both."""

import gc
import json
import weakref
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import vtbench
from tests import make
from vtbench.data.masks import Region
from vtbench_adapters.logits import predict
from vtbench_adapters.sam2_family import stages
from vtbench_adapters.sam2_family.attention import MemoryAttention
from vtbench_adapters.sam2_family.policy import Candidates
from vtbench_adapters.sam2_family.sam2long import Sam2Long
from vtbench_adapters.sam2_family.tracks import PendingAnswer

FRAMES = 9


@pytest.fixture
def clip():
    return make.box_dataset(Path("clip"), ["a"], FRAMES)


@pytest.fixture
def steps(monkeypatch):
    """The size of each batch that goes through the memory attention, in runs with `debug`."""
    sizes, finish = [], MemoryAttention.finish
    monkeypatch.setattr(
        MemoryAttention, "finish", lambda self, x, *a, **k: sizes.append(len(x)) or finish(self, x, *a, **k)
    )
    return sizes


@pytest.mark.parametrize("batch_size", [None, 8])
def test_equal_steps_of_a_sweep_run_once(seeded_weights, clip, steps, batch_size):
    # Motion has no say before the fifteenth frame, so these three choose alike.
    sweep = f"samurai:{seeded_weights},motion_weight=0.1|0.2|0.3"
    seconds = make.run(sweep, clip, debug=True, batch_size=batch_size).speed["seconds"]
    assert sum(steps) == FRAMES - 1
    assert len(seconds) == 3


def test_a_shared_step_is_charged_to_the_tracker_that_finds_it_done(seeded_weights, clip, monkeypatch):
    charged = []
    monkeypatch.setattr("vtbench.plugins.runtime.Runtime.charge", lambda _, time: charged.append(time.seconds))
    make.run(f"sam2:{seeded_weights}", clip, debug=True, out="alone")
    assert charged == []
    make.run(f"samurai:{seeded_weights},motion_weight=0.1|0.2", clip, debug=True)
    assert len(charged) == 2 * FRAMES  # The candidates and the memory of each frame.


def test_each_variant_has_the_results_of_running_it_alone(seeded_weights, clip, steps):
    variants = ["sam2:memories=7", "sam2:memories=3", "samurai:memory_iou=-1", "samurai:memory_iou=2"]
    variants += [f"sam2long:pathways={count},certainty={level}" for count in (2, 3) for level in (0, 99)]
    specs = [f"{variant},{seeded_weights}" for variant in variants]
    make.run(specs, clip, debug=True, out="together")
    together = sum(steps)
    for spec in specs:
        make.run(spec, clip, debug=True, out="alone")
    assert make.predictions("together") == make.predictions("alone")
    assert together < sum(steps) - together


def test_pathways_cost_nothing_until_they_part(seeded_weights, clip, steps):
    tables = make.run(f"sam2long:{seeded_weights},certainty=0", clip, debug=True)
    assert (sum(steps), tables.summary["offline"].all()) == (FRAMES - 1, True)
    make.run(f"sam2long:{seeded_weights},certainty=99", clip, debug=True)
    assert 2 * (FRAMES - 1) < sum(steps) < 4 * (FRAMES - 1)


def test_a_run_stores_the_final_answers_that_track_gives(seeded_weights, clip):
    spec = f"sam2long:{seeded_weights},certainty=99"
    make.run(spec, clip)
    ((_, masks),) = make.predictions("run").values()
    with vtbench.load_tracker(spec, device="cpu") as tracker:
        found = vtbench.track(tracker, clip / "a/img", box=(4, 6, 16, 16))
        assert masks == [prediction.region.encode() if prediction.region else None for prediction in found]


def test_closing_a_tracker_frees_its_network_at_once(seeded_weights, clip):
    gc.disable()
    try:
        with vtbench.load_tracker(f"sam2long:{seeded_weights}", device="cpu") as tracker:
            assert len(list(vtbench.track(tracker, clip / "a/img", box=(4, 6, 16, 16)))) == FRAMES
            network = weakref.ref(tracker.engine.network)
        assert network() is None
    finally:
        gc.enable()


def test_what_the_pathways_remember_is_bounded(seeded_weights, monkeypatch):
    alive, node = weakref.WeakSet(), stages.Node
    monkeypatch.setattr(stages, "Node", lambda *parts: alive.add(made := node(*parts)) or made)
    tracker, most = vtbench.load_tracker(f"sam2long:{seeded_weights},certainty=99,max_pointers=4", device="cpu"), []
    revise = tracker.revise
    tracker.revise = lambda *arguments: most.append(len(alive)) or revise(*arguments)
    list(vtbench.track(tracker, [make.picture(make.square(frame)) for frame in range(40)], box=(4, 6, 16, 16)))
    assert 3 < max(most) <= 1 + 3 * 5  # The prompt, and for each pathway its three good nodes and the last two.


@given(st.integers(0, 10**6), st.tuples(*[st.integers(1, 200)] * 2))
def test_a_choice_keeps_all_that_its_mask_needs(seed, size):
    random = np.random.default_rng(seed)
    logits = random.normal(-6, 2.2, (16, 16)).astype(np.float32)
    whole, kept = predict(logits, size, 1), PendingAnswer.of(1, logits, 1, size).prediction()
    assert kept.region.encode() == whole.region.encode()
    np.testing.assert_array_equal(kept.logits, whole.logits)


def candidates(frame, ious, object_score=5.0):
    return Candidates(frame, np.ones((3, 4, 4), np.float32), np.array(ious, np.float32), object_score, (16, 16))


def test_sam2long_recalls_good_frames_by_rank_and_weights_the_surer_ones():
    policy = Sam2Long.policy(Sam2Long.Options(), 100)
    for frame, (iou, score) in enumerate([(0.9, 4), (0.9, 12), (0.2, 9), (0.9, 6), (0.9, -1)], 1):
        policy.observe(candidates(frame, [iou] * 3, score), 0)
    recall = policy.recall(6)
    assert recall.memories == [(0, 6), (1, 3), (2, 2), (4, 1), (5, 0)]
    assert recall.memory_weights == pytest.approx([1.025, 0.975, 1.05, 1, 0.95])
    assert (recall.pointers, recall.pointer_distances) == ([0, 5, 4, 2], [6, 1, 2, 3])


@pytest.mark.parametrize(
    ("ious", "object_score", "kept"),
    [
        ([0.5, 0.9, 0.7], 5, [(0, 1), (1, 1), (2, 1)]),
        ([0.5, 0.9, 0.7], 1, [(0, 1), (0, 2), (0, 0)]),
        ([0.901, 0.902, 0.9], 1, [(0, 1), (1, 1), (2, 1)]),
    ],
    ids=["certain", "uncertain", "uncertain, but all alike"],
)
def test_sam2long_varies_its_pathways_when_it_is_uncertain(ious, object_score, kept):
    policy = Sam2Long.policy(Sam2Long.Options(), 100)
    policy.observe(candidates(1, ious), 0)
    assert policy.branch([policy] * 3, [candidates(2, ious, object_score)] * 3) == kept


@pytest.mark.reference
@pytest.mark.weights
def test_sam2longs_trace(reference):
    trace = json.loads((reference / "reference/traces/libby.sam2long.json").read_text())
    spec = "{tracker}:model={model},image_size={image_size},{options}".format(**trace)
    prompt = np.array(Image.open(reference / "data" / trace["prompt"]["mask"])) == trace["prompt"]["value"]
    paths = [reference / "data" / frame["image"] for frame in trace["frames"]]
    found = vtbench.track(vtbench.load_tracker(spec, device="cpu"), paths, mask=prompt)
    expected = [Region.decode(frame["mask"]["counts"].encode(), prompt.shape) for frame in trace["frames"]]
    assert np.mean([prediction.region.iou(mask) for prediction, mask in zip(found, expected, strict=True)][1:]) >= 0.999
