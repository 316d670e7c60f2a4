"""Whole ONNX models with random weights. Transfers are included on both sides."""

import copy
import io
import warnings
from collections.abc import Callable, Iterable, Iterator
from functools import cache
from typing import Any

import numpy as np
import torch

import vkcompute as vc
from vkcompute._bench.harness import (
    CALLS_UNTIL_REPLAY,
    Result,
    random,
    relative_error,
    seconds_per_call,
)
from vkcompute._bench.peers import Peer
from vkcompute.onnx import InferenceSession

TOLERANCES = {"float32": 1e-4, "float16": 1e-2}


class SentenceEncoder(torch.nn.Module):
    """MiniLM-L6's architecture, with mean pooling."""

    def __init__(self) -> None:
        from transformers import BertConfig, BertModel

        super().__init__()
        sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
        self.bert = BertModel(BertConfig(**sizes), add_pooling_layer=False)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # A ready mask keeps the library from reading it on the host, which CUDA graphs forbid.
        states = self.bert(tokens, attention_mask=mask[:, None, None, :].bool()).last_hidden_state
        return states.mean(1)


@cache
def minilm() -> torch.nn.Module:
    torch.manual_seed(0)
    return SentenceEncoder().eval()


@cache
def resnet50() -> torch.nn.Module:
    import torchvision

    torch.manual_seed(0)
    model = torchvision.models.resnet50()
    # With its statistics from a real pass, batch norm keeps the values in float16's range.
    for module in model.modules():
        if isinstance(module, torch.nn.BatchNorm2d):
            module.momentum = 1.0
        if isinstance(module, torchvision.models.resnet.Bottleneck):
            torch.nn.init.constant_(module.bn3.weight, 0.2)
    model(torch.randn(4, 3, 224, 224))
    return model.eval()


def sentences(batch: int) -> list[Any]:
    tokens = np.random.default_rng(0).integers(1000, 30000, (batch, 128))
    return [tokens, np.ones_like(tokens)]


def images(batch: int) -> list[Any]:
    return [random((batch, 3, 224, 224))]


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    yield "MiniLM-L6 float32, batch 1 x 128", compare(minilm, sentences(1), "float32")
    yield "ResNet-50 float16, batch 1", compare(resnet50, images(1), "float16")
    yield "MiniLM-L6 float16, batch 256 x 128", compare(minilm, sentences(256), "float16")
    yield "ResNet-50 float16, batch 64", compare(resnet50, images(64), "float16")


def open_session(model: torch.nn.Module, inputs: list[Any], precision: str) -> Callable[[], Any]:
    """A function that runs the exported model on `inputs`."""
    names, file = [f"input{i}" for i in range(len(inputs))], io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model,
            tuple(torch.from_numpy(x[:2]) for x in inputs),
            file,
            input_names=names,
            dynamic_axes={name: [0] for name in names},
            opset_version=17,
            dynamo=False,
        )
    session = InferenceSession(file.getvalue(), precision=precision)
    feeds = dict(zip(names, inputs, strict=True))
    for _ in range(CALLS_UNTIL_REPLAY):
        session.run(None, feeds)
    return lambda: session.run(None, feeds)[0]


def compare(make: Callable[[], Any], inputs: list[Any], precision: str) -> Iterator[Result]:
    device, dtype = vc.default_device(), getattr(torch, precision)
    ours = open_session(make(), inputs, precision)
    model = copy.deepcopy(make()).cuda()
    expected = model(*(torch.from_numpy(x).cuda() for x in inputs)).cpu().numpy()
    error = relative_error(ours(), expected)
    if not error <= TOLERANCES[precision]:
        raise ArithmeticError(f"the result is off by {error:.2g} of its norm")
    seconds = seconds_per_call(ours, device.synchronize)
    with vc.profile() as profile:
        ours()

    def upload(array: Any) -> torch.Tensor:
        x = torch.from_numpy(array).cuda()
        return x.to(dtype, memory_format=torch.channels_last) if x.ndim == 4 else x

    model = model.to(dtype, memory_format=torch.channels_last)
    eager = seconds_per_call(lambda: model(*map(upload, inputs)).cpu(), torch.cuda.synchronize)
    yield Result(f"{len(profile.records)} dispatches, beside eager", seconds, eager, error)
    if len(inputs[0]) > 1:
        return

    held, graph = [upload(x) for x in inputs], torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        output = model(*held)

    def replay() -> torch.Tensor:
        for tensor, array in zip(held, inputs, strict=True):
            tensor.copy_(torch.from_numpy(array))
        graph.replay()
        return output.cpu()

    yield Result(
        "beside CUDA graphs", seconds, seconds_per_call(replay, torch.cuda.synchronize), error
    )
