"""Small seeded models of transformers' ports, saved as the published ones are, and transformers' own loop on them."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest
import torch
import transformers
from safetensors.torch import save_file

from tests.seeded import seeded_tensor

_FEW_LAYERS = {"memory_attention_num_layers": 1, "memory_fuser_num_layers": 1, "mask_decoder_config": {"mlp_dim": 64}}


def _sam3(grid):
    side = 14 * grid
    encoder = {
        "model_type": "sam3_vit_model",
        "hidden_size": 64,
        "intermediate_size": 64,
        "num_hidden_layers": 2,
        "num_attention_heads": 1,
    }
    encoder |= {"image_size": side, "pretrain_image_size": 56, "window_size": 4, "global_attn_indexes": [1]}
    config = transformers.Sam3TrackerVideoConfig(
        vision_config={"model_type": "sam3_vision_model", "backbone_config": encoder},
        image_size=side,
        memory_attention_rope_feat_sizes=[grid, grid],
        memory_attention_feed_forward_hidden_size=64,
        **_FEW_LAYERS,
    )
    return transformers.Sam3TrackerVideoModel(config)


# Or transformers 5.17 goes online for those defaults. Later versions have no such attribute.
@patch.object(transformers.EdgeTamVisionConfig, "has_no_defaults_at_init", True, create=True)
def _edgetam(grid):
    pytest.importorskip("timm")
    arguments = {"in_chans": 3, "features_only": True, "out_indices": [0, 1, 2, 3], "depth": [1, 1, 1, 1]}
    encoder = {"model_type": "timm_wrapper", "architecture": "repvit_m1", "num_classes": 0, "model_args": arguments}
    sizes = [[grid * factor] * 2 for factor in (4, 2, 1)]
    config = transformers.EdgeTamVideoConfig(
        vision_config={
            "model_type": "edgetam_vision_model",
            "backbone_config": encoder,
            "backbone_feature_sizes": sizes,
        },
        prompt_encoder_config={"image_size": 16 * grid},
        image_size=16 * grid,
        memory_attention_rope_feat_sizes=[grid, grid],
        memory_attention_rope_k_sizes=[4, 4],
        perceiver_resampler_num_latents=16,
        perceiver_resampler_num_latents_2d=16,
        memory_attention_mlp_hidden_size=64,
        **_FEW_LAYERS,
    )
    return transformers.EdgeTamVideoModel(config)


def _beside_the_detector(name):
    if name.startswith("vision_encoder.backbone."):
        return f"detector_model.{name}"
    is_neck = name.startswith("vision_encoder.neck.")
    return name.replace("vision_encoder.neck.", "tracker_neck.") if is_neck else f"tracker_model.{name}"


def save(name, folder, grid=8, change=dict):
    """A model that always sees its object, with `grid` tokens a side. `change` may alter its tensors."""
    torch.manual_seed(0)
    model = {"sam3": _sam3, "edgetam": _edgetam}[name](grid)
    tensors = {key: tensor.clone() for key, tensor in model.state_dict().items()}
    tensors |= {key: seeded_tensor(key, tuple(tensor.shape)) for key, tensor in model.named_parameters()}
    for key, module in model.named_modules():
        if isinstance(module, torch.nn.BatchNorm2d):  # Or RepViT's branches add up to features 40 times too large.
            tensors[f"{key}.running_var"] *= 2
    tensors["mask_decoder.pred_obj_score_head.proj_out.bias"] += 10
    tensors, config = change(tensors), json.loads(model.config.to_json_string(use_diff=False))
    if name == "sam3":
        tensors = {_beside_the_detector(key): tensor for key, tensor in tensors.items()}
        tensors["detector_model.text_projection.bias"] = torch.zeros(1)
        config = {"model_type": "sam3_video", "tracker_config": config}
    Path(folder).mkdir(exist_ok=True)
    Path(folder, "config.json").write_text(json.dumps(config))
    save_file(tensors, Path(folder, "model.safetensors"), {"format": "pt"})
    return folder


def _repaired(get_image_features):
    """The loop of transformers 5.0 asks for the positions under a name that they do not have."""

    def repaired(*arguments, **options):
        output = get_image_features(*arguments, **options)
        output.fpn_position_embeddings = output.fpn_position_encoding
        return output

    return repaired


def own_loop(prefix, folder, frames, box=None, point=None, mask=None):
    """The logits at the frames' size from transformers' processor and streaming loop, which forgets nothing."""
    config = None
    if prefix == "EdgeTamVideo":  # Or transformers 5.0 and 5.17 go online.
        config = transformers.EdgeTamVideoConfig(**json.loads(Path(folder, "config.json").read_text()))
    model = getattr(transformers, f"{prefix}Model").from_pretrained(folder, config=config)
    model.get_image_features = _repaired(model.get_image_features)
    family = "Sam3" if prefix.startswith("Sam3") else "Sam2"
    kind = "ImageProcessor" if hasattr(transformers, f"{family}ImageProcessor") else "ImageProcessorFast"
    images = getattr(transformers, family + kind)(size={"height": model.image_size, "width": model.image_size})
    processor_class = transformers.Sam3TrackerVideoProcessor if family == "Sam3" else transformers.Sam2VideoProcessor
    processor = processor_class(images, transformers.Sam2VideoVideoProcessor())
    session, size = processor.init_video_session(), frames[0].shape[:2]
    if mask is not None:
        prompt = {"input_masks": mask}
    else:
        prompt = (
            {"input_points": [[[list(point)]]], "input_labels": [[[1]]]} if point else {"input_boxes": [[list(box)]]}
        )
    processor.add_inputs_to_inference_session(session, 0, 1, original_size=size, **prompt)
    for frame in frames:
        output = model(inference_session=session, frame=processor(images=frame, return_tensors="pt").pixel_values[0])
        yield processor.post_process_masks([output.pred_masks], [size], binarize=False)[0][0, 0].numpy()
