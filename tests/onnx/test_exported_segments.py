"""Small models whose shapes depend on data, as PyTorch exports them, against onnxruntime."""

import io
import warnings

import numpy as np
import pytest
import torch
from torch import nn

from vkcompute.onnx import InferenceSession

from .support import assert_same, normal, reference

pytestmark = pytest.mark.slow


class Synthesizer(nn.Module):
    """As in Piper: a masked flow gives durations, which stretch the text for a vocoder."""

    def __init__(self):
        super().__init__()
        self.duration, self.vocoder = nn.Linear(8, 1), nn.ConvTranspose1d(8, 1, 8, 4)

    def forward(self, x):
        logarithms = self.duration(x)[:, 0]
        inside, flowed = logarithms.abs() < 0.5, torch.zeros_like(logarithms)
        flowed[inside] = logarithms[inside].tanh()
        flowed[~inside] = logarithms[~inside]
        ends = flowed.exp().ceil().cumsum(0)
        before = (torch.arange(ends.max().detach())[:, None] < ends).float()
        path = before - nn.functional.pad(before, (1, 0))[:, :-1]
        return self.vocoder((path @ x).T[None]).tanh()


class Suppress(torch.autograd.Function):
    @staticmethod
    def forward(context, boxes, scores):
        return torch.zeros(1, 3, dtype=torch.int64)  # the export needs only a rank

    @staticmethod
    def symbolic(graph, boxes, scores):
        limits = (graph.op("Constant", value_t=torch.tensor([x])) for x in (1 << 40, 0.3))
        return graph.op("NonMaxSuppression", boxes, scores, *limits)


class Detector(nn.Module):
    """As in Faster R-CNN: a threshold, suppression, and a head on the few that stay."""

    def __init__(self):
        super().__init__()
        self.proposals, self.head = nn.Linear(8, 5), nn.Linear(8, 3)

    def forward(self, x):
        rows = self.proposals(x)
        (likely,) = torch.where(rows[:, 4] > 0)
        rows = rows[likely]
        boxes = torch.cat([rows[:, :2], rows[:, :2] + rows[:, 2:4].exp()], dim=1)
        kept = Suppress.apply(boxes[None], rows[None, None, :, 4])[:, 2][:5]
        return boxes[kept], self.head(x[likely[kept]]).softmax(1)


class Decoder(nn.Module):
    """It stops on its own output, and collects its steps in a list."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(8, 8)

    def forward(self, x):
        steps = [x]
        while bool(x.abs().max() > 0.05):
            x = x / 2 if bool(x.sum() > 0) else self.layer(x).tanh() * x.abs().max() / 2
            steps.append(x)
        return torch.stack(steps)


@pytest.mark.parametrize("kind", [Synthesizer, Detector, Decoder])
def test_gives_onnxruntimes_result(rng, kind):
    torch.manual_seed(0)
    file, options = io.BytesIO(), {"input_names": ["x"], "dynamic_axes": {"x": {0: "n"}}}
    with warnings.catch_warnings(action="ignore"):
        model = torch.jit.script(kind()) if kind is Decoder else kind()
        torch.onnx.export(model, (torch.randn(20, 8),), file, dynamo=False, **options)
    session = InferenceSession(file.getvalue())
    for x in (normal(rng, 20, 8), normal(rng, 27, 8), np.zeros((20, 8), np.float32)):
        assert_same(session.run(None, {"x": x}), reference(file.getvalue(), {"x": x}))
    assert "segments" in str(session) and "pinned" not in str(session), str(session)
