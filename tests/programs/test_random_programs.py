"""Random programs against NumPy. A failure prints its program and its setting."""

import random

import pytest

import vkcompute as vc
from tests.programs.generator import random_program
from tests.programs.steps import eager_steps
from tests.support import GUARANTEED, planned_for

LENGTH = 10
COMPILED_SEEDS = range(12)
EAGER_SEEDS = range(100, 106)


def seeds(quick, slow):
    """The first few also run on every tier."""
    marked = [pytest.param(seed, marks=pytest.mark.tiers) for seed in quick[:5]]
    marked += [*quick[5:], *(pytest.param(seed, marks=pytest.mark.slow) for seed in slow)]
    return pytest.mark.parametrize("seed", marked)


def check_compiled(seed):
    program = random_program(seed, LENGTH)
    function = program.compiled()
    for instance in program.instances(3):
        instance.check(function)


def check_eager(seed):
    program = random_program(seed, LENGTH, eager_steps)
    for instance in program.instances(3):
        instance.check(program.eager())


@seeds(COMPILED_SEEDS, slow=range(1000, 1080))
def test_compiled(seed):
    check_compiled(seed)


@seeds(EAGER_SEEDS, slow=range(2000, 2060))
def test_eager(seed):
    check_eager(seed)


@pytest.mark.no_garbage
def test_with_only_the_runtimes_own_barriers():
    for seed in range(2):
        check_compiled(COMPILED_SEEDS[seed])
        check_eager(EAGER_SEEDS[seed])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3000, 3020))
def test_within_the_guaranteed_limits(seed):
    with planned_for(**GUARANTEED):
        check_compiled(seed)


@seeds(COMPILED_SEEDS[:2], slow=range(1000, 1020))
@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_calls_at_other_sizes_change_no_bit(seed, mode):
    program = random_program(seed, LENGTH)
    make_function, instances = getattr(program, mode), program.instances(3, fractions=True)
    function = make_function()
    reused = [instance.outcome(function) for instance in instances]
    for instance, outcome in zip(instances, reused, strict=True):
        vc.default_device()._plans.clear()
        with instance.described():
            for fresh, array in zip(instance.outcome(make_function()), outcome, strict=True):
                assert fresh.tobytes() == array.tobytes()


@pytest.mark.host
def test_every_kind_of_step_can_be_drawn():
    """A step that raised by mistake on NumPy arrays would just be left out."""

    def kinds(steps):
        return {step.name.partition(":")[0] for step in steps}

    programs = [random_program(seed, 30, eager_steps) for seed in range(60)]
    drawn = kinds(step for program in programs for step, _ in program.steps)
    assert drawn == kinds(eager_steps(random.Random(0)))
