"""The GPU path against the CPU's, as `make gpu-check` runs it. Skipped without a GPU.

With VTBENCH_CHECK_DEVICE=cpu, those tests that can are rehearsed with the CPU in the GPU's place.
"""

import os
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image

from tests import make, small_sam
from tests.adapters.test_engine import NAMES
from tests.seeded_trackers import network_trackers, seeded_specs, small_real_sam
from vtbench.data.masks import Region
from vtbench.plugins.cuda import cuda_devices
from vtbench.plugins.runtime import Runtime
from vtbench.running import drafts
from vtbench_adapters.resizing import Resizer
from vtbench_adapters.sam2_family.averaging import Values, chosen_way
from vtbench_adapters.weights import read_checkpoint

DEVICE = os.environ.get("VTBENCH_CHECK_DEVICE") or next(iter(cuda_devices()), None)
pytestmark = pytest.mark.skipif(DEVICE is None, reason="needs a GPU")
needs_a_real_gpu = pytest.mark.skipif(DEVICE == "cpu", reason="cannot be rehearsed")

SIZE = 91, 121
"""Of the frames. Seeded logits repeat every four pixels, and a size that divides theirs would sample one phase."""
LEAST_IOU = {"float32": 0.995, "bfloat16": 0.95, "float16": 0.95}
"""On a CPU, bfloat16 gives 0.99 on these weights and frames, and a memory attention that returns zeros 0.81."""


def precisions():
    """The device's default first. A rehearsal takes Ampere's."""
    if DEVICE == "cpu":
        return ["bfloat16"]
    return list(dict.fromkeys([Runtime(DEVICE).precision, "float32", "float16"]))


@pytest.fixture
def data():
    """Bright squares on a coloured ground. On a plain one, seeded weights mark either all of it or none."""
    root = make.mask_dataset(Path("data"), frames=8, late=2)
    coarse = np.random.default_rng(0).integers(200, size=(6, 8, 3), dtype=np.uint8)
    ground = Image.fromarray(coarse).resize(SIZE[::-1])
    for file in root.rglob("*.jpg"):
        make.save(np.maximum(Image.open(file).resize(SIZE[::-1]), ground), file, quality=98)
    for file in root.rglob("*.png"):
        Image.open(file).resize(SIZE[::-1], Image.Resampling.NEAREST).save(file)
    return root


@pytest.fixture(autouse=True)
def objects_may_overlap(monkeypatch):
    """Seeded weights give two objects nearly the same logits, so rounding would decide which takes a pixel."""
    monkeypatch.setattr(drafts, "resolve_overlaps", lambda predictions: predictions)


def run(trackers, data, out, **options):
    failed = make.run(trackers, data, "davis", out=out, **{"device": DEVICE, "debug": True} | options).failed
    assert list(failed["cause"]) == []


def tracked_masks(folder):
    """Without the prompts' frames, which agree in any case."""
    tracks = sorted(make.predictions(folder).items())
    return [Region.decode(code, SIZE) for _, (_, codes) in tracks for code in codes[1:]]


def agreement(first, second):
    """The mean mask IoU of two runs, weighted by area, since one pixel would halve the IoU of a sliver."""
    pairs = list(zip(tracked_masks(first), tracked_masks(second), strict=True))
    return np.average([a.iou(b) for a, b in pairs], weights=[a.area + b.area for a, b in pairs])


def compare_with_the_cpu(name, in_precisions, data, record_property):
    found = {}
    with seeded_specs(name) as trackers:
        run(trackers, data, "cpu", device="cpu")
        covered = np.mean([mask.area for mask in tracked_masks("cpu")]) / np.prod(SIZE)
        assert 0.05 < covered < 0.9, "masks that are empty or full would agree whatever the device does"
        for precision in in_precisions:
            run(trackers, data, precision, precision=precision, batch_size=8)
            found[precision] = agreement("cpu", precision)
            record_property(f"mask IoU in {precision}", found[precision])
    assert {precision: iou for precision, iou in found.items() if not iou > LEAST_IOU[precision]} == {}


