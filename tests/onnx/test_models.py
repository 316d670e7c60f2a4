"""Whole models beside onnxruntime."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest

from vkcompute.onnx import InferenceSession

from .support import assert_agrees, cosines, normal, reference, workload_of

MINILM = "Xenova/all-MiniLM-L6-v2"
SMALLEST_COSINE = {"float32": 0.99999, "float16": 0.999}
SENTENCES = [
    "Shaders run on the graphics card, many thousands of threads at a time, and share its memory.",
    "A cat sleeps.",
    "Où est la gare ?",
]


def download(repository, name):
    from huggingface_hub import hf_hub_download

    return hf_hub_download(repository, name)


def tokenized(sentences, length):
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(download(MINILM, "tokenizer.json"))
    tokenizer.enable_truncation(length)
    tokenizer.enable_padding(length=length)
    encodings = tokenizer.encode_batch(sentences)
    fields = {"input_ids": "ids", "attention_mask": "attention_mask", "token_type_ids": "type_ids"}
    return {
        name: np.array([getattr(e, field) for e in encodings]) for name, field in fields.items()
    }


@pytest.mark.download
@pytest.mark.tiers
@pytest.mark.parametrize("precision", SMALLEST_COSINE)
def test_minilm(precision):
    path = download(MINILM, "onnx/model.onnx")
    session = InferenceSession(path, precision=precision)
    for batch, length in [(1, 128), (3, 13), (2, 33)]:
        feeds = tokenized(SENTENCES[:batch], length)
        if batch == 3:
            feeds["attention_mask"][-1] = 0
        (result,), (expected,) = session.run(None, feeds), reference(path, feeds)
        assert result.dtype == np.float32
        assert cosines(result, expected).min() >= SMALLEST_COSINE[precision]


@pytest.mark.download
@pytest.mark.parametrize("tool", ["transformers optimizer", "ORT_ENABLE_EXTENDED"])
def test_minilm_as_onnxruntime_rewrites_it(tmp_path, tool):
    import onnxruntime
    from onnxruntime.transformers.optimizer import optimize_model

    original, path = download(MINILM, "onnx/model.onnx"), str(tmp_path / "model.onnx")
    if tool == "transformers optimizer":
        optimize_model(original, "bert", num_heads=12, hidden_size=384).save_model_to_file(path)
    else:
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, tool)
        options.optimized_model_filepath = path
        onnxruntime.InferenceSession(original, options)
    workload = assert_agrees(path, tokenized(SENTENCES, 24), 1e-4)
    assert workload.dispatch_count <= 60 and "softmax" not in str(workload)


@pytest.mark.download
def test_minilm_dispatches_and_memory(device):
    path = download(MINILM, "onnx/model.onnx")
    before = device.memory.used
    session = InferenceSession(path)
    assert device.memory.used - before <= 1.1 * Path(path).stat().st_size
    assert workload_of(session, tokenized(SENTENCES[:1], 128)).dispatch_count <= 60
    # The most that is live at once: a feed-forward block's input, hidden values and result.
    for batch in (1, 32):
        live = batch * 128 * (384 + 1536 + 384) * 4
        workload = workload_of(session, tokenized(SENTENCES[:1] * batch, 128))
        assert workload.auxiliary_bytes <= 2 * live


@pytest.mark.download
@pytest.mark.tiers
def test_resnet18(tmp_path, rng):
    import torch
    from safetensors.torch import load_file

    from .exports import ResNet18, export

    model = ResNet18()
    model.load_state_dict(load_file(download("timm/resnet18.a1_in1k", "model.safetensors")))
    feeds = {"image": normal(rng, 1, 3, 224, 224)}
    path = export(model, {"image": torch.from_numpy(feeds["image"])}, tmp_path / "m.onnx", "script")
    (expected,) = reference(path, feeds)
    for precision, tolerance in [("float32", 1e-4), ("float16", 3e-2)]:
        (result,) = InferenceSession(path, precision=precision).run(None, feeds)
        np.testing.assert_allclose(result, expected, atol=tolerance, strict=True)


@pytest.mark.slow
def test_resnet18_memory(tmp_path, rng, device):
    import torch

    from .exports import ResNet18, export

    feeds = {"image": normal(rng, 8, 3, 224, 224)}
    inputs = {"image": torch.from_numpy(feeds["image"][:1])}
    path = export(ResNet18(), inputs, tmp_path / "m.onnx", "script")
    before = device.memory.used
    session = InferenceSession(path)
    workload = workload_of(session, feeds)
    # The most that is live at once: the first pooling's input and result.
    live = 8 * 64 * (112 * 112 + 56 * 56) * 4
    peak = device.memory.used - before + feeds["image"].nbytes + workload.auxiliary_bytes
    assert peak <= Path(path).stat().st_size + 2 * live


@pytest.mark.slow
@pytest.mark.parametrize("exporter", ["script", "dynamo"])
@pytest.mark.parametrize("name", ["vit", "mobilenet", "gpt2"])
def test_small_exports(tmp_path, name, exporter):
    from .exports import export, small_model

    model, inputs = small_model(name)
    path = export(model, inputs, tmp_path / "model.onnx", exporter)
    feeds = {key: tensor.numpy()[[0, 1, 0]] for key, tensor in inputs.items()}
    (expected,) = reference(path, feeds)
    session = InferenceSession(path)
    np.testing.assert_allclose(session.run(None, feeds)[0], expected, atol=1e-4, strict=True)
    if name != "mobilenet":
        assert "softmax" not in str(workload_of(session, feeds))
        (halved,) = InferenceSession(path, precision="float16").run(None, feeds)
        assert cosines(halved, expected).min() >= SMALLEST_COSINE["float16"]


@pytest.mark.download
def test_semantic_search_example(tmp_path, monkeypatch, capsys):
    (tmp_path / "kitchen.txt").write_text(
        "Knead the dough and bake it.\n\nBoil pasta in salted water."
    )
    (tmp_path / "le ciel.md").write_bytes(b"caf\xe9\r\n\r\nJupiter is the largest planet.")
    (tmp_path / "empty.txt").touch()
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), "astronomy", "making bread", "--top", "1"])
    runpy.run_path(
        str(Path(__file__).parents[2] / "examples/semantic_search.py"), run_name="__main__"
    )
    output, progress = capsys.readouterr()
    assert (
        output.index("le ciel.md:3") < output.index("making bread") < output.index("kitchen.txt:1")
    )
    assert "4/4" in progress
