"""What a GPU would be asked to do, counted without one: its kernels, its operations, and the shapes that need plans."""

from collections import Counter
from contextlib import nullcontext
from pathlib import Path

import numpy as np
import pytest
import torch
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.nn import functional
from torch.utils._python_dispatch import TorchDispatchMode

from tests import make
from tests.adapters.test_engine import agreement
from tests.seeded import save_engine_weights
from vtbench.plugins.runtime import Runtime, Stopwatch
from vtbench.running.worker import Worker
from vtbench_adapters import compiling, resizing
from vtbench_adapters.kernels import SkipInitialisation
from vtbench_adapters.resizing import resize_tensor
from vtbench_adapters.sam2_family import network, stages
from vtbench_adapters.sam2_family.architectures import build
from vtbench_adapters.sam2_family.averaging import Values, chosen_way
from vtbench_adapters.sam2_family.tracks import Node, Query

AMPERE, HOPPER = (8, 0), (9, 0)
CARDS = [(7, 5), AMPERE, (8, 6), (8, 9), HOPPER, (10, 0), (10, 3), (12, 0), (12, 1)]


def pretend_card(monkeypatch, capability, cudnn=91900):
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda *_: capability)
    monkeypatch.setattr(torch.backends.cudnn, "version", lambda: cudnn)


def gpu_runtime(precision):
    runtime = Runtime("cuda")
    runtime.device, runtime.precision = "cuda:0", precision
    return runtime


def torchs_kernel(capability, cudnn, dtype, key_width, value_width, mask):
    """Which kernel torch 2.11 gives a head of 256 channels. 2.14 differs on 10.x, where cuDNN takes any such call."""
    if dtype == torch.float32 or capability < AMPERE:
        return "efficient"
    if capability == HOPPER and cudnn > 91500:
        return "cudnn"
    return "flash" if key_width == value_width and mask is None else "efficient"


@pytest.mark.parametrize("cudnn", [91002, 91900])
@pytest.mark.parametrize("precision", ["bfloat16", "float16", "float32"])
def test_a_padded_batch_gets_stocks_kernel_on_every_card(precision, cudnn, monkeypatch):
    runtime, calls = gpu_runtime(precision), []

    def record(queries, keys, values, mask=None):
        calls.append((values.dtype, keys.shape[3], values.shape[3], mask))
        return values

    monkeypatch.setattr(functional, "scaled_dot_product_attention", record)
    keys, counts = torch.ones(2, 3, 256), torch.tensor([[1.0, 1, 1], [1, 0, 0]])
    for card in CARDS:
        pretend_card(monkeypatch, card, cudnn)
        Values(keys[..., :64], counts, chosen_way(runtime), runtime.dtype).average(keys, keys)
        stocks = torchs_kernel(card, cudnn, runtime.dtype, 256, 256, None)
        assert torchs_kernel(card, cudnn, *calls[-1]) == stocks, card
        assert calls[-1][2:] == (256 if stocks == "flash" else 128, None)


class Operations(TorchDispatchMode):
    """Counts all that launches a kernel or a copy: not views, and not the reserving of memory."""

    FREE = frozenset({"_unsafe_view", "device", "empty", "new_empty", "lift_fresh"})

    def __init__(self):
        super().__init__()
        self.counts = Counter()

    def __torch_dispatch__(self, operation, types, arguments=(), keywords=None):
        name = operation.overloadpacket.__name__
        if not operation.is_view and name not in self.FREE:
            self.counts[name] += 1
        return operation(*arguments, **(keywords or {}))


