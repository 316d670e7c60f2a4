"""Each mistake is named before the driver sees anything."""

import shutil
import struct

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, recorded_dispatches

from .shaders import AXPY, EVERYTHING, minimal, spirv

ONES = np.ones(8, np.float32)


@pytest.mark.parametrize(
    ("call", "error", "message"),
    [
        (lambda k, x: k(x, groups=1, a=1), TypeError, r"\(x, y, a: float\)> takes 2 tensors"),
        (lambda k, x: k(x, ONES, groups=1, a=1), TypeError, "y must be a tensor"),
        (lambda k, x: k(x, x, a=1), TypeError, "groups"),
        (lambda k, x: k(x, x, groups=1), TypeError, r"push constants \['a'\]"),
        (lambda k, x: k(x, x, groups=1, a=1, b=2), TypeError, "'b'"),
        (lambda k, x: k(x, x, groups=1, a="1"), TypeError, "a is of type float"),
        (lambda k, x: k(x, x, groups=1, a=x), TypeError, "a is of type float"),
        (lambda k, x: k(x, x, groups=1, a=1e300), ValueError, "cannot hold"),
        (lambda k, x: k(x, x, groups=1.5, a=1), TypeError, "groups is"),
        (lambda k, x: k(x, x, groups=(1,) * 4, a=1), TypeError, "groups is"),
        (lambda k, x: k(x, x, groups=-1, a=1), ValueError, "negative"),
        (lambda k, x: k(x, x, groups=2**32, a=1), vc.DeviceError, "maxComputeWorkGroupCount"),
        (lambda k, x: k(vc.asarray([1]), x, groups=1, a=1), TypeError, "float32: got a int64"),
        (lambda k, x: k(x, vc.broadcast_to(x, (2, 8)), groups=1, a=1), ValueError, "read-only"),
    ],
)
def test_wrong_arguments(call, error, message):
    x = vc.asarray(ONES)
    with recorded_dispatches() as dispatches, pytest.raises(error, match=message):
        call(vc.Kernel(spirv(AXPY)), x)
    assert not dispatches
    assert_same(x, ONES)


@pytest.mark.parametrize(
    ("changes", "length", "error", "message"),
    [
        ({"shift": 1.5}, 3, TypeError, "shift is of type int"),
        ({"size": (1, -1)}, 3, ValueError, "cannot hold"),
        ({"color": (1, 2)}, 3, TypeError, "vec3"),
        ({}, 2, ValueError, "table is declared with 12 bytes"),
    ],
)
def test_wrong_vectors_and_sizes(changes, length, error, message):
    values = {"shift": 0, "color": (0, 0, 0), "size": (0, 0)} | changes
    with pytest.raises(error, match=message):
        vc.Kernel(spirv(EVERYTHING))(vc.empty(length, vc.int32), vc.empty(7), groups=1, **values)


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (minimal(body="data[0] = float(sqrt(double(data[0])));"), "shaderFloat64"),
        (
            minimal(
                "#extension GL_KHR_shader_subgroup_arithmetic : require",
                "data[0] = subgroupAdd(data[0]);",
            ),
            "needs subgroups",
        ),
        (minimal(layout="local_size_x = 16, local_size_y = 16"), "WorkGroupInvocations is 128"),
        (minimal("shared vec4 s[1025];", "data[0] = s[0].x;"), "maxComputeSharedMemorySize"),
        (
            minimal(
                "layout(constant_id = 0) const uint N = 64; shared float s[N][N / 2 * 2 + 1];",
                "data[0] = s[0][0];",
            ),
            "needs 16,640",
        ),
    ],
)
def test_what_the_device_lacks(source, message):
    with (
        planned_for(without=["subgroups"], **GUARANTEED),
        pytest.raises(vc.DeviceError, match=message),
    ):
        vc.Kernel(source)(vc.asarray(ONES), groups=1)


