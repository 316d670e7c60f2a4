"""The files that onnxruntime's own tools write, for `real_models`."""

import subprocess
import sys
from pathlib import Path

import onnx
import onnxruntime

SMOLLM2 = "HuggingFaceTB/SmolLM2-135M-Instruct"


def resnet18(weights: Path, folder: Path) -> Path:
    import torch
    from safetensors.torch import load_file

    from tests.onnx.exports import ResNet18, export

    model, path = ResNet18(), folder / "resnet18.onnx"
    model.load_state_dict(load_file(weights))
    export(model, {"image": torch.zeros(2, 3, 224, 224)}, path, "script")
    return path


def extended(original: Path, path: Path) -> Path:
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
    options.optimized_model_filepath = str(path)
    onnxruntime.InferenceSession(original, options)
    return path


def optimized_bert(original: Path, path: Path) -> Path:
    from onnxruntime.transformers.optimizer import optimize_model

    optimize_model(str(original), "bert").save_model_to_file(str(path))
    return path


def quantized(original: Path, path: Path) -> Path:
    from onnxruntime.quantization import quantize_dynamic

    quantize_dynamic(original, path, extra_options={"DefaultTensorType": onnx.TensorProto.FLOAT})
    return path


def smollm2(precision: str, folder: Path) -> Path:
    if not (path := folder / f"smollm2-{precision}" / "model.onnx").exists():
        options = ["-m", SMOLLM2, "-p", precision, "-e", "cpu", "-o", str(path.parent)]
        options += ["-c", str(folder / "cache"), "--extra_options", "hf_token=false"]
        command = [sys.executable, "-m", "onnxruntime_genai.models.builder", *options]
        subprocess.run(command, check=True, stdout=sys.stderr)
    return path


def with_float_activations(original: Path) -> Path:
    """A copy for which onnxruntime does not round the operands of 4-bit products to 8 bits."""
    model, path = onnx.load(original, load_external_data=False), original.with_stem("exact")
    for node in model.graph.node:
        for attribute in node.attribute:
            if attribute.name == "accuracy_level":
                attribute.i = 1
    onnx.save(model, path)
    return path
