import numpy as np
import pytest
import torch
from torch.nn.utils.rnn import pack_padded_sequence, pad_packed_sequence

import vkcompute as vc
from tests.support import GUARANTEED, planned_for, recorded_dispatches
from vkcompute import nn
from vkcompute._kernels import recurrence

from .torch_reference import assert_close

pytestmark = pytest.mark.filterwarnings("ignore:LSTM with projections")

MODULES = {
    "rnn_tanh": torch.nn.RNN,
    "rnn_relu": lambda *sizes, **options: torch.nn.RNN(*sizes, nonlinearity="relu", **options),
    "gru": torch.nn.GRU,
    "lstm": torch.nn.LSTM,
}


def module_of(name, *sizes, **options):
    torch.manual_seed(0)
    return MODULES[name](*sizes, **options).requires_grad_(False)


def check(rng, name, steps, batch, units, dtype="float32", lengths=None, **options):
    """Returns the dispatches of the recurrence."""
    module = module_of(name, 3, units, **options).to(getattr(torch, dtype))
    params = [p.numpy().copy() for p in module.parameters()]
    x = rng.standard_normal((steps, batch, 3)).astype(dtype)
    x = x.swapaxes(0, 1) if module.batch_first else x
    count = module.num_layers * (1 + module.bidirectional)
    widths = [module.proj_size or units, units][: 1 + (name == "lstm")]
    states = [rng.standard_normal((count, batch, width)).astype(dtype) for width in widths]
    wide, *hx = (torch.tensor(array, dtype=torch.float64) for array in (x, *states))
    if lengths is not None:
        wide = pack_padded_sequence(wide, lengths, enforce_sorted=False)
    outputs, last = module.double()(wide, hx if name == "lstm" else hx[0])
    if lengths is not None:
        outputs, _ = pad_packed_sequence(outputs, total_length=steps)
    flags = module.bias, module.num_layers, 0.0, False, module.bidirectional, module.batch_first
    with recorded_dispatches() as dispatches:
        hx = states if name == "lstm" else states[0]
        results = getattr(nn, name)(x, hx, params, *flags, lengths=lengths)
    for pair in zip(results, [outputs, *(last if name == "lstm" else [last])], strict=True):
        assert_close(*pair, dtype)
    return [dispatch for dispatch in dispatches if dispatch.shader.name == "recurrence"]


@pytest.mark.tiers
@pytest.mark.parametrize("name", MODULES)
def test_agrees_with_pytorch(rng, name):
    with planned_for(**GUARANTEED):
        check(rng, name, 6, 3, 13, num_layers=2, bidirectional=True)


@pytest.mark.parametrize(
    ("name", "sizes", "options"),
    [
        ("lstm", (5, 2, 9), {"proj_size": 4, "bidirectional": True, "num_layers": 2}),
        ("lstm", (4, 1, 261), {"bias": False, "batch_first": True}),
        ("lstm", (5, 3, 8), {"lengths": [2, 5, 1], "bidirectional": True}),
        ("gru", (7, 2, 1), {"dtype": "float16"}),
        ("gru", (1, 1, 8), {}),
    ],
)
def test_options(rng, name, sizes, options):
    check(rng, name, *sizes, **options)


@pytest.mark.tiers
@pytest.mark.parametrize(
    ("name", "batch", "units", "options", "threads_and_slices"),
    [
        ("lstm", 2, 8, {}, (32, 1)),
        ("gru", 2, 9, {"lengths": [4, 2]}, (64, 2)),
        ("lstm", 1, 33, {"proj_size": 5}, (128, 2)),
        ("rnn_tanh", 1, 32, {"bidirectional": True}, (128, 4)),
        ("rnn_tanh", 2, 129, {}, (128, 1)),
        ("rnn_tanh", 3, 32, {}, (32, 1)),
    ],
)
def test_threads_share_a_unit_where_rows_are_few(
    rng, name, batch, units, options, threads_and_slices
):
    with planned_for(kind="discrete", compute_units=2, threads=128):
        shader = check(rng, name, 4, batch, units, **options)[-1].shader
    chosen = (shader.constants[shader.variant.constants[key]] for key in ("THREADS", "SLICES"))
    assert tuple(chosen) == threads_and_slices


def test_the_largest_group(rng):
    with planned_for(kind="discrete"):
        check(rng, "lstm", 3, 1, 100)


@pytest.mark.tiers
def test_more_steps_than_a_thread_may_loop(rng):
    with planned_for(threads=64):  # one for each unit
        assert 3 < len(check(rng, "rnn_tanh", 9_000, 1, 64)) < 9


def test_steps_are_split_to_fit_a_binding(rng, device):
    with planned_for(binding_bytes=1 << 14):
        if device.runtime == "direct":
            assert len(check(rng, "gru", 301, 2, 8)) > 2
        else:
            with pytest.raises(vc.DeviceError, match="maxStorageBufferRange"):
                check(rng, "gru", 301, 2, 8)


