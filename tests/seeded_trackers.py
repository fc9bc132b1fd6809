"""Each built-in tracker that runs a network, on seeded weights that are written into the working directory."""

import re
from contextlib import contextmanager
from unittest.mock import patch

from vtbench.plugins.registry import Origin, installed

_ENGINE_MODELS = {"efficienttam": ["ti_1", "ti_2"]}
_SAM_ENCODER = {"hidden_size": 128, "num_hidden_layers": 2, "num_attention_heads": 2, "global_attn_indexes": [1]}
"""One layer of each kind, with heads of the real width, by which a GPU's kernels are chosen."""


def network_trackers():
    origins = [Origin.of(name) for name in installed("tracker")]
    return [origin.name for origin in origins if origin.built_in and origin.load_class(None).network]


def fit_to_compare(tensors):
    """Seeded weights, changed so that an IoU of their masks measures arithmetic and not luck."""
    changed = {name: tensor.clone() for name, tensor in tensors.items()}
    for name, tensor in changed.items():
        if re.search(r"output_hypernetworks_mlps\.\d\.(layers\.2|proj_out)", name):
            tensor -= tensor.mean(0)  # Masks then cover a good part of the frame, and not a few pixels.
        if re.search(r"iou_prediction_head\.(layers\.2|proj_out)\.bias", name):
            tensor[2] += 3  # One candidate wins clearly. Among three near ties, rounding would choose.
    return changed


def _engine_weights(model):
    import torch

    from tests.seeded import save_engine_weights

    file = save_engine_weights(f"{model}.pt", model)
    torch.save({"model": fit_to_compare(torch.load(file)["model"])}, file)
    return file


@contextmanager
def small_real_sam():
    from safetensors.torch import load_file, save_file

    from tests import small_sam

    with patch.dict(small_sam.ENCODER, _SAM_ENCODER), small_sam.shrunken():
        small_sam.save_weights()
        save_file(fit_to_compare(load_file("sam.safetensors")), "sam.safetensors")
        yield small_sam


@contextmanager
def seeded_specs(name, image_size=256):
    """The tracker on each of its architectures. Within the block, they can be run with `debug`."""
    if name in ("sam", "sam-pm"):
        with small_real_sam() as small_sam:
            small_sam.train("module", 0, "augment=true")
            yield [f"{name}:{small_sam.OPTIONS}" + (",checkpoint=module/pm.pth" if name == "sam-pm" else "")]
    elif name in ("sam3", "edgetam"):
        from tests import small_ports

        yield [f"{name}:checkpoint={small_ports.save(name, name, image_size // 16, fit_to_compare)}"]
    else:
        weights = {model: _engine_weights(model) for model in _ENGINE_MODELS.get(name, ["tiny"])}
        yield [f"{name}:model={model},image_size={image_size},checkpoint={file}" for model, file in weights.items()]
