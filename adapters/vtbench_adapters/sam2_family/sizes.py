"""SAM 2's four sizes, and which of them a checkpoint holds. Options need that, so torch is not imported."""

import re
from collections.abc import Iterable
from typing import Any

_SMALL_GRID = {"window_pos_embed_bkg_spatial_size": (7, 7)}
HIERA: dict[str, dict[str, Any]] = {
    "tiny": {"embed_dim": 96, "num_heads": 1, "stages": (1, 2, 7, 2), "global_att_blocks": (5, 7, 9), **_SMALL_GRID},
    "small": {
        "embed_dim": 96,
        "num_heads": 1,
        "stages": (1, 2, 11, 2),
        "global_att_blocks": (7, 10, 13),
        **_SMALL_GRID,
    },
    "base-plus": {"embed_dim": 112, "num_heads": 2, "stages": (2, 3, 16, 3)},
    "large": {
        "embed_dim": 144,
        "num_heads": 2,
        "stages": (2, 6, 36, 4),
        "global_att_blocks": (23, 33, 43),
        "window_spec": (8, 4, 16, 8),
        **_SMALL_GRID,
    },
}
_BLOCK = re.compile(r"\b(?:trunk|backbone)\.blocks\.(\d+)\.")
"""Under the authors' names or under transformers'."""


def hiera_size(names: Iterable[str]) -> str | None:
    """The size that has tensors of these names, by the depth of its encoder. None for any other network."""
    names = list(names)
    if not any(name.endswith(".pos_embed_window") for name in names):  # EfficientTAM's ViT is as deep as `tiny`.
        return None
    depth = len({match[1] for name in names if (match := _BLOCK.search(name))})
    return next((size for size, settings in HIERA.items() if sum(settings["stages"]) == depth), None)
