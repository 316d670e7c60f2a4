import re

import pytest
from matplotlib.image import imread

from .processes import python, without_drivers

pytestmark = [pytest.mark.host, pytest.mark.no_wine]


def test_it_learns_the_digits_on_both_runtimes(tmp_path):
    picture = tmp_path / "des chiffres écrits.png"
    output = python("examples/digits.py", "--picture", picture).stdout
    assert re.findall(r"runtime +(\w+)", output) == ["kompute", "direct"]
    accuracies = [float(text) for text in re.findall(r"accuracy +([\d.]+)%", output)]
    assert len(accuracies) == 2
    assert min(accuracies) >= 90
    assert output.count("450 of 450 predictions") == output.count("images are identical") == 2
    assert imread(picture).std() > 0.1


def test_it_names_a_missing_driver(tmp_path):
    process = python("examples/digits.py", status=1, **without_drivers(tmp_path))
    assert process.stderr.splitlines()[-1].startswith("error: no Vulkan driver was found")