@pytest.mark.parametrize("name", network_trackers())
def test_masks_are_the_cpus(name, data, record_property):
    compare_with_the_cpu(name, precisions()[:1], data, record_property)


@needs_a_real_gpu
@pytest.mark.parametrize("name", network_trackers())
def test_in_other_precisions(name, data, record_property):
    compare_with_the_cpu(name, precisions()[1:], data, record_property)


class TestTraining:
    @staticmethod
    def first_step(device, precision):
        """Its loss and its gradient, a tenth of which is AdamW's first moment."""
        out = f"{device.replace(':', '')}-{precision}"
        log = small_sam.train(out, 1, "stage=2,mlp_dropout=0", device=device, precision=precision)
        states = read_checkpoint(Path(out, "pm.pth"))["optimizer_state_dict"]["state"]
        return log["loss"][0], torch.cat([state["exp_avg"].flatten() for state in states.values()])

    def test_a_step_is_the_cpus(self, record_property):
        # In float16, the first steps may be skipped while the loss's scale settles.
        for precision in [name for name in precisions() if name != "float16"]:
            with small_real_sam():
                cpu_loss, cpu_gradient = self.first_step("cpu", "float32")
                loss, gradient = self.first_step(DEVICE, precision)
            loss_error = abs(loss / cpu_loss - 1)
            gradient_error = float((gradient - cpu_gradient).norm() / cpu_gradient.norm())
            record_property(f"loss in {precision}", 1 - loss_error)
            record_property(f"gradient in {precision}", 1 - gradient_error)
            assert loss_error < 0.03
            assert gradient_error < 0.2

    @needs_a_real_gpu
    def test_the_loss_falls(self):
        small_sam.save_weights()
        for precision in precisions():
            log = small_sam.train(precision, 20, "stage=1", device=DEVICE, precision=precision, validate="small")
            assert log["loss"][-5:].mean() < log["loss"][:5].mean()

    def test_with_dropout_in_the_attention(self, monkeypatch):
        """The default, for which a GPU takes other kernels. Its random numbers are not the CPU's."""
        monkeypatch.setattr(small_sam, "TRAINER", small_sam.TRAINER.replace("dropout=0", "dropout=0.1"))
        small_sam.save_weights()
        loss, gradient = self.first_step(DEVICE, precisions()[0])
        assert np.isfinite(loss)
        assert 0 < gradient.norm() < torch.inf


