"""Beside ncnn, on the same GPU through Vulkan."""

import tempfile
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import ncnn
import numpy as np
import torch
from torch.nn.utils.fusion import fuse_conv_bn_eval

from vkcompute._bench import cases
from vkcompute._bench.harness import Result, measure, random, relative_error, seconds_per_call
from vkcompute._bench.peers import Peer
from vkcompute.onnx import InferenceSession

from . import architectures

CHAINED_GEMMS = 16
RAW_FLOAT32 = bytes(4)  # the tag before a layer's weights


class Network:
    """Writes ncnn's model format. A layer's output is a blob with the layer's name."""

    def __init__(self) -> None:
        self.lines = ["Input input 0 1 input"]
        self.blobs = 1
        self.weights = bytearray()

    def add(self, kind: str, inputs: list[str], options: str = "", *arrays: Any) -> str:
        name = f"layer{len(self.lines)}"
        self.lines.append(f"{kind} {name} {len(inputs)} 1 {' '.join(inputs)} {name} {options}")
        self.blobs += 1
        if arrays:
            self.weights += RAW_FLOAT32 + b"".join(np.asarray(a).tobytes() for a in arrays)
        return name

    def split(self, blob: str) -> tuple[str, str]:
        self.lines.append(f"Split {blob}_split 1 2 {blob} {blob}_a {blob}_b")
        self.blobs += 2
        return f"{blob}_a", f"{blob}_b"

    def load(self, output: str, half: bool) -> Callable[[Any], Any]:
        net = ncnn.Net()
        net.opt.use_vulkan_compute = True
        for option in ("packed", "storage", "arithmetic"):
            setattr(net.opt, f"use_fp16_{option}", half)
        with tempfile.TemporaryDirectory() as folder:
            layers, weights = Path(folder, "model.param"), Path(folder, "model.bin")
            layers.write_text(
                "\n".join(["7767517", f"{len(self.lines)} {self.blobs}", *self.lines])
            )
            weights.write_bytes(self.weights)
            if net.load_param(str(layers)) or net.load_model(str(weights)):
                raise RuntimeError("ncnn refused the model")

        def run(x: Any) -> Any:
            with net.create_extractor() as extractor:
                extractor.input("input", ncnn.Mat(x))
                return np.array(extractor.extract(output)[1])

        return run


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Result]]]:
    yield "GEMM beside ncnn", (gemm(peer, dtype) for dtype in cases.TOLERANCES)
    yield "ResNet-50 beside ncnn", resnet()


def checked(result: Any, expected: Any) -> None:
    # In float16 ncnn also sums in float16.
    if not (error := relative_error(result, expected)) < 0.05:
        raise ArithmeticError(f"ncnn's result is off by {error:.2g} of its norm")


def gemm(peer: Peer, dtype: str) -> Result:
    """ncnn always transfers, so its time is the difference between a long chain and one layer."""
    side = 4096
    x, w = random((side, side)), random((side, side), seed=1) / np.float32(side**0.5)
    times = []
    for length in (1, 1 + CHAINED_GEMMS):
        network, blob = Network(), "input"
        for _ in range(length):
            blob = network.add("Gemm", [blob], f"3=1 5=1 6=1 8={side} 9={side} 10=-1", w)
        run = network.load(blob, half=dtype == "float16")
        if length == 1:
            checked(run(x), peer.download(peer.upload(x) @ peer.upload(w).T))
        times.append(seconds_per_call(lambda run=run: run(x), lambda: None))
    ours = measure(cases.gemm((side,) * 3, dtype), peer)
    return ours._replace(peer_seconds=(times[1] - times[0]) / CHAINED_GEMMS)


def resnet() -> Iterator[Result]:
    model, network = architectures.built(architectures.resnet50), Network()
    body, (_, head) = model.model.resnet, model.model.classifier

    def convolve(blob: str, unit: Any, relu: bool) -> str:
        layer = fuse_conv_bn_eval(unit.convolution, unit.normalization)
        shape = f"0={layer.out_channels} 1={layer.kernel_size[0]} 6={layer.weight.numel()}"
        options = f"{shape} 3={layer.stride[0]} 4={layer.padding[0]} 5=1 9={int(relu)}"
        return network.add("Convolution", [blob], options, layer.weight.data, layer.bias.data)

    blob = convolve("input", body.embedder.embedder, relu=True)
    blob = network.add("Pooling", [blob], "0=0 1=3 2=2 3=1 5=1")
    for block in (block for stage in body.encoder.stages for block in stage.layers):
        blob, shortcut = network.split(blob)
        for unit in block.layer:
            blob = convolve(blob, unit, relu=unit is not block.layer[-1])
        if not isinstance(block.shortcut, torch.nn.Identity):
            shortcut = convolve(shortcut, block.shortcut, relu=False)
        blob = network.add("ReLU", [network.add("BinaryOp", [blob, shortcut], "0=0")])
    blob = network.add("Pooling", [blob], "0=1 4=1")
    options = f"0=1000 1=1 2={head.weight.numel()}"
    blob = network.add("InnerProduct", [blob], options, head.weight.data, head.bias.data)

    image = random((1, 3, 224, 224))
    expected, theirs = model(torch.from_numpy(image)).numpy(), network.load(blob, half=True)
    checked(theirs(image[0]), expected[0])
    with tempfile.TemporaryDirectory() as folder:
        path = architectures.exported(
            model, {"x": image}, lambda x: [0], Path(folder, "model.onnx")
        )
        ours = partial(InferenceSession(path, precision="float16").run, None, {"x": image})
        error = relative_error(ours()[0], expected)
        calls = (ours, partial(theirs, image[0]))
        times = (seconds_per_call(call, lambda: None, warms_up=True) for call in calls)
        yield Result("float16, batch 1, with transfers", *times, error)
