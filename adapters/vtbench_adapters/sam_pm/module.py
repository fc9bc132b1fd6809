"""SAM-PM's propagation module (Meeran et al., 2024), as the authors' code has it and under their tensor names."""

from contextlib import nullcontext
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.attention import sdpa_kernel

from vtbench.support.errors import InputError
from vtbench_adapters.kernels import WITHOUT_CUDNN, attend
from vtbench_adapters.weights import load_strictly, read_checkpoint

WIDTH = 256
"""The channels of SAM's embeddings."""


class _Mlp(nn.Module):
    def __init__(self, dropout: float) -> None:
        super().__init__()
        self.linear1, self.linear2 = nn.Linear(WIDTH, 2 * WIDTH), nn.Linear(2 * WIDTH, WIDTH)
        self.dropout = nn.Dropout(dropout)

    def forward(self, x: Tensor) -> Tensor:
        return self.linear2(self.dropout(functional.gelu(self.linear1(x))))


def _linears(**shapes: tuple[int, int]) -> nn.ModuleDict:
    return nn.ModuleDict({name: nn.Linear(*shape) for name, shape in shapes.items()})


class PropagationModule(nn.Module):
    """From the current image embedding and the remembered ones, with their masks', to SAM's dense prompt.

    Without `positions` or `mpam` it is one of the paper's ablations. Their tensors are then present but unused.
    """

    def __init__(
        self, *, positions: bool = True, mpam: bool = True, attention_dropout: float = 0.1, mlp_dropout: float = 0.25
    ) -> None:
        super().__init__()
        self.uses_positions, self.uses_mpam, self.attention_dropout = positions, mpam, attention_dropout
        self.pos_embed_wt_tfmm = nn.Parameter(torch.zeros(WIDTH))
        self.pos_embed_wt_mpam = nn.Parameter(torch.zeros(WIDTH))
        self.tfmm = _linears(q_proj=(WIDTH, 128), k_proj=(WIDTH, 128), v_proj=(WIDTH, WIDTH), o_proj=(WIDTH, WIDTH))
        self.mpam = _linears(**dict.fromkeys(("qk_proj", "qv_proj", "mk_proj", "mv_proj"), (2 * WIDTH, 128)))
        self.values_mlp, self.dense_embedding_linear = _Mlp(mlp_dropout), _Mlp(mlp_dropout)
        self.layer_norm_input, self.layer_norm_values_1 = nn.LayerNorm(WIDTH), nn.LayerNorm(WIDTH)
        self.layer_norm_mpam = nn.LayerNorm(WIDTH)
        for name, parameter in self.tfmm.named_parameters():
            (nn.init.xavier_uniform_ if name.endswith("weight") else nn.init.zeros_)(parameter)

    def _attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        dropout = self.attention_dropout if self.training else 0.0
        one_head = queries[:, None], keys.flatten(1, 2)[:, None], values.flatten(1, 2)[:, None]
        # cuDNN has no backward pass for these heads of 128 and 256 channels, but torch 2.11 may still try it.
        with sdpa_kernel(WITHOUT_CUDNN) if torch.is_grad_enabled() else nullcontext():
            return attend(*one_head, dropout=dropout)[:, 0]

    def forward(self, current: Tensor, past: Tensor, masks: Tensor, position: Tensor) -> Tensor:
        """Shapes: (batch, tokens, 256), twice (batch, frames, tokens, 256), and (tokens, 256). Returns the first."""

        def normed(norm: nn.Module, weight: Tensor) -> tuple[Tensor, Tensor]:
            shift = weight * position if self.uses_positions else 0
            return norm(current + shift), norm(past + shift)

        now, before = normed(self.layer_norm_input, self.pos_embed_wt_tfmm)
        tfmm, mpam = self.tfmm, self.mpam
        fused = tfmm["o_proj"](self._attend(tfmm["q_proj"](now), tfmm["k_proj"](before), tfmm["v_proj"](masks)))
        fused = self.layer_norm_values_1(fused + self.values_mlp(fused))
        if not self.uses_mpam:
            return fused
        now, before = normed(self.layer_norm_mpam, self.pos_embed_wt_mpam)
        query, memory = torch.cat([now, fused], -1), torch.cat([before, masks], -1)
        read = self._attend(mpam["qk_proj"](query), mpam["mk_proj"](memory), mpam["mv_proj"](memory))
        return self.dense_embedding_linear(torch.cat([mpam["qv_proj"](query), read], -1))


def load_module(module: PropagationModule, path: Path, encoder: dict[str, Any]) -> None:
    """Fill `module` from a file in the authors' layout, unless the file says that it was trained otherwise.

    Files of `vtbench train` say what they were trained against; others that name no encoder are taken on trust.
    """
    contents = read_checkpoint(path)
    if "model_state_dict" not in contents:
        raise InputError(f"{path}: not a SAM-PM checkpoint; it has no model_state_dict")
    wanted = encoder | {"positions": module.uses_positions, "mpam": module.uses_mpam}
    trained = contents.get("trained_with", {})
    if trained.get("model", wanted["model"]) != wanted["model"] or trained.get("sam", wanted["sam"]) != wanted["sam"]:
        other = (
            f"SAM {trained['model']}; give model={trained['model']}"
            if trained["model"] != wanted["model"]
            else "other SAM weights"
        )
        raise InputError(f"{path}: fits only the encoder that it was trained against, which is {other}")
    for part in ("positions", "mpam"):
        if wanted[part] and not trained.get(part, True):
            raise InputError(f"{path}: was trained with {part}=false, so it must be run with that")
    load_strictly(module, contents["model_state_dict"], path, "SAM-PM's module")