def test_a_frame_takes_at_most_300_operations(monkeypatch, request):
    """Tiny on 1080p in bfloat16: one track with a full memory, and a quarter of the encoder's batch of four."""
    operations, frames = Operations(), 4

    def fused_attention(queries, keys, values, mask=None, dropout=0.0):
        """Without a card, torch would take attention apart."""
        assert mask is None
        operations.counts["attention"] += 1
        batch, heads, tokens, _ = queries.shape
        return values.new_empty(batch, tokens, heads, values.shape[3]).transpose(1, 2)

    def to_host(*tensors):
        torch.cat([tensor.float().flatten(1) for tensor in tensors], 1).cpu()
        return [np.zeros(tensor.shape, np.float32) for tensor in tensors]

    pretend_card(monkeypatch, AMPERE)
    monkeypatch.setattr(functional, "scaled_dot_product_attention", fused_attention)
    monkeypatch.setattr(stages, "to_host", to_host)
    monkeypatch.setattr(network, "for_inference", lambda *_: None)  # The prompt encoder has no part in a frame.
    monkeypatch.setattr(Runtime, "stage", lambda _, tensor: tensor)
    request.addfinalizer(resizing._taps.cache_clear)
    runtime = gpu_runtime("bfloat16")
    with SkipInitialisation():
        model = build("tiny", 1024)
    with FakeTensorMode(allow_non_fake_inputs=True), torch.no_grad():
        work = stages.Stages(network.Network(model, None, runtime), runtime)
        frame = torch.empty(1080, 1920, 3, dtype=torch.uint8)
        resize_tensor(runtime.upload(frame), (1024, 1024), "bicubic")  # The first call uploads the filter.
        node = Node(torch.empty(4096, 64, dtype=torch.bfloat16, device="cuda"), torch.empty(256, device="cuda"))
        query = Query((node,) * 7, (0,) * 7, (1,) * 7, (node,) * 16, (0,) * 16, (1,) * 16)
        operations.counts.clear()
        with operations:
            images = [resize_tensor(runtime.upload(frame), (1024, 1024), "bicubic") for _ in range(frames)]
            embedding, attended, for_memory, *details = work.encode(images)[0]
            encoding = operations.counts.total()
            features = network.Features((1080, 1920), embedding, attended, for_memory, tuple(details))
            (step,) = work.segment([(features, query)])
            work.remember([(features, stages.Decision(step, 0, present=True, binarise=False))])
    tracking = operations.counts.total() - encoding
    assert 200 < encoding / frames + tracking <= 300, operations.counts


def pretend_gpu(monkeypatch):
    """Runs take a GPU's batches, padding and warm-up, but their tensors stay on the CPU."""
    pretend_card(monkeypatch, AMPERE)
    start = Stopwatch.__init__
    monkeypatch.setattr(Stopwatch, "__init__", lambda watch, on_gpu: start(watch, on_gpu=False))
    monkeypatch.setattr(Runtime, "on_gpu", True)
    monkeypatch.setattr(Runtime, "placed", lambda _: nullcontext())
    monkeypatch.setattr(Runtime, "stage", lambda _, tensor: tensor)
    for name, result in {"wait": None, "hardware": "a pretended GPU", "peak_gpu_bytes": 0}.items():
        monkeypatch.setattr(Runtime, name, lambda _, result=result: result)


def watch_shapes(monkeypatch):
    """The distinct calls that need a kernel plan or a compilation: up to the warm-up's end, and after it."""
    phases, warm_up = [set()], Worker._warm_up

    def watched(function):
        def call(*arguments, **settings):
            tensors = [(item.shape, item.stride(), item.dtype) for item in arguments if torch.is_tensor(item)]
            phases[-1].add((function.__name__, tuple(tensors), tuple(settings.items())))
            return function(*arguments, **settings)

        return call

    monkeypatch.setattr(compiling.torch, "compile", lambda stage, **_: watched(stage))
    for name in ("conv2d", "scaled_dot_product_attention"):
        monkeypatch.setattr(functional, name, watched(getattr(functional, name)))
    monkeypatch.setattr(Worker, "_warm_up", lambda *arguments: warm_up(*arguments) or phases.append(set()))
    return phases


@pytest.mark.parametrize(
    ("case", "compiled"),
    [
        ("one track", False),
        ("trackers", False),
        ("trackers", True),
        ("pathways", False),
        ("pathways", True),
        ("pooled", True),
    ],
)
def test_no_shape_is_new_after_the_warm_up(case, compiled, seeded_weights, monkeypatch):
    if case == "trackers":
        trackers = [f"{name}{seeded_weights}" for name in ("sam2:", "samurai:memories=3,", "dam4sam:stride=1,")]
    elif case == "pooled":
        trackers = [f"efficienttam:model=ti_1,image_size=64,checkpoint={save_engine_weights('e.pt', 'ti_1')}"]
    else:
        names = ["sam2long:certainty=99,", "sam2:memories=4,"] if case == "pathways" else ["sam2:"]
        trackers = [f"{name}{seeded_weights}" for name in names]
    names, frames = (["a"], 9) if case in ("one track", "pathways") else (["a", "b"], 6)
    root = make.mask_dataset(Path("data"), names, frames, late=4)
    if not compiled:
        make.run(trackers, root, "davis", debug=True, out="cpu")
    pretend_gpu(monkeypatch)
    phases = watch_shapes(monkeypatch)
    assert make.run(
        trackers, root, "davis", debug=True, precision="float32", compile=compiled, batch_size=4
    ).failed.empty
    warm, timed = phases
    assert timed - warm == set()
    queries = [tensors[0][0] for name, tensors, _ in timed if name == "scaled_dot_product_attention"]
    largest_step = max(
        batch for batch, _, _, channels in queries if channels == 16
    )  # Only the decoder's heads have 16.
    assert (largest_step > 1) == (case != "one track")
    assert compiled or agreement("cpu", "run") > 0.999
