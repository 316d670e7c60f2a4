"""Well-known models in PyTorch, with random weights, and their export to ONNX."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch
import transformers as hf
from torch import nn

Feeds = dict[str, Any]


class FirstOutput(nn.Module):
    """A classifier's logits, or an encoder's last states."""

    def __init__(self, model: nn.Module) -> None:
        super().__init__()
        self.model = model

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return self.model(x)[0]


class SentenceEncoder(nn.Module):
    """MiniLM-L6, with mean pooling."""

    def __init__(self) -> None:
        super().__init__()
        sizes = {"hidden_size": 384, "intermediate_size": 1536, "num_hidden_layers": 6}
        self.bert = hf.BertModel(hf.BertConfig(**sizes), add_pooling_layer=False)

    def forward(self, tokens: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        # A ready mask keeps the library from reading it on the host, which CUDA graphs forbid.
        states = self.bert(tokens, attention_mask=mask[:, None, None, :].bool()).last_hidden_state
        return states.mean(1)


class DenseBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        widths = [(64 + 32 * i, 32 if i < 4 else 64) for i in range(5)]
        self.layers = nn.ModuleList(nn.Conv2d(*width, 3, padding=1) for width in widths)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        features = [x]
        for layer in self.layers[:-1]:
            features.append(nn.functional.leaky_relu(layer(torch.cat(features, 1)), 0.2))
        return x + 0.2 * self.layers[-1](torch.cat(features, 1))


def upscaler(blocks: int = 18) -> nn.Module:
    """Shaped like Real-ESRGAN: four times as large."""

    def layer() -> list[nn.Module]:
        return [nn.Conv2d(64, 64, 3, padding=1), nn.LeakyReLU(0.2)]

    return nn.Sequential(
        nn.Conv2d(3, 64, 3, padding=1),
        *(DenseBlock() for _ in range(blocks)),
        *(part for _ in range(2) for part in (nn.Upsample(scale_factor=2), *layer())),
        *layer(),
        nn.Conv2d(64, 3, 3, padding=1),
    )


def _classifier(config: hf.PretrainedConfig) -> nn.Module:
    config.num_labels = 1000
    return FirstOutput(hf.AutoModelForImageClassification.from_config(config))


def _calibrated(model: nn.Module, last_norm: str) -> nn.Module:
    """As after training: batch norms keep values near 1, and a block adds little to its input."""
    for name, module in model.named_modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.constant_(module.weight, 0.2 if name.endswith(last_norm) else 1)
            nn.init.normal_(module.bias, std=0.1)
    with torch.no_grad():
        model.train()(torch.randn(2, 3, 224, 224))
    return model


def resnet50() -> nn.Module:
    return _calibrated(_classifier(hf.ResNetConfig()), "layer.2.normalization")


def efficientnet_b0() -> nn.Module:
    sizes = {"width_coefficient": 1.0, "depth_coefficient": 1.0, "hidden_dim": 1280}
    config = hf.EfficientNetConfig(image_size=224, drop_connect_rate=0.0, **sizes)
    return _calibrated(_classifier(config), "project_bn")


def convnext_t() -> nn.Module:
    """Its blocks would start with a scale of 1e-6, and then hardly show in the result."""
    return _classifier(hf.ConvNextConfig(layer_scale_init_value=0.5))


def swin_t() -> nn.Module:
    return _classifier(hf.SwinConfig())


def vit_b16() -> nn.Module:
    return _classifier(hf.ViTConfig())


def whisper_base_encoder() -> nn.Module:
    sizes = {"d_model": 512, "encoder_attention_heads": 8, "encoder_ffn_dim": 2048}
    config = hf.WhisperConfig(encoder_layers=6, **sizes)
    return FirstOutput(hf.models.whisper.modeling_whisper.WhisperEncoder(config))


def lstm() -> nn.Module:
    return FirstOutput(nn.LSTM(256, 256, num_layers=2, bidirectional=True, batch_first=True))


def built(make: Callable[[], nn.Module]) -> nn.Module:
    """With the same weights each time."""
    torch.manual_seed(0)
    return make().eval()


def exported(model: nn.Module, feeds: Feeds, free: Callable[[Any], list[int]], path: Path) -> Path:
    """`free` gives the axes of a feed whose sizes may change."""
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            tuple(map(torch.from_numpy, feeds.values())),
            path,
            input_names=list(feeds),
            dynamic_axes={name: free(x) for name, x in feeds.items()},
            opset_version=17,
            dynamo=False,
        )
    return path
