import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.host
def test_the_reference_is_current():
    generated = runpy.run_path(str(DOCS / "generate_api.py"))["reference"]()
    written = (DOCS / "api.md").read_text(encoding="utf-8")
    assert written == generated, "run `python docs/generate_api.py`"
