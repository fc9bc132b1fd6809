"""The adapter on transformers' video models, beside transformers' own loop."""

import json
from pathlib import Path

import numpy as np
import pytest

import vtbench
from tests import make, small_ports
from tests.seeded_trackers import fit_to_compare
from vtbench.data.masks import Region
from vtbench_adapters.ports import tracker as adapter
from vtbench_adapters.ports.port import Port
from vtbench_adapters.ports.streaming import Stream

RECALLED = 16
"""The prompt frame, and the 15 latest."""
PROMPTS = {"box": (9.5, 8, 30, 25), "point": (20, 15.5), "mask": make.mask((9, 8, 21, 17))}


@pytest.fixture(scope="module", params=["sam3", "edgetam"])
def saved(request, tmp_path_factory):
    return request.param, small_ports.save(request.param, tmp_path_factory.mktemp("port"), change=fit_to_compare)


def noise(count):
    return list(np.random.default_rng(0).integers(0, 256, (count, *make.SIZE, 3), np.uint8))


def assert_as_own_loop(tracker, frames, **prompt):
    expected = small_ports.own_loop(tracker.port.prefix, tracker.options.checkpoint, frames, **prompt)
    predictions = list(vtbench.track(tracker, frames, **prompt))
    for prediction, logits in zip(predictions, expected, strict=True):
        assert 0 < prediction.region.area < logits.size
        assert np.array_equal(prediction.mask, logits > 0)
        x0, y0, x1, y1 = prediction.region.window
        np.testing.assert_allclose(prediction.logits, logits[y0:y1, x0:x1], atol=1e-4 * abs(logits).max())
    return predictions


@pytest.mark.parametrize(("kind", "frames"), [("box", RECALLED + 4), ("point", 3), ("mask", 3)])
def test_masks_are_those_of_transformers_own_loop_in_flat_memory(saved, kind, frames, monkeypatch):
    held, step = [], Stream.step

    def counted(stream, features):
        prediction, session = step(stream, features), stream.session
        stores = [*session.output_dict_per_obj[0].values(), session.processed_frames, session.frames_tracked_per_obj[0]]
        held.append(sum(map(len, stores)))
        return prediction

    monkeypatch.setattr(Stream, "step", counted)
    with vtbench.load_tracker("{}:checkpoint={}".format(*saved), device="cpu") as tracker:
        assert_as_own_loop(tracker, noise(frames), **{kind: PROMPTS[kind]})
    assert held == [min(count + 1, RECALLED) for count in range(frames)]


def test_a_run_with_a_late_object(saved):
    root = make.mask_dataset(Path("data"), ["b"], frames=4, late=1)
    assert make.run("{}:checkpoint={}".format(*saved), root, "davis", debug=True).failed.empty
    assert len(make.predictions("run")) == 2


def test_missing_tensors_are_never_drawn_at_random():
    small_ports.save("sam3", "w", change=lambda tensors: {k: v for k, v in tensors.items() if k != "no_object_pointer"})
    with pytest.raises(vtbench.InputError, match="1 missing, such as no_object_pointer"):
        vtbench.load_tracker("sam3:checkpoint=w", device="cpu")


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("sam3:checkpoint=none", "none: the checkpoint does not exist"),
        ("sam3:checkpoint=w/model.safetensors", "must be a folder with config.json"),
        ("sam3:checkpoint=w", "is of a 'edgetam_video' model, but sam3 takes sam3_video"),
        ("edgetam:checkpoint=w", r"needs timm.*vtbench\[edgetam\]"),
        ("sam3", "huggingface.co/facebook/sam3 .*ask for access.*hf auth login.*checkpoint=FOLDER"),
    ],
)
def test_what_is_lacking_is_named(spec, message, monkeypatch):
    def refuse(*_):
        raise PermissionError

    encoder = {"backbone_config": {"model_type": "timm_wrapper"}}
    make.write(Path("w/config.json"), json.dumps({"model_type": "edgetam_video", "vision_config": encoder}))
    make.write(Path("w/model.safetensors"), "")
    monkeypatch.setattr(adapter, "find_spec", lambda _: None)
    monkeypatch.setattr("huggingface_hub.try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr("huggingface_hub.hf_hub_download", refuse)
    with pytest.raises(vtbench.InputError, match=message):
        vtbench.load_tracker(spec, device="cpu")


def real_sam2(side, monkeypatch):
    """The adapter on SAM 2.1 tiny's weights, in a folder whose configuration has another image size."""
    monkeypatch.setattr(adapter.Sam3, "port", Port("Sam2Video", ("sam2_video",), "facebook/sam2.1-hiera-tiny"))
    configuration, tensors = adapter.Sam3().weights()
    config, grid = json.loads(configuration.read_text()), side // 16
    config["image_size"] = config["prompt_encoder_config"]["image_size"] = side
    config["memory_attention_rope_feat_sizes"] = [grid, grid]
    config["vision_config"]["backbone_feature_sizes"] = [[grid * factor] * 2 for factor in (4, 2, 1)]
    make.write(Path("w/config.json"), json.dumps(config))
    Path("w/model.safetensors").symlink_to(tensors)
    return vtbench.load_tracker("sam3:checkpoint=w", device="cpu")


@pytest.mark.weights
def test_real_sam2_weights_follow_an_object_as_in_transformers_own_loop(monkeypatch):
    boxes = [(8 + frame, 10 + frame // 2, 16, 14) for frame in range(RECALLED + 2)]
    frames = [make.picture(box) for box in boxes]
    predictions = assert_as_own_loop(real_sam2(128, monkeypatch), frames, box=(8, 10, 24, 24))
    assert min(item.region.iou(Region.of(make.mask(box))) for item, box in zip(predictions, boxes, strict=True)) > 0.8
