import pickle
import shutil
import subprocess
from unittest import mock

import numpy as np
import pytest

import vkcompute as vc
from tests.support import GUARANTEED, assert_same, planned_for, recorded_dispatches
from vkcompute._planning import plan

from .shaders import AXPY, EVERYTHING, REVERSE, SWAP, minimal, spirv

pytestmark = pytest.mark.tiers
VALUES = np.arange(100, dtype=np.float32)


@pytest.fixture(scope="module")
def axpy():
    return vc.Kernel(spirv(AXPY))


@pytest.fixture(scope="module")
def swap():
    return vc.Kernel(spirv(SWAP))


def test_a_kernel_runs_in_place_and_in_order(axpy):
    x, y = vc.asarray(VALUES), vc.asarray(VALUES)
    before = y + y
    with recorded_dispatches() as dispatches:
        assert axpy(x, y, groups=2, a=3) is None
    axpy(before, y, groups=2, a=np.float32(0.5))
    after = y + y
    assert [[b.writes for b in d.bindings] for d in dispatches] == [[False, True]]
    assert_same(before, 2 * VALUES)
    assert_same(after, 10 * VALUES)


@pytest.mark.parametrize("step", [1, 2], ids=["whole", "through copies"])
def test_new_push_constants_are_not_planned_again(axpy, step):
    x, y = vc.asarray(VALUES), vc.asarray(VALUES)
    with planned_for(), mock.patch.object(plan, "schedule", wraps=plan.schedule) as schedule:
        for a in (1, 2, -4, 8, 2):
            axpy(x[::step], y[::step], groups=2, a=a)
    assert schedule.call_count == 2  # for the first values, and for any
    assert_same(y, np.where(VALUES % step, VALUES, 10 * VALUES))


def test_a_kernel_may_shuffle_between_neighbours(device):
    source = minimal(
        "#extension GL_KHR_shader_subgroup_shuffle_relative : require",
        "uint i = gl_LocalInvocationIndex; float v = subgroupShuffleUp(data[i], 1); "
        "if (i > 0) data[i] = v;",
        layout="local_size_x = 4",
    )
    kernel, x = vc.Kernel(spirv(source)), vc.asarray(VALUES[:4])
    if "subgroups" in device._runtime.info.features:
        kernel(x, groups=1)
        assert_same(x, VALUES[[0, 0, 1, 2]])
    else:
        with pytest.raises(vc.DeviceError, match="needs subgroups"):
            kernel(x, groups=1)


def test_every_kind_of_source(tmp_path):
    (tmp_path / "déjà vu.spv").write_bytes(spirv(AXPY))
    (tmp_path / "-axpy.glsl").write_text(AXPY)
    paths = [tmp_path / "déjà vu.spv", str(tmp_path / "déjà vu.spv"), tmp_path / "-axpy.glsl"]
    kernels = [vc.Kernel(source) for source in [AXPY, bytearray(spirv(AXPY)), *paths]]
    x, y = vc.asarray(VALUES), vc.asarray(VALUES)
    with vc.profile() as profile:
        for kernel in [*kernels, pickle.loads(pickle.dumps(kernels[0]))]:
            kernel(x, y, groups=2, a=1)
    assert profile.records[2].kernel == "déjà vu"
    assert_same(y, 7 * VALUES)


def test_a_kernel_pickles_after_it_has_run(axpy):
    x, y = vc.asarray(VALUES), vc.asarray(VALUES)
    axpy(x, y, groups=2, a=1)
    pickle.loads(pickle.dumps(axpy))(x, y, groups=2, a=2)
    assert_same(y, 4 * VALUES)


def test_glsl_with_a_byte_order_mark_and_an_include(tmp_path):
    folder = tmp_path / "déjà vu"
    folder.mkdir()
    (folder / "seven.glsl").write_text("const float SEVEN = 7;\n")
    include = '#extension GL_GOOGLE_include_directive : require\n#include "seven.glsl"'
    (folder / "k.comp").write_text(minimal(include, "data[0] += SEVEN;"), encoding="utf-8-sig")
    x = vc.ones(1)
    for source in (folder / "k.comp", "\ufeff" + minimal()):
        vc.Kernel(source)(x, groups=1)
    assert_same(x, np.float32([16]))


@pytest.mark.parametrize("options", [["-e", "start", "--source-entrypoint", "main"], ["-g0"]])
def test_spirv_1_0_with_another_entry_point_or_without_names(tmp_path, options):
    (tmp_path / "a.comp").write_text(AXPY)
    glslang = shutil.which("glslang") or "glslangValidator"
    subprocess.run([glslang, "-V", *options, "-o", "a.spv", "a.comp"], cwd=tmp_path, check=True)
    kernel, y = vc.Kernel(tmp_path / "a.spv"), vc.asarray(VALUES)
    (name,) = kernel.push_constants
    assert name == ("member0" if "-g0" in options else "a")
    kernel(vc.asarray(VALUES), y, groups=2, **{name: 2})
    assert_same(y, 3 * VALUES)


