"""The docs' examples run, and their links lead somewhere."""

import re

import pytest

import vkcompute as vc

from .processes import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
PYTHON_BLOCK = re.compile(r"^```python\n(.*?)^```$", re.MULTILINE | re.DOTALL)
ANY_CODE = re.compile(r"```.*?```|`[^`\n]*`", re.DOTALL)
WITH_EXAMPLES = [
    pytest.param(page, marks=[pytest.mark.no_wine] * (page.name == "kernels.md"))
    for page in PAGES
    if PYTHON_BLOCK.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", WITH_EXAMPLES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in PYTHON_BLOCK.finditer(text):
        lines_above = "\n" * text.count("\n", 0, block.start(1))  # for the traceback's numbers
        exec(compile(lines_above + block[1], str(page), "exec"), namespace)


@pytest.mark.host
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_to_files_exist(page):
    prose = ANY_CODE.sub("", page.read_text("utf-8"))
    targets = re.findall(r"\]\((?!\w+:)([^)#]+)[^)]*\)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.host
@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_names_that_are_mentioned_exist(page):
    modules = {"vc": vc, "ops": vc.ops, "nn": vc.nn}
    mentions = re.findall(r"`(vc|ops|nn)\.(\w+)", page.read_text("utf-8"))
    assert [f"{m}.{name}" for m, name in mentions if not hasattr(modules[m], name)] == []
