import pytest

import vkcompute as vc
from tests.fusion.interpreter import interpreted
from tests.fusion.programs import random_program
from tests.support import GUARANTEED, planned_for
from vkcompute._planning import footprint, placement


def compiled(instance):
    return instance.program.compiled()


def sketched(instance):
    """Only the whole buffers are inputs: the other arguments are views of them."""
    sketch = vc.Sketch()
    inputs = [sketch.input(vc.TensorInfo(b.shape, b.dtype)) for b in instance.buffers]
    with sketch:
        for result in instance.run(vc, *instance.views(inputs)):
            sketch.output(result)
    workload = sketch.compile()
    return lambda offset, scalar, *views: workload(*views[: len(inputs)])


def check_plans(seeds, length):
    for seed in seeds:
        instance = random_program(seed, (4, 3, 2, 4, 1)[seed % 5], length, whole_library=False)
        instance.check((compiled, sketched)[seed % 2](instance))


@pytest.mark.host
class TestPlans:
    @pytest.mark.parametrize(("length", "count"), [(6, 100), (20, 80), (80, 15)])
    @pytest.mark.parametrize("limits", [{}, GUARANTEED], ids=["device", "guaranteed"])
    def test_fused(self, limits, length, count):
        with interpreted(**limits):
            check_plans(range(count), length)

    def test_unfused(self, monkeypatch):
        monkeypatch.setenv("VKCOMPUTE_FUSION", "0")
        with interpreted():
            check_plans(range(40), 20)

    def test_split_by_every_threshold(self, monkeypatch):
        monkeypatch.setattr(footprint, "_MOST_OPERATIONS", 5)
        monkeypatch.setattr(placement, "_MOST_BROADCAST_OPERATIONS", 1)
        monkeypatch.setattr(placement, "_LARGE_BROADCAST", 8)
        with interpreted(bindings=6, push_constant_bytes=40):
            check_plans(range(80), 30)

    @pytest.mark.slow
    @pytest.mark.parametrize("limits", [{}, GUARANTEED], ids=["device", "guaranteed"])
    def test_many_more(self, limits):
        with interpreted(**limits):
            check_plans(range(1000, 1400), 30)


@pytest.mark.tiers
@pytest.mark.parametrize("side", [5, 36], ids=["scalar", "vector"])
@pytest.mark.parametrize("seed", range(8))
def test_fused_on_the_device(seed, side):
    instance = random_program(seed + side * 100, side, length=16)
    instance.check(compiled(instance))


@pytest.mark.parametrize("seed", range(6))
def test_fused_within_the_guaranteed_limits(seed):
    instance = random_program(seed, side=(7, 32, 33)[seed % 3], length=16)
    with planned_for(**GUARANTEED):
        instance.check(sketched(instance))


@pytest.mark.parametrize("seed", range(4))
def test_fused_unfused_and_eager_agree(seed, monkeypatch):
    instance = random_program(seed + 50, side=(6, 34)[seed % 2], length=10)
    function = compiled(instance)
    instance.check(function)
    instance.check(instance.program.eager())
    monkeypatch.setenv("VKCOMPUTE_FUSION", "0")
    instance.check(function)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1000, 1030))
def test_many_more_on_the_device(seed):
    instance = random_program(seed, side=(3, 32, 35, 40)[seed % 4], length=24)
    instance.check(compiled(instance))
