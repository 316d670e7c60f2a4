"""`torch.compile(model, backend="vkcompute")` gives what the model gives by itself."""

import copy
import gc
import weakref
from unittest import mock

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from vkcompute._torch import weights


@pytest.fixture(autouse=True)
def fresh_dynamo():
    torch.compiler.reset()
    torch.manual_seed(0)


@pytest.fixture
def exports():
    with mock.patch.object(torch.onnx, "export", wraps=torch.onnx.export) as export:
        yield export


@pytest.fixture
def sessions(monkeypatch):
    made, make = [], weights.InferenceSession

    def recorded(*arguments, **options):
        made.append(weakref.ref(session := make(*arguments, **options)))
        return session

    monkeypatch.setattr(weights, "InferenceSession", recorded)
    return made


def compiled(function, **options):
    return torch.compile(function, backend="vkcompute", **options)


@torch.no_grad()
def test_one_export_serves_all_shapes_and_weights(exports, sessions):
    model = nn.Sequential(nn.Linear(200, 100), nn.LayerNorm(100), nn.Flatten()).eval()
    other = copy.deepcopy(model)
    other[0].bias.add_(torch.randn(100))

    def check(model, *shape):
        x = torch.randn(*shape, 200)
        assert_close(compiled(model, dynamic=True)(x), model(x), atol=1e-4, rtol=1e-4)

    for shape in [(2, 3), (5, 4), (3, 7)]:
        check(model, *shape)
        check(other, *shape)
    assert len(sessions) == 2
    linear = model[0]
    changes = [
        lambda: linear.weight[3, 5].add_(1),
        lambda: linear.weight.data.neg_(),
        lambda: linear.weight.data[3, 5].add_(1),
        lambda: linear.bias.data[7].add_(1),
        lambda: setattr(linear.weight, "data", torch.randn(100, 200)),
        lambda: setattr(linear, "bias", nn.Parameter(torch.randn(100))),
        lambda: model.load_state_dict(other.state_dict()),
    ]
    for change in changes:
        change()
        check(model, 2, 3)
    gc.collect()
    assert exports.call_count == 1 and len(sessions) == 2 + len(changes)
    assert sum(session() is not None for session in sessions) == 2


@pytest.mark.parametrize("trust_versions", [False, True])
@torch.no_grad()
def test_one_element_of_a_large_weight_is_noticed(trust_versions):
    model, x = nn.Linear(600, 500), torch.ones(600)
    fast = compiled(model, options={"trust_versions": trust_versions})
    for _ in range(2):
        assert_close(fast(x), model(x), atol=1e-4, rtol=1e-4)
        (model.weight if trust_versions else model.weight.data)[3, 5].add_(1)


def test_gradients_are_refused():
    with pytest.raises(RuntimeError, match=r"needs gradients.*torch\.no_grad"):
        compiled(nn.Linear(2, 2))(torch.ones(2))


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "dtype", "message"),
    [(torch.digamma, torch.float32, "digamma"), (torch.exp, torch.float64, "double")],
)
def test_what_the_exporter_or_vkcompute_lacks_is_named(function, dtype, message):
    with pytest.raises(NotImplementedError, match=f"(?s)vkcompute cannot run.*{message}"):
        compiled(lambda x: function(x))(torch.ones(3, dtype=dtype))


@pytest.mark.slow
@pytest.mark.parametrize("norm", [nn.BatchNorm1d, nn.InstanceNorm1d])
@torch.no_grad()
def test_a_norm_in_training_mode_is_refused(norm):
    with pytest.raises(NotImplementedError, match=r"model\.eval"):
        compiled(nn.Sequential(norm(3, track_running_stats=True)))(torch.randn(2, 3, 4))


@pytest.mark.slow
def test_python_numbers_may_change(exports):
    def function(x, count, scale):
        return x[:count] * scale + count, x.shape[0] * 2

    fast = compiled(function, dynamic=True)
    for size, count, scale in [(6, 3, 0.5), (9, 4, 0.5), (7, 2, 1.5)]:
        x = torch.randn(size)
        assert_close(fast(x, count, scale), function(x, count, scale))
    assert exports.call_count == 2


class Stateful(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(3))

    def forward(self, x):
        self.total += x.mul_(2).sum(0)
        y = x + self.total
        return y, y[1], x[1:].T


@pytest.mark.slow
@torch.inference_mode()
def test_writes_reach_arguments_buffers_and_the_bases_of_views():
    def outcome(model):
        for rows in (4, 5):
            x = torch.arange(rows * 3.0 + 2)[2:].view(rows, 3).clone()
            y, row, columns = model(x)
            row += 1
            columns += 1
        return x, y, row, columns, model.total

    assert_close(outcome(compiled(Stateful(), dynamic=True)), outcome(Stateful()))


@pytest.mark.slow
@torch.no_grad()
def test_bfloat16_and_options(sessions, device):
    model, x = nn.Linear(8, 4).bfloat16(), torch.randn(3, 8).bfloat16()
    assert_close(compiled(model, options={"device": device})(x), model(x))
    assert sessions[0]()._model.device is device


@pytest.mark.slow
def test_complex_numbers_and_a_write_to_overlapping_arguments():
    def function(x, z):
        return torch.fft.rfft(x.add_(1)[:4]) * z.sum()

    x, z = torch.randn(6), torch.randn(2, dtype=torch.complex64)
    fast = compiled(function)
    assert_close(fast(x.clone(), z), function(x.clone(), z))
    with pytest.raises(NotImplementedError, match="overlaps another"):
        fast(x, torch.view_as_complex(x[:4].view(2, 2)))


@pytest.mark.slow
@torch.no_grad()
def test_the_fused_forms_of_transformer_layers():
    first, second = (
        nn.TransformerEncoderLayer(8, 2, 16, batch_first=True, **options).eval()
        for options in ({}, {"activation": "gelu", "norm_first": True})
    )
    for parameter in (*first.parameters(), *second.parameters()):
        parameter.normal_(std=0.5)

    def function(x, padding, causal):
        x = second(first(x, src_key_padding_mask=padding), src_mask=causal)
        return first.self_attn(x, x, x)

    inputs = torch.randn(2, 5, 8), torch.arange(5) > torch.tensor([[2], [4]])
    inputs += (torch.ones(5, 5).triu(1).bool(),)
    assert_close(
        compiled(function, fullgraph=True)(*inputs), function(*inputs), atol=1e-4, rtol=1e-4
    )


@pytest.mark.slow
@torch.inference_mode()
def test_bert_takes_any_length(exports):
    import transformers as hf

    sizes = {"hidden_size": 32, "intermediate_size": 64, "vocab_size": 100}
    model = hf.BertModel(hf.BertConfig(num_hidden_layers=1, num_attention_heads=2, **sizes)).eval()
    fast = compiled(model, dynamic=True)
    for shape in [(2, 9), (3, 14)]:
        inputs = {
            "input_ids": torch.randint(100, shape),
            "attention_mask": torch.ones(shape).long(),
        }
        inputs["attention_mask"][0, 5:] = 0
        assert_close(dict(fast(**inputs)), dict(model(**inputs)), atol=1e-4, rtol=1e-4)
    assert exports.call_count == 1
