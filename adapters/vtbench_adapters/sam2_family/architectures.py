"""The published networks, assembled from the `sam2` package's modules under the authors' tensor names."""

from collections import OrderedDict
from typing import Any

import torch
from sam2.modeling.backbones.hieradet import Hiera, MultiScaleBlock
from sam2.modeling.backbones.image_encoder import FpnNeck, ImageEncoder
from sam2.modeling.backbones.utils import PatchEmbed
from sam2.modeling.memory_attention import MemoryAttention, MemoryAttentionLayer
from sam2.modeling.memory_encoder import CXBlock, Fuser, MaskDownSampler, MemoryEncoder
from sam2.modeling.position_encoding import PositionEmbeddingSine
from sam2.modeling.sam.transformer import RoPEAttention
from sam2.modeling.sam2_base import SAM2Base
from sam2.modeling.sam2_utils import LayerNorm2d
from torch import Tensor, nn
from torch.nn import functional

from vtbench_adapters.sam2_family.sizes import HIERA

WIDTH = 256
MEMORY_WIDTH = 64

_VIT_WIDTHS = {"s": 384, "ti": 192}


class VitTrunk(nn.Module):
    """EfficientTAM's plain ViT. Its blocks are Hiera's without pooling."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.patch_embed = PatchEmbed((16, 16), (16, 16), (0, 0), embed_dim=width)
        self.pos_embed = nn.Parameter(torch.zeros(1, 1 + 14 * 14, width))
        self.blocks = nn.ModuleList(
            MultiScaleBlock(width, width, width // 64, window_size=0 if index % 3 == 2 else 14) for index in range(12)
        )
        self.channel_list = [width]
        self.stage_ends = [11]

    def _get_pos_embed(self, grid: tuple[int, int]) -> Tensor:
        table = self.pos_embed[:, 1:].unflatten(1, (14, 14)).permute(0, 3, 1, 2)  # Without the class token.
        return functional.interpolate(table, grid, mode="bicubic").permute(0, 2, 3, 1)

    def forward(self, images: Tensor) -> list[Tensor]:
        x = self.patch_embed(images)
        x = x + self._get_pos_embed(x.shape[1:3])
        for block in self.blocks:
            x = block(x)
        return [x.permute(0, 3, 1, 2)]


class VitNeck(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.d_model, self.backbone_channel_list = WIDTH, [width]
        self.position_encoding = _sine(WIDTH)
        layers: OrderedDict[str, nn.Module] = OrderedDict(
            conv_1x1=nn.Conv2d(width, WIDTH, 1, bias=False),
            norm_0=LayerNorm2d(WIDTH),
            conv_3x3=nn.Conv2d(WIDTH, WIDTH, 3, padding=1, bias=False),
            norm_1=LayerNorm2d(WIDTH),
        )
        self.convs = nn.ModuleList([nn.Sequential(layers)])

    def forward(self, levels: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        x = self.convs[0](levels[0])
        return [x], [self.position_encoding(x).to(x.dtype)]


def _sine(width: int) -> nn.Module:
    return PositionEmbeddingSine(width, warmup_cache=False)


def _image_encoder(model: str) -> nn.Module:
    if model in HIERA:
        trunk = Hiera(**HIERA[model])
        neck = FpnNeck(_sine(WIDTH), WIDTH, trunk.channel_list, fpn_interp_model="nearest", fpn_top_down_levels=[2, 3])
        return ImageEncoder(trunk, neck, scalp=1)
    width = _VIT_WIDTHS[model.split("_")[0]]
    return ImageEncoder(VitTrunk(width), VitNeck(width))


def build(model: str, image_size: int, base: Any = SAM2Base, *, sam2_0: bool = False, **settings: Any) -> Any:
    """A SAM 2 size or an EfficientTAM variant, without weights. `base` may be one of the stock predictors.

    SAM 2.0, like EfficientTAM, neither marks the memories of an absent object nor tells a pointer's age.
    """
    grid = (image_size // 16,) * 2
    layer = MemoryAttentionLayer(
        activation="relu",
        self_attention=RoPEAttention(WIDTH, 1, feat_sizes=grid),
        cross_attention=RoPEAttention(WIDTH, 1, feat_sizes=grid, kv_in_dim=MEMORY_WIDTH, rope_k_repeat=True),
        d_model=WIDTH,
        dim_feedforward=2048,
        dropout=0.0,
        pos_enc_at_attn=False,
        pos_enc_at_cross_attn_keys=True,
        pos_enc_at_cross_attn_queries=False,
    )
    downsampler = MaskDownSampler(kernel_size=3, stride=2, padding=1)
    since_sam2_1 = (
        "no_obj_embed_spatial",
        "add_tpos_enc_to_obj_ptrs",
        "proj_tpos_enc_in_obj_ptrs",
        "use_signed_tpos_enc_to_obj_ptrs",
    )
    everywhere = (
        "use_mask_input_as_output_without_sam",
        "directly_add_no_mem_embed",
        "multimask_output_in_sam",
        "multimask_output_for_tracking",
        "use_multimask_token_for_obj_ptr",
        "iou_prediction_use_sigmoid",
        "use_obj_ptrs_in_encoder",
        "only_obj_ptrs_in_the_past_for_eval",
        "pred_obj_scores",
        "pred_obj_scores_mlp",
        "fixed_no_obj_ptr",
        "use_mlp_for_obj_ptr_proj",
    )
    return base(
        image_encoder=_image_encoder(model),
        memory_attention=MemoryAttention(WIDTH, pos_enc_at_input=True, layer=layer, num_layers=4),
        memory_encoder=MemoryEncoder(MEMORY_WIDTH, downsampler, Fuser(CXBlock(WIDTH), 2), _sine(MEMORY_WIDTH)),
        image_size=image_size,
        sigmoid_scale_for_mem_enc=20.0,
        sigmoid_bias_for_mem_enc=-10.0,
        multimask_min_pt_num=0,
        use_high_res_features_in_sam=model in HIERA,
        **dict.fromkeys(since_sam2_1, model in HIERA and not sam2_0),
        **dict.fromkeys(everywhere, True),
        **settings,
    )
