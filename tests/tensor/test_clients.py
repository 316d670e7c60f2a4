import os
import subprocess
import sys
from pathlib import Path

LIBRARIES = ["einops", "scipy", "sklearn"]


def test_other_libraries_compute_on_tensors():
    run = subprocess.run(
        [sys.executable, "-m", "tests.tensor.clients", *LIBRARIES],
        cwd=Path(__file__).parents[2],
        env={**os.environ, "SCIPY_ARRAY_API": "1"},
        stdout=subprocess.PIPE,
        text=True,
        check=True,
    )
    assert run.stdout.splitlines() == [f"{library} agrees" for library in LIBRARIES]
