"""PyTorch models, and their export by either of PyTorch's exporters."""

import warnings

import torch
from torch import nn


class _Block(nn.Module):
    def __init__(self, inputs, outputs, stride):
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, outputs, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(outputs)
        self.conv2 = nn.Conv2d(outputs, outputs, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(outputs)
        self.downsample = nn.Identity()
        if stride > 1:
            projection = nn.Conv2d(inputs, outputs, 1, stride, bias=False)
            self.downsample = nn.Sequential(projection, nn.BatchNorm2d(outputs))

    def forward(self, x):
        y = self.bn1(self.conv1(x)).relu()
        return (self.bn2(self.conv2(y)) + self.downsample(x)).relu()


class ResNet18(nn.Module):
    """With the parameter names of timm's checkpoints."""

    def __init__(self):
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(inputs, width, width // inputs), _Block(width, width, 1))
            for inputs, width in [(64, 64), (64, 128), (128, 256), (256, 512)]
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x):
        x = nn.functional.max_pool2d(self.bn1(self.conv1(x)).relu(), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


class _Logits(nn.Module):
    def __init__(self, model, names):
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *inputs):
        return self.model(**dict(zip(self.names, inputs, strict=True))).logits


def small_model(name):
    """One of transformers' architectures with random weights, and inputs for it."""
    import transformers as hf

    torch.manual_seed(0)
    inputs = {"pixel_values": torch.randn(2, 3, 32, 32)}
    if name == "vit":
        sizes = {"hidden_size": 64, "intermediate_size": 128, "image_size": 32, "patch_size": 8}
        config = hf.ViTConfig(num_hidden_layers=2, num_attention_heads=2, num_labels=10, **sizes)
        model = hf.ViTForImageClassification(config)
    elif name == "mobilenet":
        config = hf.MobileNetV2Config(depth_multiplier=0.25, image_size=32, num_labels=10)
        model = hf.MobileNetV2ForImageClassification(config)
        # Untrained batch norms would let the signal die out.
        for module in model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 1.0
        model.train()(torch.randn(32, 3, 32, 32))
    else:
        sizes = {"n_embd": 64, "n_layer": 2, "n_head": 2, "n_positions": 32, "vocab_size": 100}
        config = hf.GPT2Config(use_cache=False, bos_token_id=0, eos_token_id=0, **sizes)
        model = hf.GPT2LMHeadModel(config)
        mask = torch.ones(2, 9, dtype=torch.int64)
        mask[0, :3] = 0
        inputs = {"input_ids": torch.randint(100, (2, 9)), "attention_mask": mask}
    return _Logits(model, list(inputs)), inputs


def export(model, inputs, path, exporter):
    """Write the model with a free batch size."""
    if exporter == "dynamo":
        shapes = torch.export.ShapesCollection()
        for tensor in inputs.values():
            shapes[tensor] = {0: torch.export.Dim.DYNAMIC}
        options = {"dynamo": True, "dynamic_shapes": shapes, "verbose": False}
    else:
        free = {name: {0: "batch"} for name in inputs}
        options = {"dynamo": False, "dynamic_axes": free, "opset_version": 14}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(), tuple(inputs.values()), path, input_names=list(inputs), **options
        )
    return path
