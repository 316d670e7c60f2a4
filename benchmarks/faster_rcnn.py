"""Export torchvision's Faster R-CNN, with random weights: `python benchmarks/faster_rcnn.py FILE`.

It needs only torchvision and onnx, so it can run in an environment of its own.
"""

import sys
import warnings

import torch
from torchvision.models.detection import fasterrcnn_resnet50_fpn


def export(path: str) -> None:
    torch.manual_seed(0)
    model = fasterrcnn_resnet50_fpn(weights_backbone=None, min_size=320, max_size=512)
    image = torch.rand(3, 240, 320)
    with torch.no_grad():
        # Untrained, its signal would explode, and all its scores would tie below the threshold.
        for module in model.modules():
            if isinstance(module, torch.nn.BatchNorm2d):
                module.momentum = 1.0
        model.backbone.train()(model.transform.normalize(image)[None])
        model.rpn.head.cls_logits.weight *= 10
        model.roi_heads.box_predictor.cls_score.weight *= 2
    outputs = ["boxes", "labels", "scores"]
    free = {"image": {1: "height", 2: "width"}} | {name: {0: "detections"} for name in outputs}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(
            model.eval(),
            ([image],),
            path,
            input_names=["image"],
            output_names=outputs,
            dynamic_axes=free,
            opset_version=17,
            dynamo=False,
        )


if __name__ == "__main__":
    export(sys.argv[1])
