import json
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from torchvision.transforms import functional as transforms

import vtbench
from tests import make
from tests.seeded import save_engine_weights
from vtbench.data.frames import resize_frame
from vtbench.data.masks import Region
from vtbench_adapters import compiling
from vtbench_adapters.logits import fill_holes, resize_logits
from vtbench_adapters.sam2_family.network import Network
from vtbench_adapters.weights import read_checkpoint

NAMES = "sam2", "samurai", "dam4sam"


def agreement(first, second):
    a, b = make.predictions(first), make.predictions(second)
    assert a.keys() == b.keys()
    pairs = [pair for key in a for pair in zip(a[key][1], b[key][1], strict=True)]
    assert sum(bool(code) for code, _ in pairs) > len(pairs) / 3
    return np.mean([Region.decode(x, make.SIZE).iou(Region.decode(y, make.SIZE)) for x, y in pairs])


@pytest.mark.parametrize(("dam4sam_options", "passes_a_frame"), [("", 2), (",resize=bicubic", 1)])
def test_results_do_not_depend_on_company_or_order(
    seeded_weights, mask_data, monkeypatch, dam4sam_options, passes_a_frame
):
    passes, encode = [], Network.encode
    monkeypatch.setattr(Network, "encode", lambda self, images: passes.append(len(images)) or encode(self, images))
    trackers = [f"sam2:{seeded_weights}", f"samurai:{seeded_weights}", f"dam4sam:{seeded_weights}{dam4sam_options}"]
    make.run(trackers, mask_data, "davis", out="together", debug=True)
    assert sum(passes) == 12 * passes_a_frame
    for sequence in "ab":
        for tracker in trackers:
            make.run(tracker, mask_data, "davis", sequence=sequence, out="alone")
    assert make.predictions("together") == make.predictions("alone")


@pytest.mark.parametrize(
    "options", [{"batch_size": 8}, {"batch_size": 3, "compile": True}], ids=["batched", "fixed shapes"]
)
@pytest.mark.parametrize("model", ["tiny", "ti_1"])
def test_padding_is_masked(seeded_weights, model, options, monkeypatch):
    monkeypatch.setattr(compiling.torch, "compile", lambda function, **_: function)
    trackers = [f"{name}:{seeded_weights}" for name in NAMES]
    if model != "tiny":
        trackers = [f"efficienttam:model={model},image_size=64,checkpoint={save_engine_weights('e.pt', model)}"]
    root = make.mask_dataset(Path("data"), late=2)
    make.run(trackers, root, "davis", out="plain")
    assert make.run(trackers, root, "davis", debug=True, **options).timing["mode"].str.contains("batched").all()
    assert agreement("plain", "run") > 0.999


@pytest.mark.parametrize("precision", ["bfloat16", "float16"])
def test_half_precision_runs(seeded_weights, mask_data, precision):
    tables = make.run(f"dam4sam:{seeded_weights}", mask_data, "davis", precision=precision, batch_size=4, prompt="box")
    assert list(tables.speed[["frames", "precision"]].iloc[0]) == [12, precision]


def test_the_python_api(seeded_weights, box_data):
    assert vtbench.check_tracker(f"samurai:{seeded_weights}", device="cpu").failed.empty
    tracker = vtbench.load_tracker(f"sam2:{seeded_weights}", device="cpu")
    paths = sorted((box_data / "a/img").iterdir())
    from_paths = list(vtbench.track(tracker, paths, box=(4, 6, 16, 16)))
    from_arrays = list(vtbench.track(tracker, [np.asarray(Image.open(path)) for path in paths], box=(4, 6, 16, 16)))
    assert (len(from_paths), from_paths[-1].mask.shape) == (6, make.SIZE)
    assert all(np.array_equal(a.mask, b.mask) for a, b in zip(from_paths, from_arrays, strict=True))


def test_dam4sam_sees_its_authors_pixels_by_default(seeded_weights):
    frame = np.random.default_rng(0).integers(256, size=(150, 50, 3), dtype=np.uint8)
    pixels, _ = vtbench.load_tracker(f"dam4sam:{seeded_weights}", device="cpu").prepare(frame)
    expected = transforms.resize(torch.from_numpy(frame).permute(2, 0, 1) / 255, [64, 64], antialias=True)
    torch.testing.assert_close(pixels.permute(2, 0, 1) / 255, expected)


@pytest.mark.reference
@pytest.mark.weights
@pytest.mark.parametrize("name", [*(f"ball1-every3.{name}" for name in NAMES), "ball1-every3-own-resize.dam4sam"])
def test_traces(reference, name):
    trace = json.loads((reference / f"reference/traces/{name}.json").read_text())
    spec = "{tracker}:model={model},image_size={image_size},".format(**trace) + trace.get("options", "")
    tracker = vtbench.load_tracker(spec, device="cpu")
    found = vtbench.track(
        tracker, [reference / "data" / frame["image"] for frame in trace["frames"]], box=trace["prompt"]["box"]
    )
    expected = (
        Region.decode(frame["mask"]["counts"].encode(), tuple(frame["mask"]["size"])) for frame in trace["frames"]
    )
    assert np.mean([prediction.region.iou(mask) for prediction, mask in zip(found, expected, strict=True)][1:]) >= 0.999


@given(st.integers(0, 10**6), st.tuples(*[st.integers(1, 300)] * 2))
def test_resizing_equals_torchs_and_pillows(seed, size):
    random = np.random.default_rng(seed)
    logits = random.normal(-9, 1, (32, 32)).astype(np.float32)
    logits[tuple(slice(start, start + random.integers(1, 16)) for start in random.integers(0, 32, 2))] += 10
    expected = torch.nn.functional.interpolate(torch.from_numpy(logits)[None, None], size, mode="bilinear")[
        0, 0
    ].numpy()
    assert (resize_logits(logits, size)[0].full() == (expected > 0))[abs(expected) > 1e-4].all()
    frame = random.integers(0, 256, (20, 30, 3), np.uint8)
    assert (resize_frame(frame, size, Image.Resampling.BICUBIC) == Image.fromarray(frame).resize(size[::-1])).all()


def test_only_small_holes_are_filled():
    logits = np.ones((10, 10), np.float32)
    logits[1:3, 1:5] = logits[5:8, 5:8] = -1
    assert (fill_holes(logits, 8) <= 0).sum() == 9


class Payload:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


@pytest.mark.parametrize("fault", ["code", "pickle", "truncated", "other model"])
def test_bad_checkpoints_are_refused_and_run_no_code(seeded_weights, fault):
    whole = Path(seeded_weights.rpartition("=")[2])
    if fault == "code":
        torch.save({"model": Payload()}, "w.pt")
    elif fault == "other model":
        Path("w.pt").symlink_to(whole)
    else:
        Path("w.pt").write_bytes(pickle.dumps(Payload(), 2) if fault == "pickle" else whole.read_bytes()[:100_000])
    with pytest.raises(vtbench.InputError, match=r"w\.pt: (not a readable checkpoint|holds SAM 2's tiny model)"):
        vtbench.load_tracker("sam2:checkpoint=w.pt" + (",model=large" if fault == "other model" else ""), device="cpu")
    assert not Path("ran").exists()


def test_a_configuration_beside_the_tensors_is_ignored():
    from omegaconf import OmegaConf

    torch.save(
        {"cfg": OmegaConf.create({"a": [1, 2.0], "b": {"c": "d"}}), "model_state_dict": {"w": torch.ones(1)}}, "pm.pth"
    )
    assert read_checkpoint(Path("pm.pth"))["model_state_dict"] == {"w": 1}
