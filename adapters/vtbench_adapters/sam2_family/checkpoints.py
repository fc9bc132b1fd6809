"""Reads weights under the authors' tensor names or under transformers', as published or as training saves them."""

import re
from pathlib import Path
from typing import Any

from vtbench.support.errors import InputError
from vtbench_adapters.kernels import SkipInitialisation
from vtbench_adapters.sam2_family.architectures import build
from vtbench_adapters.sam2_family.sizes import HIERA, hiera_size
from vtbench_adapters.weights import load_strictly, read_checkpoint, unwrapped

_CONTAINERS = ("model", "state_dict", "model_state_dict")
"""Where the authors, Lightning and PyTorch's tutorial put the tensors, beside an optimiser's state."""
_SINCE_SAM2_1 = {"no_obj_embed_spatial", "obj_ptr_tpos_proj.weight", "obj_ptr_tpos_proj.bias"}
_THREE_LAYERS = r"(iou_prediction_head|pred_obj_score_head|output_hypernetworks_mlps\.\d|obj_ptr_proj)"
# Applied in order, from transformers' names to the authors'.
_RENAMES: list[tuple[str, Any]] = [
    (r"^vision_encoder\.backbone", "image_encoder.trunk"),
    (r"^vision_encoder\.neck\.convs\.(\d)", r"image_encoder.neck.convs.\1.conv"),
    (r"patch_embed\.projection", "patch_embed.proj"),
    (r"^(mask_decoder|prompt_encoder)", r"sam_\1"),
    (r"^object_pointer_proj", "obj_ptr_proj"),
    (_THREE_LAYERS + r"\.layers\.0", r"\1.layers.1"),
    (_THREE_LAYERS + r"\.proj_out", r"\1.layers.2"),
    (r"\.proj_in", ".layers.0"),
    (r"\.proj_out", ".layers.1"),
    (r"\.o_proj", ".out_proj"),
    (r"upscale_conv1", "output_upscaling.0"),
    (r"upscale_layer_norm", "output_upscaling.1"),
    (r"upscale_conv2", "output_upscaling.3"),
    (r"mask_embed\.conv(\d)", lambda match: f"mask_downscaling.{3 * int(match[1]) - 3}"),
    (r"mask_embed\.layer_norm(\d)", lambda match: f"mask_downscaling.{3 * int(match[1]) - 2}"),
    (r"shared_embedding\.positional_embedding", "pe_layer.positional_encoding_gaussian_matrix"),
    (r"mask_downsampler\.layers\.(\d)\.conv", lambda match: f"mask_downsampler.encoder.{3 * int(match[1])}"),
    (r"mask_downsampler\.layers\.(\d)\.layer_norm", lambda match: f"mask_downsampler.encoder.{3 * int(match[1]) + 1}"),
    (r"mask_downsampler\.final_conv", "mask_downsampler.encoder.12"),
    (r"layer_norm", "norm"),
    (r"memory_fuser", "fuser"),
    (r"depthwise_conv", "dwconv"),
    (r"pointwise_conv", "pwconv"),
    (r"\.scale$", ".gamma"),
    (r"^memory_encoder\.feature_projection", "memory_encoder.pix_feat_proj"),
    (r"^memory_encoder\.projection", "memory_encoder.out_proj"),
    (r"^memory_temporal_positional_encoding", "maskmem_tpos_enc"),
    (r"^no_memory_embedding", "no_mem_embed"),
    (r"^no_memory_positional_encoding", "no_mem_pos_enc"),
    (r"^no_object_pointer", "no_obj_ptr"),
    (r"^occlusion_spatial_embedding_parameter", "no_obj_embed_spatial"),
    (r"^temporal_positional_encoding_projection_layer", "obj_ptr_tpos_proj"),
]


def read_tensors(path: Path) -> dict[str, Any]:
    """The file's tensors under the authors' names."""
    contents = read_checkpoint(path)
    tensors = unwrapped(next((contents[key] for key in _CONTAINERS if isinstance(contents.get(key), dict)), contents))
    if "prompt_encoder.point_embed.weight" not in tensors:
        return tensors
    renamed = {}
    for name, tensor in tensors.items():
        for pattern, replacement in _RENAMES:
            name = re.sub(pattern, replacement, name)
        renamed[name] = tensor
    renamed.pop("shared_image_embedding.positional_embedding", None)  # A duplicate of the prompt encoder's.
    for index, row in enumerate(renamed.pop("sam_prompt_encoder.point_embed.weight").split(1)):
        renamed[f"sam_prompt_encoder.point_embeddings.{index}.weight"] = row
    return renamed


def load_model(model: str, image_size: int, path: Path) -> Any:
    """The network with the file's weights. The tensors tell SAM 2.0 from 2.1."""
    tensors = read_tensors(path)
    actual = hiera_size(tensors)
    if model in HIERA and actual not in (None, model):
        raise InputError(f"{path}: holds SAM 2's {actual} model, not {model}; give model={actual}")
    with SkipInitialisation():
        network = build(model, image_size, sam2_0=_SINCE_SAM2_1.isdisjoint(tensors))
    load_strictly(network, tensors, path, f"SAM 2 {model}" if model in HIERA else f"EfficientTAM {model}")
    return network
