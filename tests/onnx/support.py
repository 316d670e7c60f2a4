import numpy as np
import onnx
import onnx.parser
import onnxruntime

from vkcompute.onnx import InferenceSession


def parse(graph, opset=18, **weights):
    """A model from ONNX's text syntax, with the keywords as its initializers."""
    model = onnx.parser.parse_model(f'<ir_version: 10, opset_import: ["": {opset}]> model {graph}')
    for name, array in weights.items():
        model.graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(array), name))
    return model


def normal(rng, *shape):
    return rng.standard_normal(shape).astype(np.float32)


def reference(model, feeds):
    """onnxruntime's outputs, with the graph as it is written."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    options.intra_op_num_threads = 1
    source = model.SerializeToString() if isinstance(model, onnx.ModelProto) else model
    return onnxruntime.InferenceSession(source, options).run(None, feeds)


def assert_agrees(model, feeds, tolerance=1e-5, **options):
    """Compare with onnxruntime. Returns the workload that ran."""
    session = InferenceSession(model, **options)
    assert_same(session.run(None, feeds), reference(model, feeds), tolerance)
    return workload_of(session, feeds)


def assert_same(results, references, tolerance=1e-5):
    for result, expected in zip(results, references, strict=True):
        if isinstance(expected, list):
            assert_same(result, expected, tolerance)
        elif expected.dtype.kind == "f":
            np.testing.assert_allclose(result, expected, tolerance, tolerance, strict=True)
        else:
            np.testing.assert_array_equal(result, expected, strict=True)


def workload_of(session, feeds):
    return session._model.bind(None, feeds)[0]


def cosines(a, b):
    a, b = a.astype(np.float64), b.astype(np.float64)
    return (a * b).sum(-1) / np.linalg.norm(a, axis=-1) / np.linalg.norm(b, axis=-1)