@pytest.mark.host
@pytest.mark.parametrize(
    ("source", "message"),
    [
        (minimal("layout(binding = 1) uniform U { float u; };", "data[0] = u;"), "binding 1 is a"),
        (minimal("layout(binding = 2, r32f) uniform image2D picture;"), "binding 2 is a"),
        (minimal("layout(binding = 3) buffer B { float b; } many[2];"), "binding 3 is a"),
        (minimal("layout(push_constant) uniform P { mat2 m; };"), "push constant m is no"),
        (minimal("layout(push_constant) uniform P { int groups; };"), "`groups`"),
        (minimal(body="data[0] = nothing;"), ":5: 'nothing' : undeclared"),
        (AXPY.encode(), "these are GLSL"),
        (b"", "not SPIR-V"),
        (b"\x89PNG" * 9, "not SPIR-V"),
    ],
)
def test_unsupported_sources(source, message):
    with pytest.raises(ValueError, match=message):
        vc.Kernel(source)


@pytest.mark.host
def test_unsupported_modules_and_files(tmp_path):
    code = spirv(EVERYTHING)
    with pytest.raises(ValueError, match=r"1\.5 is newer"):
        vc.Kernel(code[:4] + struct.pack("I", 0x10500) + code[8:])
    with pytest.raises(ValueError, match=r"no specialization constant 'scale'.*SCALE"):
        vc.Kernel(code, constants={"scale": 1})
    with pytest.raises(ValueError, match="local size"):
        vc.Kernel(code, constants={7: 0})
    (tmp_path / "notes.txt").write_text("no shader")
    with pytest.raises(ValueError, match=r"notes\.txt is not SPIR-V"):
        vc.Kernel(tmp_path / "notes.txt")
    with pytest.raises(FileNotFoundError):
        vc.Kernel(str(tmp_path / "missing.spv"))
    with pytest.raises(TypeError, match="SPIR-V bytes"):
        vc.Kernel(3)


@pytest.mark.host
@pytest.mark.parametrize(
    ("length", "value", "is_valid"),
    [
        ("N", 0, False),
        ("N", -3, False),
        ("N / 64", 63, False),
        ("N / 2", -64, False),
        ("N & 64", 63, False),
        ("N < 1 ? 1 : N", -5, True),
        ("N / 2 + 33", -65, True),
    ],
)
def test_constants_must_leave_arrays_a_length(length, value, is_valid):
    declarations = f"layout(constant_id = 0) const int N = 64; shared float s[{length}];"
    code = spirv(minimal(declarations, "data[0] = s[0];"))
    if is_valid:
        assert vc.Kernel(code, constants={"N": value})._module.shared_bytes == 4
    else:
        with pytest.raises(vc.ValidationError, match="at least 1"):
            vc.Kernel(code, constants={"N": value})


def test_rows_of_three_are_no_array_of_vec3():
    kernel = vc.Kernel(minimal(element="vec3", body="data[1] = vec3(1, 2, 3);"))
    with pytest.raises(ValueError, match="Pad the rows to 4"):
        kernel(vc.zeros((4, 3)), groups=1)
    padded = vc.zeros((2, 4))
    kernel(padded, groups=1)
    assert_same(padded[:, :3], np.float32([[0, 0, 0], [1, 2, 3]]))


@pytest.mark.host
def test_spirv_val_sees_what_reflection_cannot():
    code = spirv(AXPY)
    with pytest.raises(ValueError, match="invalid SPIR-V"):
        vc.Kernel(code[:12] + struct.pack("I", 3) + code[16:])  # too low a bound on ids


@pytest.mark.host
def test_without_tools_spirv_works_and_glsl_says_what_to_install(monkeypatch):
    code = spirv(AXPY)
    monkeypatch.setattr(shutil, "which", lambda name: None)
    assert vc.Kernel(code).bindings == ("x", "y")
    with pytest.raises(RuntimeError, match="needs glslang"):
        vc.Kernel(AXPY)
    for length in range(0, len(code), 4):
        with pytest.raises(ValueError, match="SPIR-V"):
            vc.Kernel(code[:length])