@pytest.mark.parametrize(
    ("constants", "header", "width"), [({}, 1.5, 1), ({"SCALE": 4, 900: True, 7: 16}, -4, 16)]
)
def test_the_whole_interface_is_read_from_the_module(constants, header, width):
    kernel = vc.Kernel(spirv(EVERYTHING), constants=constants)
    assert kernel.bindings == ("table", "results")
    assert kernel.push_constants == {"shift": "int", "color": "vec3", "size": "uvec2"}
    assert (kernel.local_size, kernel.features) == ((width, 2, 1), frozenset())
    table, results = vc.asarray([0, 0, 50], dtype=vc.int32), vc.empty(7)
    kernel(table, results, groups=(3, 2), shift=-8, color=np.array([1, 2, 3.0]), size=(4, 5))
    assert_same(results, np.float32([header, 42, 321, 45, width, 6, 123]))


VIEWS = {
    "offset": lambda x: x[37:],
    "prefix": lambda x: x[:10],
    "strided": lambda x: x[::3],
    "reversed": lambda x: x[::-1],
    "empty": lambda x: x[5:5],
}


@pytest.mark.parametrize("view", VIEWS.values(), ids=VIEWS)
def test_views_are_read_and_written_and_nothing_else(axpy, view):
    x, y, expected = vc.asarray(VALUES), vc.asarray(-VALUES), -VALUES
    axpy(view(x), view(y), groups=2, a=3)
    view(expected)[...] += 3 * view(VALUES)
    assert_same(y, expected)
    assert_same(x, VALUES)


def test_transposed_and_broadcast_views_are_seen_in_row_major_order(axpy):
    y = vc.asarray(VALUES.reshape(10, 10))
    x = vc.broadcast_to(vc.asarray(VALUES[:10]), (10, 10))
    axpy(x, vc.permute_dims(y, (1, 0)), groups=2, a=1)
    assert_same(y, VALUES.reshape(10, 10) + VALUES[:10, None])


def test_overlapping_arguments(swap):
    x = vc.asarray(VALUES)
    vc.Kernel(spirv(REVERSE))(x, x, groups=100)
    assert_same(x, VALUES[::-1])
    swap(x[:50], x[50:], groups=50)
    assert_same(x, np.roll(VALUES[::-1], 50))
    swap(x[1:], x[1:], groups=99)
    assert_same(x, np.roll(VALUES[::-1], 50))


@pytest.mark.parametrize("wrap", [lambda function: function, vc.compile])
@pytest.mark.parametrize(
    ("first", "second"),
    [
        (np.s_[:], np.s_[2:]),
        (np.s_[1:], np.s_[2:]),
        (np.s_[::-1], np.s_[:]),
        (np.s_[::2], np.s_[1:]),
    ],
)
def test_overlapping_views_keep_each_others_writes(first, second, wrap):
    kernel = vc.Kernel(
        minimal("layout(binding = 1) buffer B { float b[]; };", "data[2] = -1; b[1] = -2;")
    )
    expected = np.float32([0, np.nan, 2, 3, np.nan, 5, 6, 7])
    x = vc.asarray(expected)
    wrap(lambda x: kernel(x[first], x[second], groups=1))(x)
    expected[first][2], expected[second][1] = -1, -2
    assert_same(x, expected)


def test_subgroup_operations_on_float16_are_a_feature(device):
    extensions = (
        "GL_KHR_shader_subgroup_arithmetic",
        "GL_KHR_shader_subgroup_vote",
        "GL_EXT_shader_explicit_arithmetic_types_float16",
        "GL_EXT_shader_subgroup_extended_types_float16",
    )
    header = "\n".join(f"#extension {name} : require" for name in extensions)
    values = ["subgroupAdd(half_)", "subgroupAllEqual(half_)", "float16_t(subgroupAdd(data[0]))"]
    total, vote, wide = (
        vc.Kernel(minimal(header, f"float16_t half_ = float16_t(data[0]); data[1] = float({v});"))
        for v in values
    )
    assert total.features == vote.features == wide.features | {"subgroup_half"} != wide.features
    x = vc.asarray([1.5, 0.0])
    with planned_for(without=["subgroup_half"]), pytest.raises(vc.DeviceError, match="_half"):
        total(x, groups=1)
    if total.features <= device._runtime.info.features:
        total(x, groups=1)
        assert_same(x, np.float32([1.5, 1.5]))


