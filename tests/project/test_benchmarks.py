"""The benchmarks need a GPU, so only what they take from one another is checked here."""

import re
import sys
from importlib import import_module
from pathlib import Path
from unittest import mock

import pytest

from benchmarks.__main__ import SUITES

pytestmark = [pytest.mark.host, pytest.mark.no_wine]


@pytest.mark.parametrize("suite", SUITES)
def test_a_suite_finds_the_names_that_it_uses(suite, monkeypatch):
    monkeypatch.setitem(sys.modules, "ncnn", mock.Mock())
    module = import_module(f"benchmarks.{suite}")
    assert callable(module.groups)
    source = Path(module.__file__).read_text("utf-8")
    for sibling, name in re.findall(r"(?<![.\w])(architectures|models|cases)\.(\w+)", source):
        package = "vkcompute._bench" if sibling == "cases" else "benchmarks"
        assert hasattr(import_module(f"{package}.{sibling}"), name), f"{sibling}.{name}"
