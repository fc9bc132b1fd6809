"""SAM with a seeded, shrunken encoder, which makes training quick."""

from unittest.mock import patch

from safetensors.torch import save_file
from transformers import SamConfig, SamModel

import vtbench
from tests.seeded import seeded_tensors
from vtbench_adapters.sam_pm import sam

ENCODER = {"hidden_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1, "global_attn_indexes": []}
OPTIONS = "model=base,sam_checkpoint=sam.safetensors"
TRAINER = f"sam-pm:{OPTIONS},batch_size=1,attention_dropout=0,learning_rate=1e-3,save_every=1"


def shrunken():
    return patch.dict(sam.ENCODERS, base=ENCODER)


def save_weights():
    model = SamModel(SamConfig(vision_config=ENCODER))
    save_file(seeded_tensors({name: tensor.shape for name, tensor in model.state_dict().items()}), "sam.safetensors")


def train(out, steps, options="augment=false", **more):
    spec = f"{TRAINER},{options}"
    with shrunken():
        return vtbench.train(
            spec, "demo:frames=3", sequence="rolling", steps=steps, out=out, **{"device": "cpu"} | more
        ).log
