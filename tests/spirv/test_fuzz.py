"""Damaged modules give a `ValueError` or a module: no other error, and no hang."""

from collections import Counter

import numpy as np
import pytest

import vkcompute as vc
from tests.support import recorded_dispatches
from tests.user_kernels.shaders import EVERYTHING, spirv
from vkcompute._spirv import catalog
from vkcompute._spirv.foreign import ForeignModule
from vkcompute._spirv.link import link
from vkcompute._spirv.module import Module
from vkcompute._spirv.reflect import reflect

pytestmark = pytest.mark.host
EFFORTS = [1, pytest.param(10, marks=pytest.mark.slow)]


def mutations(code, count):
    rng = np.random.default_rng(count)
    for _ in range(count):
        words = np.frombuffer(code, np.uint32).tolist()
        for _ in range(rng.integers(1, 4)):
            at, other = rng.integers(len(words), size=2).tolist()
            match rng.integers(7):
                case 0:
                    words[at] ^= 1 << int(rng.integers(32))
                case 1:
                    words[at] = int(rng.choice([0, 1, 0xFFFF, 0x10000, 0xFFFFFFFF]))
                case 2:
                    words[at] = words[other]
                case 3:
                    del words[at : at + int(rng.integers(1, 6))]
                case 4:
                    words[at:at] = words[other : other + int(rng.integers(1, 12))]
                case _:  # most likely another id, or another opcode: the lengths stay right
                    words[at] = words[at] & 0xFFFF0000 | int(rng.integers(90))
        yield np.array(words, np.uint32).tobytes()


def assert_survives(use, code, count):
    outcomes = Counter()
    for damaged in mutations(code, count):
        try:
            use(damaged)
            outcomes["accepted"] += 1
        except ValueError as error:
            # Python's own messages, such as "not enough values to unpack", help nobody.
            assert any(word in str(error) for word in EXPLANATIONS), error
            outcomes["refused"] += 1
    assert min(outcomes["accepted"], outcomes["refused"]) > count // 20


EXPLANATIONS = ("SPIR-V", "push constant", "local size", "binding", "specialization constant")


@pytest.mark.parametrize("effort", EFFORTS)
def test_reading(effort):
    assert_survives(lambda code: reflect(Module.parse(code)), spirv(EVERYTHING), 500 * effort)


@pytest.mark.parametrize("effort", EFFORTS)
def test_users_modules(effort):
    def use(code):
        module = ForeignModule(code, {"SCALE": 2.0})
        Module.parse(module.spirv([64] * len(module.buffers)))

    assert_survives(use, spirv(EVERYTHING), 500 * effort)


@pytest.mark.parametrize("effort", EFFORTS)
@pytest.mark.parametrize("part", ["kernel", "library"])
def test_linking(monkeypatch, part, effort):
    x = vc.asarray([1.0])
    with recorded_dispatches() as dispatches:
        x + x
    shader = dispatches[0].shader
    variants = catalog.best_variants(shader.features).values()
    called = {s.detail[0] for _, steps in shader.program.hooks for s in steps if s.kind == "call"}
    library = next(variant for variant in variants if called.intersection(variant.functions))
    victim = shader.variant if part == "kernel" else library
    load = catalog.load

    def use(code):
        damaged = Module.parse(code)
        monkeypatch.setattr(catalog, "load", lambda v: damaged if v is victim else load(v))
        Module.parse(link.__wrapped__(shader.variant, shader.program, shader.features))

    monkeypatch.setattr(catalog, "library_function", catalog.library_function.__wrapped__)
    assert_survives(use, (catalog.COMPILED / victim.file).read_bytes(), 150 * effort)


def test_parsing_and_writing_change_nothing():
    for variant in catalog.variants():
        code = (catalog.COMPILED / variant.file).read_bytes()
        assert Module.parse(code).to_bytes()[12:] == code[12:]  # after the generator's number
