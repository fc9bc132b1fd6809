"""Seeded weights in the authors' layouts, for networks whose trained files tests cannot have."""

import zlib

import numpy as np
import torch


def seeded_tensor(name, shape):
    z = np.random.default_rng(zlib.crc32(name.encode())).standard_normal(shape)
    if len(shape) >= 2:
        values = z / np.sqrt(np.prod(shape[1:]))
    elif name.endswith(".weight") or name.startswith("pos_embed_wt"):
        values = 1 + 0.1 * z
    else:
        values = 0.1 * z
    return torch.from_numpy(values.astype(np.float32))


def seeded_tensors(shapes):
    return {name: seeded_tensor(name, tuple(shape)) for name, shape in shapes.items()}


def save_engine_weights(path, model, shapes=None):
    """A checkpoint of a SAM 2.1 size or an EfficientTAM variant that always sees its object."""
    from vtbench_adapters.sam2_family.architectures import build

    tensors = seeded_tensors(shapes or {name: t.shape for name, t in build(model, 64).state_dict().items()})
    tensors["sam_mask_decoder.pred_obj_score_head.layers.2.bias"] += 10
    torch.save({"model": tensors}, path)
    return path
