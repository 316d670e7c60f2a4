"""The onnx package's node tests, and the list of those that pass.

`python -m tests.onnx.node_suite` runs them all and rewrites the list. With `--onnxruntime` it only
counts how many onnxruntime passes.
"""

import functools
import sys
import warnings
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.loader import load_model_tests
from onnx.backend.test.runner import Runner

from vkcompute.onnx import backend

LIST = Path(__file__).with_name("passing_node_tests.txt")
# They expect one draw of NumPy's generator, which no specification promises. They count as failed.
ONE_DRAW = {"test_bernoulli_seed", "test_bernoulli_seed_expanded"}


@functools.cache
def cases():
    with warnings.catch_warnings(action="ignore"):
        return {case.name: case for case in load_model_tests(kind="node")}


def listed():
    """The name of each passing test, and the operator that it is about."""
    return dict(line.split() for line in LIST.read_text().splitlines())


def _arrays(values):
    return [onnx.numpy_helper.to_array(x) if isinstance(x, onnx.TensorProto) else x for x in values]


def _flat(values):
    """A sequence as its length and its items. The runner cannot compare one of scalars."""
    lists = ([np.array(len(x)), *x] if isinstance(x, list) else [x] for x in values)
    return [array for arrays in lists for array in arrays]


def check(name, prepare=backend.prepare):
    """Run one test as the suite's runner does, at its tolerances."""
    case = cases()[name]
    prepared = prepare(case.model)
    for inputs, outputs in case.data_sets:
        results = prepared.run(_arrays(inputs))
        expected, results = _flat(_arrays(outputs)), _flat(results)
        Runner.assert_similar_outputs(expected, results, case.rtol, case.atol)


def _passes(name, tolerated, **options):
    try:
        check(name, **options)
    except tolerated:
        return False
    return True


def _subject(name):
    """Expanded tests spell a function out, so they count as one subject."""
    return "expanded" if "_expanded" in name else cases()[name].model.graph.node[-1].op_type


class _OnnxRuntime:
    def __init__(self, model):
        import onnxruntime

        onnxruntime.set_default_logger_severity(4)
        self.session = onnxruntime.InferenceSession(model.SerializeToString())

    def run(self, inputs):
        names = [value.name for value in self.session.get_inputs()]
        arrays = (np.asarray(x) if isinstance(x, np.generic) else x for x in inputs)
        return self.session.run(None, dict(zip(names, arrays, strict=True)))


if __name__ == "__main__":
    if sys.argv[1:] == ["--onnxruntime"]:
        passing = [name for name in cases() if _passes(name, Exception, prepare=_OnnxRuntime)]
    else:
        names = sorted(cases().keys() - ONE_DRAW)
        passing = [name for name in names if _passes(name, NotImplementedError)]
        LIST.write_text("".join(f"{name} {_subject(name)}\n" for name in passing))
    print(f"{len(passing)} of {len(cases())} pass")
