"""Sharing and batching, with a staged tracker that writes down what it is asked."""

import numpy as np
import pytest

import vtbench
from vtbench.data.frames import ArrayFrames
from vtbench.plugins.runtime import Runtime
from vtbench.running.exclusive import resolve_overlaps
from vtbench.running.loop import Batching, Clip, Ended, Loop
from vtbench.running.runners import LocalRunner
from vtbench.running.starts import Start


class Spy(vtbench.StagedTracker):
    """Answers with the sum of its frames' values. Batches past `room` are out of memory, and 99 is poison."""

    def __init__(self, calls, room=99):
        self.calls, self.room, self.runtime = calls, room, Runtime("cpu")
        self.name, self.options = "spy", vtbench.Options()

    def encoder_key(self):
        return "shared"

    batch_key = encoder_key

    def prepare(self, frame):
        return int(frame[0, 0, 0])

    def encode(self, inputs):
        self.calls.append(("encode", inputs))
        return inputs

    def begin(self, features, prompt, length):
        self.calls.append(("length", length))
        return [features], vtbench.Prediction(prompt.box)

    def advance(self, steps):
        self.calls.append(("advance", len(steps)))
        for step in steps:
            step.track.append(step.features)
        if len(steps) > self.room:
            raise MemoryError
        if any(step.features == 99 for step in steps):
            raise ValueError("poison")
        return [vtbench.Prediction((0, 0, sum(step.track), 1)) for step in steps]


def clip(values, trackers, span=None):
    frames = ArrayFrames(list(map(str, values)), [np.full((4, 4, 3), value, np.uint8) for value in values])
    span = span or range(len(values))
    starts = [Start(number, 0, span, (0, 0, 1, 1)) for number in (1, 2)]
    return Clip(frames, starts, [LocalRunner(tracker) for tracker in trackers], tag=values[0])


def finals(clips, batching):
    """The last answer or the error, by clip and tracker."""
    found = {}
    for event in Loop(batching).run(clips):
        key = event.clip.tag, id(event.runner)
        if not isinstance(event, Ended):
            found[key] = max(prediction.box[2] for prediction in event.predictions.values())
        elif event.error:
            found[key] = str(event.error)
    return sorted(found.values(), key=str)


def test_each_frame_of_the_span_is_encoded_once_and_tracks_know_the_whole_length():
    calls = []
    assert finals([clip([1, 2, 3, 4, 5, 6], [Spy(calls), Spy(calls)], range(1, 4))], Batching()) == [9, 9]
    assert [value for name, value in calls if name == "encode"] == [[2], [3], [4]]
    assert {value for name, value in calls if name == "length"} == {5}


def test_objects_trackers_and_sequences_share_a_batch():
    calls = []
    trackers = [Spy(calls), Spy(calls)]
    assert finals([clip([1, 2, 3], trackers), clip([2, 2], trackers)], Batching.of(8)) == [4, 4, 6, 6]
    assert [value for name, value in calls if name == "advance"] == [8, 4]
    assert ("encode", [1, 2, 3]) in calls


@pytest.mark.parametrize("room", [1, 3])
def test_running_out_of_memory_shrinks_the_batch(room):
    trackers = [Spy([], room), Spy([], room)]
    assert finals([clip([1, 2, 3], trackers), clip([2, 2], trackers)], Batching.of(8)) == [4, 4, 6, 6]


def test_a_fault_in_a_batch_ends_only_its_own_sequence():
    trackers = [Spy([])]
    assert finals([clip([1, 2, 3], trackers), clip([2, 99], trackers)], Batching.of(8)) == [6, "poison"]


def test_the_highest_logit_takes_a_pixel():
    claims = [vtbench.Prediction(mask=np.ones((1, 3), bool), logits=np.array([row])) for row in ([3, 1, 2], [1, 2, 2])]
    assert [p.mask[0].tolist() for p in resolve_overlaps(claims)] == [[True, False, True], [False, True, False]]


def test_the_encoder_runs_ahead_of_the_tracks():
    calls, in_hand = [], []
    for event in Loop(Batching.of(8)).run([clip(range(1, 19), [Spy(calls)])]):
        encoded = [frame for name, frames in calls if name == "encode" for frame in frames]
        if not isinstance(event, Ended):
            in_hand.append(len(encoded) - event.frame - 1)
    assert encoded == list(range(1, 19))
    assert in_hand == [7, 6, 5, 4] * 3 + [5, 4, 3, 2, 1, 0]


def test_the_sequences_of_a_batch_take_turns_at_the_encoder():
    calls = []
    trackers = [Spy(calls)]
    finals([clip(range(first, first + 20), trackers) for first in range(4)], Batching.of(8))
    names = [name for name, _ in calls if name != "length"]
    assert names[5:25] == ["advance", "encode"] * 10


def test_running_ahead_into_an_unreadable_frame_loses_none_before_it():
    damaged = clip(range(1, 8), [Spy([])])
    damaged.frames.arrays[4] = np.zeros(3)
    *tracked, ended = Loop(Batching.of(8)).run([damaged])
    assert [event.frame for event in tracked] == [0, 1, 2, 3]
    assert "frame 4 is float64" in str(ended.error)
