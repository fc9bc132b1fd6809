"""What is decided around a GPU, with torch's answers about the cards and its errors played by the test."""

import itertools
from pathlib import Path

import pytest
import torch

import vtbench
from tests import make
from tests.running.test_loop import Spy, clip, finals
from vtbench.plugins.cuda import breaks_device, cuda_devices, exact_convolutions, is_out_of_memory
from vtbench.plugins.runtime import Runtime
from vtbench.running.loop import Batching

OUT_OF_MEMORY = [
    torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB"),
    torch.AcceleratorError("CUDA error: out of memory\nCUDA kernel errors might be asynchronously reported"),
    RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate(handle)`"),
    RuntimeError("cuDNN error: CUDNN_STATUS_INTERNAL_ERROR_DEVICE_ALLOCATION_FAILED"),
]


@pytest.fixture
def cards(monkeypatch):
    def insert(*capabilities, built_for=("sm_75", "sm_80", "sm_90")):
        answers = {
            "is_available": lambda: True,
            "device_count": lambda: len(capabilities),
            "get_arch_list": lambda: list(built_for),
            "get_device_name": lambda device: "Some card",
            "get_device_capability": lambda device: capabilities[torch.device(device).index],
        }
        for name, answer in answers.items():
            monkeypatch.setattr(torch.cuda, name, answer)

    return insert


def test_only_cards_with_kernels_are_used(cards):
    cards((6, 1), (7, 0), (8, 9), (12, 0))
    assert (cuda_devices(), Runtime().device, Runtime("cuda").device) == (["cuda:2"], "cuda:2", "cuda:2")
    with pytest.raises(vtbench.InputError, match=r"no kernels for cuda:0 \(Some card, compute capability 6\.1\)"):
        Runtime("cuda:0").hardware()
    cards((6, 1), (12, 0), built_for=["sm_90a", "compute_90"])
    assert cuda_devices() == ["cuda:1"]
    cards((9, 4), built_for=["gfx942"])
    assert cuda_devices() == ["cuda:0"]


def test_without_such_a_card_the_cpu_is_used(cards, capsys):
    cards((6, 1))
    assert (Runtime().device, Runtime().precision) == ("cpu", "float32")
    assert "no kernels for cuda:0" in capsys.readouterr().err


def test_bfloat16_needs_ampere(cards):
    cards((7, 5), (8, 0))
    assert [Runtime(device).precision for device in ("cuda:0", "cuda:1")] == ["float32", "bfloat16"]
    assert Runtime("cuda:0", "float16").precision == "float16"
    with pytest.raises(vtbench.InputError, match="give --precision float16 or float32"):
        Runtime("cuda:0", "bfloat16").autocast()


CUDNN = torch.backends.cudnn
SWITCHES = [(CUDNN, "allow_tf32", False)] + [
    (holder, "fp32_precision", value)
    for holder, value in itertools.product([torch.backends, CUDNN, CUDNN.conv], ["ieee", "tf32"])
]


@pytest.mark.parametrize(("holder", "name", "value"), SWITCHES)
def test_convolutions_are_exact_whatever_the_caller_has_set(holder, name, value):
    def switches():
        return getattr(holder, name), CUDNN.conv.fp32_precision, CUDNN.rnn.fp32_precision

    with exact_convolutions():  # So that the test leaves nothing behind.
        CUDNN.allow_tf32 = True
        usual = getattr(holder, name)
        setattr(holder, name, value)
        before = switches()
        with exact_convolutions():
            within = CUDNN.conv.fp32_precision, CUDNN.allow_tf32
        after = switches()
        setattr(holder, name, usual)
    assert (within, after) == (("ieee", False), before)


@pytest.mark.parametrize("error", OUT_OF_MEMORY, ids=lambda error: str(error)[:32])
def test_each_way_of_running_out_of_memory_halves_the_batch(error, monkeypatch):
    class Cramped(Spy):
        def advance(self, steps):
            if len(steps) > 1:
                raise error
            return super().advance(steps)

    released = []
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: released.append(True))
    assert (is_out_of_memory(error), breaks_device(error)) == (True, False)
    assert finals([clip([1, 2, 3], [Cramped([])])], Batching.of(4)) == [6]
    assert len(released) == 2


STICKY = """
import os
import vtbench

def use_device():
    if os.environ.get("DEVICE_IS_BROKEN"):
        raise RuntimeError("CUDA error: device-side assert triggered")

class Sound(vtbench.StagedTracker):
    def prepare(self, frame):
        return None
    def encode(self, inputs):
        use_device()
        return inputs
    def begin(self, features, prompt, length):
        return prompt.box, vtbench.Prediction(prompt.box)
    def advance(self, steps):
        use_device()
        return [step.track for step in steps]
    def load(self):
        use_device()

class Breaking(Sound):
    def advance(self, steps):
        if any(step.track[1] == 7 for step in steps):  # On sequence b.
            os.environ["DEVICE_IS_BROKEN"] = "1"
        return {answer}

class BreakingAtOnce(Sound):
    def load(self):
        os.environ["DEVICE_IS_BROKEN"] = "1"
        use_device()
"""


@pytest.mark.parametrize(
    ("culprit", "answer", "failed"),
    [
        ("Breaking", "super().advance(steps)", ["all/b"]),
        ("Breaking", "[step.track for step in steps]", ["all/b"]),
        ("BreakingAtOnce", "None", ["all/a", "all/b"]),
    ],
    ids=["in its own call", "in the next tracker's call", "while loading"],
)
def test_a_sticky_error_fails_only_the_tracker_that_caused_it(culprit, answer, failed):
    make.write(Path("sticky.py"), STICKY.format(answer=answer))
    root = make.box_dataset(Path("boxes"), "ab", frames=8)
    failures = make.run([f"sticky.py:{culprit}", "sticky.py:Sound"], root, batch_size=4).failed
    assert sorted(zip(failures["tracker"], failures["sequence"], strict=True)) == [(culprit, name) for name in failed]
    assert failures["cause"].str.contains("device-side assert").all()
    assert sum(label == "Sound" for label, *_ in make.predictions("run")) == 2
