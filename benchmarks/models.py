"""Whole ONNX models with random weights. Transfers are included on both sides."""

import copy
import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
import torch

import vkcompute as vc
from benchmarks import architectures, webgpu
from benchmarks.architectures import Feeds
from benchmarks.cold_start import ColdStart, FirstCall, cold_start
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


class Model:
    """Built and exported on first use, with a free batch size."""

    def __init__(
        self, folder: Path, make: Callable[[], torch.nn.Module], feeds: Callable[[int], Feeds]
    ) -> None:
        self._folder, self._make, self.feeds = folder, make, feeds

    @cached_property
    def module(self) -> torch.nn.Module:
        return architectures.built(self._make)

    @cached_property
    def path(self) -> Path:
        path = self._folder / f"{self._make.__name__}.onnx"
        return architectures.exported(self.module, self.feeds(1), lambda x: [0], path)


def sentences(batch: int) -> Feeds:
    tokens = np.random.default_rng(0).integers(1000, 30000, (batch, 128))
    return {"tokens": tokens, "mask": np.ones_like(tokens)}


def noise(*shape: int) -> Callable[[int], Feeds]:
    return lambda batch: {"x": random((batch, *shape))}


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    with tempfile.TemporaryDirectory() as folder:
        model, images = partial(Model, Path(folder)), noise(3, 224, 224)
        minilm = model(architectures.SentenceEncoder, sentences)
        resnet = model(architectures.resnet50, images)
        compare = partial(_compare, peer)
        yield "MiniLM-L6 float32, batch 1 x 128", compare(minilm, 1, "float32", graphs=True)
        yield "MiniLM-L6 float16, batch 256 x 128", compare(minilm, 256)
        yield "ResNet-50 float16, batch 1", compare(resnet, 1, graphs=True)
        yield "ResNet-50 float16, batch 32", compare(resnet, 32)
        yield "ResNet-50 float16, batches 2 to 32", _new_batches(peer, resnet, 32)
        for name, make, feeds, batch, graphs in [
            ("EfficientNet-B0", architectures.efficientnet_b0, images, 1, True),
            ("ConvNeXt-T", architectures.convnext_t, images, 16, False),
            ("Swin-T", architectures.swin_t, images, 1, False),
            ("ViT-B/16", architectures.vit_b16, images, 16, False),
            ("Whisper-base encoder", architectures.whisper_base_encoder, noise(80, 3000), 1, False),
            ("Upscaler of 256 x 256", architectures.upscaler, noise(3, 256, 256), 1, True),
            ("Two-layer LSTM of 200 steps", architectures.lstm, noise(200, 256), 1, False),
        ]:
            rows = compare(model(make, feeds), batch, graphs=graphs)
            yield f"{name} float16, batch {batch}", rows


class Eager:
    """The model in PyTorch, on the peer's device. Images are channels-last."""

    def __init__(self, peer: Peer, module: torch.nn.Module, precision: str) -> None:
        self._peer, self._dtype = peer, getattr(torch, precision)
        device = peer.upload(np.zeros(1)).device
        self.module = copy.deepcopy(module).to(
            device, self._dtype, memory_format=torch.channels_last
        )

    def upload(self, array: Any) -> torch.Tensor:
        x = self._peer.upload(array)
        layout = torch.channels_last if x.ndim == 4 else torch.preserve_format
        return x.to(self._dtype, memory_format=layout) if x.is_floating_point() else x

    def __call__(self, feeds: Feeds) -> Any:
        return self._peer.download(self.module(*map(self.upload, feeds.values())))

    def captured(self, feeds: Feeds) -> Callable[[], Any]:
        """A call with these feeds, as a CUDA graph."""
        held, graph = list(map(self.upload, feeds.values())), torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph):
            output = self.module(*held)

        def replay() -> Any:
            for tensor, array in zip(held, feeds.values(), strict=True):
                tensor.copy_(torch.from_numpy(array))
            graph.replay()
            return self._peer.download(output)

        return replay


def checked_error(result: Any, expected: Any, tolerance: float) -> float:
    if not (error := relative_error(result, expected)) <= tolerance:
        raise ArithmeticError(f"a result is off by {error:.2g} of its norm")
    return error


def _warm_seconds(call: Callable[[], Any]) -> float:
    """Each call waits for its own result."""
    return seconds_per_call(call, lambda: None, warms_up=True)


def _compare(
    peer: Peer, model: Model, batch: int, precision: str = "float16", graphs: bool = False
) -> Iterator[Result]:
    feeds, session = model.feeds(batch), InferenceSession(model.path, precision=precision)
    expected, ours = Eager(peer, model.module, "float32")(feeds), partial(session.run, None, feeds)
    for _ in range(CALLS_UNTIL_REPLAY):
        ours()
    error = checked_error(ours()[0], expected, TOLERANCES[precision])
    seconds = _warm_seconds(ours)
    with vc.profile() as profile:
        ours()

    def beside(name: str, call: Callable[[], Any]) -> Result:
        checked_error(call(), expected, 5 * TOLERANCES["float16"])
        return Result(name, seconds, _warm_seconds(call), error)

    eager = Eager(peer, model.module, precision)
    yield beside(f"{len(profile.records)} dispatches, beside eager", partial(eager, feeds))
    if graphs:
        yield beside("beside CUDA graphs", eager.captured(feeds))
    if webgpu.is_installed():
        theirs = onnxruntime.InferenceSession(model.path, webgpu.options())
        yield beside("beside WebGPU in float32", lambda: theirs.run(None, feeds)[0])

    provider, cold, other, error = _cold_starts(model, precision, feeds, [batch], expected)
    yield Result(f"loading, beside {provider}", cold.load_seconds, other.load_seconds, error)
    name = f"first call, {_compiling(cold.calls)}, beside {provider}"
    yield Result(name, cold.calls[0].seconds, other.calls[0].seconds, error)


def _new_batches(peer: Peer, model: Model, largest: int) -> Iterator[Result]:
    """After a batch of 1: how much longer all first calls take than their repeats."""
    feeds, batches = model.feeds(largest), range(1, largest + 1)
    expected = Eager(peer, model.module, "float32")(feeds)
    provider, *starts, error = _cold_starts(model, "float16", feeds, batches, expected)
    ours, theirs = (start.calls[1:] for start in starts)
    extra = (sum(max(x.seconds - x.repeat_seconds, 0) for x in calls) for calls in (ours, theirs))
    name = f"extra time, {_compiling(ours)}, beside {provider}"
    yield Result(name, *extra, error)


def _compiling(calls: list[FirstCall]) -> str:
    seconds = sum(call.pipeline_seconds for call in calls)
    return f"{sum(call.pipelines for call in calls)} pipelines in {seconds:.2f} s"


def _cold_starts(
    model: Model, precision: str, feeds: Feeds, batches: Any, expected: Any
) -> tuple[str, ColdStart, ColdStart, float]:
    """onnxruntime's provider, our start and its start, and our largest error."""
    provider = "WebGPU" if webgpu.is_installed() else "CPU"
    ours, theirs = (cold_start(model.path, x, feeds, batches) for x in (precision, provider))
    errors = [
        checked_error(call.result, expected[:batch], TOLERANCES[precision])
        for batch, call in zip(batches, ours.calls, strict=True)
    ]
    return provider, ours, theirs, max(errors)