class TestKernels:
    @pytest.mark.parametrize("method", ["bicubic", "bilinear", "unrounded bilinear"])
    def test_resizing(self, method):
        for shape in ((1080, 1920, 3), (1920, 1080, 3), (480, 854, 3)):
            frame, images = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8), []
            for runtime in (Runtime("cpu"), Runtime(DEVICE)):
                resizer = Resizer(method, runtime)
                with runtime.inference():
                    images.append(resizer.finish(resizer.prepare(frame, (1024, 1024)), (1024, 1024)).float().cpu())
            assert (images[0] - images[1]).abs().max() < 1

    def test_attention_with_padding(self):
        """In the way that the trackers take on this card. A rehearsal takes Ampere's."""
        torch.manual_seed(0)
        full_memory = [] if DEVICE == "cpu" else [(4096, 28752)]
        for precision in precisions():
            for queries, keys in [(256, 300), (36, 100), *full_memory]:
                runtime, shapes = Runtime(DEVICE, precision), ((queries, 256), (keys, 256), (keys, 64))
                way = "wide" if DEVICE == "cpu" else chosen_way(runtime)
                inputs = [torch.randn(2, *shape, device=DEVICE).to(runtime.dtype) for shape in shapes]
                counts = torch.ones(2, keys, device=DEVICE)
                counts[1, keys // 8 : -9] = 0
                exact = [tensor.float() for tensor in inputs]
                expected = (exact[0] @ exact[1].mT / 16 + counts.log()[:, None]).softmax(-1) @ exact[2]
                with runtime.placed():
                    found = Values(inputs[2], counts, way, runtime.dtype).average(inputs[0], inputs[1])
                assert (found - expected).norm() < 0.01 * expected.norm(), (precision, keys)


class TestBatches:
    def test_trackers_share_batches(self, data, seeded_weights, record_property):
        trackers = [f"{name}:{seeded_weights}" for name in NAMES]
        run(trackers, data, "cpu", device="cpu", prompt="box")
        run(trackers, data, "run", precision="float32", prompt="box", batch_size=8)
        record_property("mask IoU in float32", agreement("cpu", "run"))
        assert agreement("cpu", "run") > LEAST_IOU["float32"]

    @needs_a_real_gpu
    def test_the_host_waits_once_a_frame(self, seeded_weights):
        def waits(frames):
            root = make.box_dataset(Path(f"data{frames}"), ["a"], frames)
            trackers = [f"{name}:{seeded_weights}" for name in NAMES]
            with pytest.warns(UserWarning) as caught:
                torch.cuda.set_sync_debug_mode("warn")
                make.run(trackers, root, device=DEVICE, out=f"run{frames}", debug=True)
            torch.cuda.set_sync_debug_mode("default")
            return sum("called a synchronizing" in str(warning.message) for warning in caught)

        waits(8)
        assert 0 < waits(32) - waits(12) <= 20

    @needs_a_real_gpu
    def test_running_out_of_memory_shrinks_the_batch(self, data, seeded_weights):
        trackers = [f"{name}:{seeded_weights.replace('=64', '=1024')}" for name in NAMES]

        def peak(out, batch_size):
            torch.cuda.empty_cache()
            torch.cuda.reset_peak_memory_stats(DEVICE)
            run(trackers, data, out, precision="float32", batch_size=batch_size)
            return torch.cuda.max_memory_reserved(DEVICE)

        limit = (2 * peak("single", 1) + peak("free", 16)) / 3
        torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info(DEVICE)[1], DEVICE)
        before = torch.cuda.memory_stats(DEVICE)["num_ooms"]
        try:
            peak("run", 16)
        finally:
            torch.cuda.set_per_process_memory_fraction(1.0, DEVICE)
        assert torch.cuda.memory_stats(DEVICE)["num_ooms"] > before
        assert agreement("single", "run") > 0.99


OUT_OF_BOUNDS = """
import torch
from vtbench_adapters.sam2_family.sam2 import Sam2

class OutOfBounds(Sam2):
    def advance(self, steps):
        torch.zeros(1, device=self.runtime.device)[torch.tensor([9], device=self.runtime.device)].cpu()
"""


class TestWorkers:
    def test_isolated_and_several_workers(self, data, seeded_weights):
        for out, options in {
            "alone": {"isolate": True, "device": DEVICE},
            "run": {"device": f"{DEVICE},{DEVICE}"},
        }.items():
            tables = make.run(f"sam2:{seeded_weights}", data, "davis", precision="float32", out=out, **options)
            assert DEVICE == "cpu" or (tables.speed["peak_gpu_bytes"] > 0).all()
        assert agreement("alone", "run") > LEAST_IOU["float32"]

    def test_an_index_out_of_bounds_fails_only_its_tracker(self, data, seeded_weights):
        make.write(Path("faulty.py"), OUT_OF_BOUNDS)
        trackers = [f"faulty.py:OutOfBounds:{seeded_weights}", f"sam2:{seeded_weights}"]
        failed = make.run(trackers, data, "davis", sequence="a", device=DEVICE).failed
        assert [label.partition(":")[0] for label in failed["tracker"]] == ["OutOfBounds"]
        assert [label.partition(":")[0] for label, *_ in make.predictions("run")] == ["sam2"]


def test_compiled_graphs_give_the_same_masks(data, seeded_weights, record_property):
    for out, compile in (("eager", False), ("run", True)):
        run(f"samurai:{seeded_weights}", data, out, precision="float32", batch_size=1, compile=compile)
    record_property("mask IoU with eager", agreement("eager", "run"))
    assert agreement("eager", "run") > LEAST_IOU["float32"]
