"""What MoltenVK would make of our modules. It translates them with SPIRV-Cross, as these do."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest

import vkcompute as vc
from benchmarks.other_gpus.cases import CASES
from benchmarks.other_gpus.chips import MESA, ROOT
from benchmarks.other_gpus.planning import dispatches_of
from tests.recorded_devices import RECORDED
from tests.support import assert_same, planned_for, random_array, recorded_dispatches
from vkcompute._spirv import catalog
from vkcompute._spirv.grammar import Decoration, Op, Section
from vkcompute._spirv.importer import Importer
from vkcompute._spirv.metal import adapt_to_metal
from vkcompute._spirv.module import Instruction, Module

MOLTENVK = replace(
    RECORDED["m1"],
    features=RECORDED["m1"].features - {"half_subnormals"} | {"metal", "tied_rounding"},
)


@pytest.fixture(scope="module")
def to_metal():
    subprocess.run([ROOT / "ci" / "fetch-mesa"], check=True)
    loader = [MESA / "lib" / "ld-linux-x86-64.so.2", "--library-path", MESA / "lib"]
    command = [*loader, MESA / "spirv-cross", "--msl", "--msl-version", "30000", "-"]

    def translate(code):
        subprocess.run(["spirv-val", "--target-env", "vulkan1.1", "-"], input=code, check=True)
        return subprocess.check_output(command, input=code).decode()

    return translate


def calling_every_function(library):
    """Only what the entry point reaches is translated."""
    source = catalog.load(library)
    target, calls = Importer(source, {}), []
    (main,) = source.overloads["main"].values()
    for function in source.functions.keys() - {main}:
        result_type, *parameters = source.declarations[
            source.functions[function][0].operands[3]
        ].operands[1:]
        if all(source.declarations[type_id].opcode != Op.TYPE_POINTER for type_id in parameters):
            arguments = [target.declare(Op.UNDEF, type_id) for type_id in parameters]
            operands = (result_type, target.new_id(), function, *arguments)
            calls.append(Instruction(Op.FUNCTION_CALL, operands))
    start, label, *ending = source.functions[main]
    target.module.functions[main] = [start, label, *calls, *ending]
    return target


@pytest.mark.host
@pytest.mark.slow
def test_every_kernel_translates_without_optnone(to_metal):
    modules = {
        (dispatch.shader.variant, dispatch.shader.program): dispatch.shader
        for case in CASES.values()
        for dispatch in dispatches_of(case, MOLTENVK)
    }
    for shader in modules.values():
        assert "optnone" not in to_metal(shader.spirv()), shader.name
    kernels = {name for name in catalog.best_variants(MOLTENVK.features) if "library" not in name}
    assert {shader.name for shader in modules.values()} == kernels


@pytest.mark.host
@pytest.mark.slow
def test_every_library_function_translates_without_optnone(to_metal):
    for name, library in catalog.best_variants(MOLTENVK.features).items():
        if name.startswith("library"):
            target = calling_every_function(library)
            adapt_to_metal(target)
            source = to_metal(target.module.to_bytes())
            assert "optnone" not in source, name
            assert source.count("always_inline") >= len(library.functions), name


@pytest.mark.host
@pytest.mark.slow
def test_no_statement_lets_a_precise_product_fuse(to_metal):
    target = calling_every_function(catalog.best_variants(frozenset())["library.exponential"])
    calls = to_metal(target.module.to_bytes()).count("= spvFMul(")
    adapt_to_metal(target)
    outermost, changes = to_metal(target.module.to_bytes()), 1
    while changes:
        outermost, changes = re.subn(r"\([^()]*\)", "_", outermost)
    assert len(re.findall(r"float \w+ = \S+ \* \S+;", outermost)) >= calls > 0


@pytest.fixture
def linking_for_metal(on_direct):
    runtime = vc.default_device()._runtime
    with planned_for():  # which empties the cache of plans, and puts the description back
        runtime.info = replace(runtime.info, features=runtime.info.features | {"metal"})
        yield


def test_adapted_modules_compute_the_same(linking_for_metal, rng):
    x = rng.integers(-99, 99, 100).astype(np.float32)
    with recorded_dispatches() as dispatches:
        assert_same(vc.compile(lambda x: x * x - 3 * x)(vc.asarray(x)), x * x - 3 * x)
    annotations = Module.parse(dispatches[0].shader.spirv()).sections[Section.ANNOTATIONS]
    assert (Decoration.NO_CONTRACTION,) not in {operands[1:] for _, operands in annotations}

    a, b = random_array(rng, (2, 37, 29), np.uint64)
    a[0, :3] = b[0, :3] = [2**64 - 1, 2**32 - 1, 2**16]
    assert_same(vc.asarray(a).T * vc.asarray(b.T.copy()), (a * b).T)