def test_a_wide_layer_is_spread_over_groups(rng, monkeypatch):
    monkeypatch.setattr(recurrence, "LOOP_LIMIT", 64)
    with planned_for():
        assert len(check(rng, "lstm", 3, 2, 70, proj_size=33)) == 1 + 3 * 2
        assert len(check(rng, "rnn_relu", 3, 2, 70)) == 1 + 3


def test_one_plan_serves_many_lengths(rng):
    module = module_of("lstm", 3, 8, bidirectional=True)
    params, traces = [vc.asarray(p.numpy()) for p in module.parameters()], []

    @vc.compile
    def layer(x):
        traces.append(None)
        return nn.lstm(x, None, params, bidirectional=True)

    for steps in range(34, 46):
        x = rng.standard_normal((steps, 2, 3)).astype(np.float32)
        outputs, last = module(torch.tensor(x))
        for pair in zip(layer(x), [outputs, *last], strict=True):
            assert_close(*pair, "float32")
    assert "pin" not in str(layer)
    assert len(traces) <= 4


def test_no_steps_leave_the_state(rng):
    params = [p.numpy() for p in module_of("gru", 3, 4).parameters()]
    state = rng.standard_normal((1, 2, 4)).astype(np.float32)
    for steps, lengths in ((0, None), (3, [0, 0])):
        outputs, last = nn.gru(vc.ones((steps, 2, 3)), state, params, lengths=lengths)
        np.testing.assert_array_equal(outputs.numpy(), np.zeros((steps, 2, 4), "f"), strict=True)
        np.testing.assert_array_equal(last.numpy(), state)


@pytest.mark.parametrize(("dtype", "zero", "projection"), [("uint8", 128, 0), ("int8", -3, 4)])
def test_quantized_states_are_rounded_at_each_step(rng, dtype, zero, projection):
    module = module_of("lstm", 3, 6, proj_size=projection).double()
    params = [nn.quantize(p.numpy(), 1 / 256, zero, dtype) for p in module.parameters()]
    for own, quantized in zip(module.parameters(), params, strict=True):
        own[...] = torch.tensor(nn.dequantize(quantized).numpy())
    x = nn.quantize(rng.standard_normal((9, 2, 3)), 1 / 32, zero, dtype)
    grids = [(1 / 128, zero, dtype), (2**-11, 0, "int16")]
    sizes = zip((projection or 6, 6), grids, strict=True)
    hx = [nn.quantize(rng.standard_normal((1, 2, size)), *grid) for size, grid in sizes]
    outputs, *last = nn.lstm(x, hx, params)

    def rounded(values, scale, zero, dtype):
        limits = np.iinfo(dtype)
        return np.clip(np.round(values / scale), limits.min - zero, limits.max - zero) * scale

    w_ih, w_hh, b_ih, b_hh, *w_hr = (p.numpy() for p in module.parameters())
    hidden, cell = (nn.dequantize(state).numpy()[0] for state in hx)
    for step, output in zip(nn.dequantize(x).numpy(), nn.dequantize(outputs).numpy(), strict=True):
        sums = np.split(step @ w_ih.T + b_ih + hidden @ w_hh.T + b_hh, 4, axis=1)
        enter, forget, _, leave = 1 / (1 + np.exp(-np.stack(sums)))
        cell = rounded(forget * cell + enter * np.tanh(sums[2]), *grids[1])
        hidden = rounded(leave * np.tanh(cell) @ (w_hr[0].T if w_hr else np.eye(6)), *grids[0])
        np.testing.assert_array_equal(output, hidden)
    assert [state.info for state in last] == [state.info for state in hx]
    np.testing.assert_allclose(nn.dequantize(last[1]).numpy()[0], cell, atol=2**-11)


def test_what_does_not_fit_is_refused():
    params = [p.numpy() for p in module_of("lstm", 3, 4).parameters()]
    x, state = vc.ones((5, 2, 3)), vc.ones((1, 2, 4))
    for message, call in {
        r"weight_ih_l0 must have shape \(12, 3\)": lambda: nn.gru(x, None, params),
        "params must be weight_ih, weight_hh, bias": lambda: nn.lstm(x, None, params, True, 2),
        "steps, a batch and features": lambda: nn.lstm(x[0], None, params),
        "a pair": lambda: nn.lstm(x, state, params),
        r"must have shape \(1, 2, 4\)": lambda: nn.lstm(x, (state, state[0]), params),
        "lengths must have shape": lambda: nn.lstm(x, None, params, lengths=[1]),
        "for inference": lambda: nn.lstm(x, None, params, dropout=0.5, train=True),
    }.items():
        with pytest.raises(vc.ValidationError, match=message):
            call()
    with pytest.raises(TypeError, match="float16 or float32"):
        nn.lstm(vc.astype(x, vc.int8), None, params)
