"""The GPU path against the CPU's. Skipped without a GPU."""

from pathlib import Path

import pytest
import torch

from tests import make, small_sam
from tests.adapters.test_engine import NAMES, agreement
from tests.seeded import save_engine_weights
from vtbench_adapters.kernels import attend

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def data():
    return make.mask_dataset(Path("data"), frames=10, late=2)


@pytest.mark.parametrize("model", ["tiny", "ti_1", "ti_2"])
def test_batches_give_the_cpus_masks(data, model):
    options = f"model={model},image_size=256,checkpoint={save_engine_weights('w.pt', model)}"
    trackers = [f"{name}:{options}" for name in (NAMES if model == "tiny" else ["efficienttam"])]
    make.run(trackers, data, "davis", out="cpu")
    assert make.run(trackers, data, "davis", device="cuda", precision="float32").failed.empty
    assert agreement("cpu", "run") > 0.999
    for precision in ("bfloat16", "float16"):
        assert make.run(trackers, data, "davis", device="cuda", precision=precision, out=precision).failed.empty


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
@pytest.mark.parametrize(("queries", "keys"), [(4096, 28752), (256, 300), (36, 100)])
def test_attention_in_half_precision(dtype, queries, keys):
    torch.manual_seed(0)
    inputs = [torch.randn(3, 1, *shape, device="cuda").to(dtype) for shape in ((queries, 256), (keys, 256), (keys, 64))]
    bias = torch.zeros(3, keys, device="cuda")
    bias[1, keys // 8 : -9] = -torch.inf
    wide = [tensor.double() for tensor in inputs]
    expected = (wide[0] @ wide[1].mT / 16 + bias[:, None, None]).softmax(-1) @ wide[2]
    with torch.no_grad():
        assert (attend(*inputs, bias) - expected).norm() < 0.01 * expected.norm()


def test_compiled_graphs_give_the_same_masks(data, seeded_weights):
    for out, compile in (("eager", False), ("run", True)):
        options = {"device": "cuda", "precision": "float32", "batch_size": 1, "compile": compile, "out": out}
        assert make.run(f"samurai:{seeded_weights}", data, "davis", **options).failed.empty
    assert agreement("eager", "run") > 0.999


def test_the_host_waits_once_a_frame(seeded_weights):
    def waits(frames):
        root = make.box_dataset(Path(f"data{frames}"), ["a"], frames)
        with pytest.warns(UserWarning) as caught:
            torch.cuda.set_sync_debug_mode("warn")
            make.run(
                [f"{name}:{seeded_weights}" for name in NAMES], root, device="cuda", out=f"run{frames}", debug=True
            )
        torch.cuda.set_sync_debug_mode("default")
        return sum("called a synchronizing" in str(warning.message) for warning in caught)

    waits(8)
    assert 0 < waits(32) - waits(12) <= 20


def test_running_out_of_memory_shrinks_the_batch(data, seeded_weights):
    trackers = [f"{name}:{seeded_weights.replace('=64', '=1024')}" for name in NAMES]

    def peak(out, **options):
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()
        here = {"device": "cuda", "precision": "float32", "debug": True}  # In this process, whose memory is limited.
        assert make.run(trackers, data, "davis", out=out, **here, **options).failed.empty
        return torch.cuda.max_memory_reserved()

    limit = (2 * peak("single", batch_size=1) + peak("free", batch_size=16)) / 3
    torch.cuda.set_per_process_memory_fraction(limit / torch.cuda.mem_get_info()[1])
    before = torch.cuda.memory_stats()["num_ooms"]
    try:
        peak("run", batch_size=16)
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert agreement("single", "run") > 0.99


def test_isolated_and_several_workers(data, seeded_weights):
    for out, options in {"alone": {"isolate": True, "device": "cuda"}, "run": {"device": "cuda:0,cuda:0"}}.items():
        tables = make.run(f"sam2:{seeded_weights}", data, "davis", precision="float32", out=out, **options)
        assert (tables.speed["peak_gpu_bytes"] > 0).all()
    assert agreement("alone", "run") > 0.999


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_sam_pm_trains_and_tracks(data, precision):
    small_sam.save_weights()
    log = small_sam.train("out", 20, "stage=1", device="cuda", precision=precision, validate="small")
    assert log["loss"][-5:].mean() < log["loss"][:5].mean()
    trackers = [f"sam-pm:{small_sam.OPTIONS},checkpoint=out/pm.pth", f"sam:{small_sam.OPTIONS}"]
    with small_sam.shrunken():
        for out, device, kind in (("cpu", "cpu", "float32"), ("run", "cuda", "float32"), ("half", "cuda", precision)):
            assert make.run(trackers, data, "davis", device=device, precision=kind, out=out, debug=True).failed.empty
    assert agreement("cpu", "run") > 0.99
