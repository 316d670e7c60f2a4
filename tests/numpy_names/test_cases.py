import ast
import warnings

import numpy as np
import pytest

import vkcompute as vc

from .cases import EAGER_ONLY, FUSED, INPUTS, REFUSED

ALL = FUSED + EAGER_ONLY
QUICK = ALL[::4]  # compiling the pipelines of all takes most of a minute


def run(line, namespace, inputs):
    *statements, last = ast.parse(line).body
    variables = {"np": namespace, **inputs}
    if not isinstance(last, ast.Expr):
        statements, last = [*statements, last], ast.parse("None").body[0]
    exec(compile(ast.Module(statements, []), "<case>", "exec"), variables)
    return eval(compile(ast.Expression(last.value), "<case>", "eval"), variables)


def inputs_of(line, convert):
    used = {node.id for node in ast.walk(ast.parse(line)) if isinstance(node, ast.Name)}
    return {name: convert(array) for name, array in INPUTS.items() if name in used}


def in_numpy(line):
    inputs = inputs_of(line, np.copy)
    with warnings.catch_warnings(action="ignore"):
        return run(line, np, inputs), list(inputs.values())


def assert_agrees(ours, theirs):
    if isinstance(theirs, tuple | list):
        assert isinstance(ours, tuple | list)
        for pair in zip(ours, theirs, strict=True):
            assert_agrees(*pair)
    elif not isinstance(theirs, np.ndarray | np.generic):
        assert ours == theirs
    else:
        assert isinstance(ours, vc.Tensor | int | float)
        dtype = {"d": np.float32, "D": np.complex64}.get(theirs.dtype.char, theirs.dtype)
        ours, theirs = np.asarray(ours, getattr(ours, "dtype", dtype)), np.asarray(theirs, dtype)
        if theirs.dtype.kind in "biu":
            np.testing.assert_array_equal(ours, theirs, strict=True)
        else:
            tolerance = 1e-3 if dtype == np.float16 else 3e-6
            scale = min(abs(theirs[np.isfinite(theirs)]).max(initial=0), 1)
            np.testing.assert_allclose(ours, theirs, tolerance, tolerance * scale / 10, strict=True)


@pytest.mark.parametrize(
    "line", [pytest.param(x, marks=() if x in QUICK else pytest.mark.slow) for x in ALL]
)
def test_eager(line):
    inputs = inputs_of(line, vc.asarray)
    with vc.transfer_guard():
        result = run(line, vc, inputs)
    assert_agrees((result, list(inputs.values())), in_numpy(line))


@pytest.mark.slow
@pytest.mark.parametrize("line", FUSED[::4])
def test_compiled(line):
    inputs = inputs_of(line, vc.asarray)
    result = vc.compile(lambda given: run(line, vc, given))(inputs)
    assert_agrees((result, list(inputs.values())), in_numpy(line))


def shapes(result):
    if isinstance(result, tuple | list):
        return list(map(shapes, result))
    return getattr(result, "shape", ())


@pytest.mark.host
@pytest.mark.parametrize("line", FUSED)
def test_it_is_recorded_without_reading_a_value(line):
    with vc.Sketch() as sketch:
        inputs = inputs_of(line, lambda x: sketch.input(vc.TensorInfo(x.shape, x.dtype)))
        assert shapes(run(line, vc, inputs)) == shapes(in_numpy(line)[0])


@pytest.mark.parametrize("line", REFUSED)
def test_refused(line, device):
    with pytest.raises((ArithmeticError, LookupError, TypeError, ValueError)) as theirs:
        in_numpy(line)
    builtin = next(kind for kind in theirs.type.__mro__ if kind.__module__ == "builtins")
    with pytest.raises(builtin):
        run(line, vc, inputs_of(line, vc.asarray))
        device.synchronize()
