"""Each of the onnx package's node tests passes or is refused: none gives a wrong answer."""

import random
from collections import defaultdict

import pytest

from . import node_suite

PASSING = node_suite.listed()


def _sample():
    by_subject = defaultdict(list)
    for name, subject in PASSING.items():
        by_subject[subject].append(name)
    rng = random.Random(0)
    return {rng.choice(names) for names in by_subject.values()}


SAMPLE = _sample()


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=() if name in SAMPLE else pytest.mark.slow) for name in PASSING],
)
def test_passes(name):
    node_suite.check(name)


@pytest.mark.tiers
@pytest.mark.parametrize("name", [n for n in PASSING if "attention" in n and "fp16" in n])
def test_float16_attention_passes_on_every_tier(name):
    node_suite.check(name)


def test_all_others_are_refused():
    for name in sorted(node_suite.cases().keys() - PASSING - node_suite.ONE_DRAW):
        with pytest.raises(NotImplementedError, match=r"\w+ \w+"):
            node_suite.check(name)
            pytest.fail(f"{name} passes: run `python -m tests.onnx.node_suite` to list it")