def test_threads_and_loops_count_towards_the_size_of_a_submission():
    plain, looping = "data[0] = 1;", "for (int i = 0; i < data[1]; i++) data[0] += 1;"
    with recorded_dispatches() as dispatches:
        for body, groups in [(plain, 1), (plain, 1000), (looping, 1000)]:
            vc.Kernel(minimal(body=f"if (gl_WorkGroupID.x == 0) {body}"))(
                vc.zeros(2), groups=groups
            )
    one, many, long = (d.work for d in dispatches if d.shader.name == "kernel")
    assert 50 * one < many < long / 50


def test_narrow_values_are_packed_and_wide_ones_are_pairs():
    invert = vc.Kernel(minimal(element="uint", body="data[data.length() - 1] ^= ~0u;"))
    x = vc.asarray(np.arange(8, dtype=np.uint8))
    invert(x[:5], groups=1)
    assert_same(x, np.uint8([0, 1, 2, 3, 251, 5, 6, 7]))
    wide = vc.asarray([5])
    vc.Kernel(minimal(element="ivec2", body="data[0].y = 1;"))(wide, groups=1)
    assert_same(wide, np.array([5 + 2**32]))
    number = vc.asarray([5 + 0j])
    vc.Kernel(minimal(element="vec2", body="data[0].y = 1;"))(number, groups=1)
    assert_same(number, np.complex64([5 + 1j]))


def test_a_kernel_may_use_the_features_that_are_enabled(device):
    kernel = vc.Kernel(
        minimal(
            "#extension GL_EXT_shader_16bit_storage : require",
            "data[1] = float16_t(float(data[0]) + data.length());",
            "float16_t",
        )
    )
    x = vc.asarray(np.float16([1.5, 0, 7]))
    assert kernel.features == {"narrow_storage"}
    if "narrow_storage" in device._runtime.info.features:
        kernel(x, groups=1)
        assert_same(x, np.float16([1.5, 4.5, 7]))
    else:
        with pytest.raises(vc.DeviceError, match="narrow_storage"):
            kernel(x, groups=1)


def test_no_groups_do_nothing(axpy):
    y = vc.asarray(VALUES)
    with recorded_dispatches() as dispatches:
        axpy(y, y, groups=(2, 0), a=1)
    assert not dispatches


def test_inside_compile(axpy, swap):
    state = vc.asarray(VALUES)

    @vc.compile
    def step(x):
        old, doubled, total = state + 1, x + x, vc.zeros(100)
        axpy(doubled, total, groups=2, a=2)
        swap(total, state, groups=100)
        return old * 2, total + doubled

    expected = VALUES
    for turn in range(3):
        first, second = step(vc.asarray(VALUES + turn))
        assert_same(first, (expected + 1) * 2)
        assert_same(second, expected + 2 * (VALUES + turn))
        expected = 4 * (VALUES + turn)
        assert_same(state, expected)


def test_inside_a_sketch(axpy):
    sketch = vc.Sketch()
    x = sketch.input(vc.TensorInfo((100,), vc.float32))
    y = x * 2
    axpy(x, y, groups=2, a=5)
    sketch.output(y)
    with pytest.raises(TypeError, match="with sketch"):
        axpy(x, vc.asarray(VALUES), groups=2, a=5)
    workload = sketch.compile()
    assert workload.dispatch_count == 2 and "kernel" in str(workload)
    assert_same(workload(vc.asarray(VALUES))[0], 7 * VALUES)


@pytest.mark.parametrize("seed", range(8))
def test_random_programs_keep_their_order(axpy, swap, seed):
    def program(arrays, add_to, exchange):
        rng, arrays = np.random.default_rng(seed), list(arrays)
        for action in rng.integers(4, size=10):
            a, b = (arrays[i] for i in rng.choice(len(arrays), 2, replace=False))
            if action == 0:
                arrays.append(a + b)
            elif action == 1:
                a[...] = b
            else:
                (add_to if action == 2 else exchange)(a, b)
        return arrays[1::2]

    def exchange(a, b):
        a[...], b[...] = b.copy(), a.copy()

    def on_device(arrays):
        return program(
            arrays, lambda a, b: axpy(a, b, groups=1, a=1), lambda a, b: swap(a, b, groups=size)
        )

    size = 1 if seed % 2 else 4
    arrays = [VALUES[i : i + size].copy() for i in (1, 20, 60)]
    tensors = [vc.asarray(array) for array in arrays]
    with planned_for(**GUARANTEED):
        results = vc.compile(on_device)(tensors)
    expected = program(arrays, lambda a, b: np.add(a, b, out=b), exchange)
    for tensor, array in zip([*results, *tensors], [*expected, *arrays], strict=True):
        assert_same(tensor, array)
