"""Every route to a product or to attention gives the same numbers."""

import pytest
import torch

from vtbench.plugins.runtime import Runtime
from vtbench_adapters import onednn, tiles
from vtbench_adapters.kernels import attend
from vtbench_adapters.layers import Dense
from vtbench_adapters.sam2_family.averaging import Values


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
