"""Without a GPU, torch's `meta` device shows tensors that are left on the host, and counts the waits for the device."""

from pathlib import Path

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_leaves

from tests import make, small_sam
from tests.seeded import save_engine_weights
from vtbench.plugins.runtime import Runtime

READS = {"cpu", "item", "tolist", "__bool__", "__int__", "__float__"}
MAY_MIX = {"to", "__getitem__", "_has_compatible_shallow_copy_type"}


class Elsewhere(TorchFunctionMode):
    waits = 0

    def __torch_function__(self, function, types, arguments=(), keywords=None):
        tensors = [item for item in tree_leaves((arguments, keywords)) if isinstance(item, torch.Tensor)]
        if function.__name__ in READS and tensors[0].is_meta:
            self.waits += 1
            arguments = (torch.full(tensors[0].shape, 0.5).to(tensors[0].dtype),)
        elif function.__name__ not in MAY_MIX:
            assert len({tensor.device for tensor in tensors if tensor.ndim}) < 2, function
        return function(*arguments, **(keywords or {}))


@pytest.fixture
def elsewhere(monkeypatch):
    monkeypatch.setattr(Runtime, "device", "meta")
    monkeypatch.setattr(Runtime, "on_gpu", False)
    return Elsewhere()


@pytest.mark.parametrize("prompt", ["box", "mask"])
@pytest.mark.parametrize("family", ["sam2", "efficienttam", "sam-pm"])
def test_everything_is_on_the_device_and_a_batch_waits_once(family, prompt, seeded_weights, request):
    trackers = [f"{name}:{seeded_weights}" for name in ("sam2", "samurai", "dam4sam")]
    if family == "efficienttam":
        trackers = [f"efficienttam:model=ti_1,image_size=64,checkpoint={save_engine_weights('e.pt', 'ti_1')}"]
    if family == "sam-pm":
        small_sam.save_weights()
        small_sam.train("out", 0, "augment=true")
        trackers = [f"sam-pm:{small_sam.OPTIONS},checkpoint=out/pm.pth"]
    mode, waits = request.getfixturevalue("elsewhere"), []
    for frames in (2, 4):
        root, mode.waits = make.mask_dataset(Path(f"data{frames}"), ["b"], frames), 0
        with small_sam.shrunken(), mode:
            failed = make.run(
                trackers, root, "davis", prompt=prompt, batch_size=8, debug=True, out=f"run{frames}"
            ).failed
        assert list(failed["cause"]) == []
        waits.append(mode.waits)
    assert waits[1] - waits[0] == 2
