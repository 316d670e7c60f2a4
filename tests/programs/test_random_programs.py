"""Random programs against NumPy. A failure prints its program and its setting."""

import os
import random
from unittest import mock

import pytest

import vkcompute as vc
from tests.programs.generator import random_program
from tests.programs.steps import eager_steps
from tests.support import GUARANTEED, planned_for
from vkcompute._planning import plan

LENGTH = 10
COMPILED_SEEDS = range(12)
EAGER_SEEDS = range(100, 106)
SLOW_SEEDS = int(os.environ.get("VKCOMPUTE_TEST_SEEDS", 16))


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


@seeds(COMPILED_SEEDS, slow=range(1000, 1000 + SLOW_SEEDS))
def test_compiled(seed):
    check_compiled(seed)


@seeds(EAGER_SEEDS, slow=range(2000, 2000 + SLOW_SEEDS))
def test_eager(seed):
    check_eager(seed)


@pytest.mark.no_garbage
def test_with_only_the_runtimes_own_barriers():
    for seed in range(2):
        check_compiled(COMPILED_SEEDS[seed])
        check_eager(EAGER_SEEDS[seed])


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3000, 3000 + SLOW_SEEDS))
def test_within_the_guaranteed_limits(seed):
    with planned_for(**GUARANTEED):
        check_compiled(seed)


def neighbours(seed, fractions=False):
    """A program, and instances of nearly one size, which can share plans."""
    program = random_program(seed, length=7)
    return program, program.instances(8, fractions, near=program.instances(1)[0].setting)


@seeds([3, 9], slow=range(1000, 1000 + SLOW_SEEDS))
@pytest.mark.parametrize("mode", ["eager", "compiled"])
def test_a_reused_plan_gives_the_bits_of_a_fresh_one(seed, mode):
    program, instances = neighbours(seed, fractions=True)
    make_function = getattr(program, mode)
    function = make_function()
    reused = [instance.outcome(function) for instance in instances]
    for instance, outcome in zip(instances[-3:], reused[-3:], strict=True):
        vc.default_device()._plans.clear()
        fresh = instance.outcome(make_function())
        with instance.described():
            assert [x.tobytes() for x in fresh] == [x.tobytes() for x in outcome]


def test_nearby_sizes_share_plans_and_match_numpy():
    program, instances = neighbours(seed=3)
    function = program.compiled()
    with mock.patch.object(plan, "schedule", wraps=plan.schedule) as schedule:
        for instance in instances:
            instance.check(function)
    assert 0 < schedule.call_count < len({instance.setting for instance in instances})


@pytest.mark.host
def test_every_kind_of_step_can_be_drawn():
    """A step that raised by mistake on NumPy arrays would just be left out."""

    def kinds(steps):
        return {step.name.partition(":")[0] for step in steps}

    programs = [random_program(seed, 30, eager_steps) for seed in range(60)]
    drawn = kinds(step for program in programs for step, _ in program.steps)
    assert drawn == kinds(eager_steps(random.Random(0)))
