"""Every route to a product or to attention gives the same numbers."""

from pathlib import Path

import pytest
import torch
from sam2.modeling.sam2_utils import get_1d_sine_pe

from vtbench.plugins.runtime import Runtime
from vtbench_adapters import onednn, tiles
from vtbench_adapters.kernels import attend
from vtbench_adapters.layers import Dense
from vtbench_adapters.sam2_family.attention import Bank, MemoryAttention, sine_positions
from vtbench_adapters.sam2_family.averaging import Values
from vtbench_adapters.sam2_family.checkpoints import load_model
from vtbench_adapters.sam2_family.decoder import Decoder


def drawn(*shapes):
    generator = torch.Generator().manual_seed(0)
    return [torch.randn(shape, generator=generator) for shape in shapes]


def exact_attention(queries, keys, values, bias=0):
    scores = queries.double() @ keys.double().mT / queries.shape[-1] ** 0.5
    return ((scores + bias).softmax(-1) @ values.double()).float()


@pytest.mark.parametrize("offset", [0, 300, -300], ids=["usual", "powers overflow", "powers underflow"])
def test_tiles_give_attention_whatever_the_scores(offset):
    rows, count = tiles.ROWS + 9, 2 * tiles.KEYS + 5
    queries, keys, values, bias = drawn((1, 2, rows, 16), (1, 2, count, 16), (1, 2, count, 8), (1, count))
    bias[0, tiles.KEYS : 2 * tiles.KEYS] = -torch.inf
    expected = exact_attention(queries, keys, values, bias)
    torch.testing.assert_close(attend(queries, keys, values, bias + offset), expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("count", [200, 1500])
def test_attention_in_bfloat16(count):
    inputs = [tensor.bfloat16() for tensor in drawn((2, 2, 50, 32), (2, 2, count, 32), (2, 2, count, 32))]
    expected = exact_attention(*inputs)
    assert (attend(*inputs) - expected).norm() < 0.02 * expected.norm()


@pytest.mark.parametrize("way", ["masked", "narrow", "wide"])
def test_each_way_counts_a_key_as_often_as_it_is_told(way):
    queries, keys, values = drawn((2, 9, 256), (2, 5, 256), (2, 5, 64))
    counts = torch.tensor([[1, 1, 1, 0, 0], [4, 0, 4, 1, 1]])
    found = Values(values, counts.float(), way, torch.float32).average(queries, keys)
    for item, times in enumerate(counts):
        repeated = (tensor[item].repeat_interleave(times, 0) for tensor in (keys, values))
        torch.testing.assert_close(found[item], exact_attention(queries[item], *repeated))


def gone(*_):
    raise AttributeError("'_OpNamespace' 'mkldnn' object has no such attribute")


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("_linear_pointwise", gone),
        ("_reorder_linear_weight", gone),
        ("_linear_pointwise", lambda x, weight, bias: None),
        ("_reorder_linear_weight", lambda weight, rows: weight.flip(0)),
    ],
    ids=["no product", "no packing", "other arguments", "other results"],
)
def test_another_torchs_private_operations_are_left_alone(name, changed, monkeypatch, request):
    request.addfinalizer(onednn.works.cache_clear)
    monkeypatch.setattr(torch.ops.mkldnn, name, changed, raising=False)
    onednn.works.cache_clear()
    x, weight, bias, keys = drawn((1, 1, 3, 8), (4, 8), (4,), (1, 1, 2000, 8))
    found = Dense(weight, bias, Runtime("cpu"))(x, "gelu")
    torch.testing.assert_close(found, torch.nn.functional.gelu(x @ weight.T + bias))
    torch.testing.assert_close(attend(x, keys, keys), exact_attention(x, keys, keys))


def test_the_rearranged_step_equals_the_authors_modules(seeded_weights):
    """At 512 px, from where on the CPU makes the keys in blocks."""
    model, runtime = load_model("tiny", 512, Path(seeded_weights.rpartition("=")[2])), Runtime("cpu")
    embedding, memories, pointers = drawn((1, 1024, 256), (1, 2, 1024, 64), (1, 3, 256))
    details = drawn((1, 128, 128, 32), (1, 64, 64, 64))
    rows, distances, ones = torch.tensor([[6, 0]]), torch.tensor([[0.5, 0.1, 0.2]]), torch.ones(1, 5)
    with torch.no_grad():
        attention, decoder = MemoryAttention(model, None, runtime), Decoder(model, runtime)
        bank = Bank(memories, rows, pointers, distances, weights=ones, counts=ones)
        streamed, whole = (
            attention.finish(attention.begin(embedding), bank, padded=padded, pooled=False) for padded in (False, True)
        )
        places = sine_positions(model.memory_encoder.position_encoding, 32) + model.maskmem_tpos_enc[rows[0], 0]
        times = model.obj_ptr_tpos_proj(get_1d_sine_pe(distances[0], 256)).repeat_interleave(4, 0)
        expected = model.eval().memory_attention(
            curr=embedding.transpose(0, 1),
            curr_pos=sine_positions(model.image_encoder.neck.position_encoding, 32)[:, None],
            memory=torch.cat([memories.view(-1, 64), pointers.view(-1, 64)])[:, None],
            memory_pos=torch.cat([places.flatten(0, 1), times])[:, None],
            num_obj_ptr_tokens=12,
        )
        for found in (streamed, whole):
            torch.testing.assert_close(found, expected.transpose(0, 1), atol=1e-4, rtol=1e-4)
        points, no_mask = model.sam_prompt_encoder((torch.zeros(1, 1, 2), -torch.ones(1, 1)), None, None)
        grid, position = whole.mT.reshape(1, 256, 32, 32), model.sam_prompt_encoder.get_dense_pe()
        maps = [detail.permute(0, 3, 1, 2).contiguous() for detail in details]
        decoded = model.sam_mask_decoder.predict_masks(grid, position, points, no_mask, False, maps)
        torch.testing.assert_close(tuple(decoder(whole, details)), decoded, atol=1e-4, rtol=1e-4)
