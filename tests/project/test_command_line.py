import os
import re
import subprocess
import sys

import pytest

import vkcompute as vc
from vkcompute._cli import COMMANDS, devices, main
from vkcompute._runtime import selection
from vkcompute._runtime.info import DeviceInfo, Limits

from .processes import ROOT, python, without_drivers


@pytest.mark.host
@pytest.mark.parametrize("arguments", [[], *([name] for name in COMMANDS)], ids=str)
def test_help(capsys, arguments):
    with pytest.raises(SystemExit, match="0"):
        main([*arguments, "--help"])
    assert capsys.readouterr().out.startswith(" ".join(["usage: vkcompute", *arguments]))


@pytest.mark.host
@pytest.mark.parametrize(
    "arguments", [[], ["nonsense"], ["check", "--runtime", "cuda"], ["--", "devices"]], ids=str
)
def test_a_wrong_command_line_gets_the_usage(capsys, arguments):
    with pytest.raises(SystemExit, match="2"):
        main(arguments)
    assert capsys.readouterr().err.startswith("usage: vkcompute")


@pytest.mark.host
def test_version():
    assert python("-m", "vkcompute", "--version").stdout == f"vkcompute {vc.__version__}\n"


def test_devices_describes_the_real_ones(capsys, device):
    assert main(["devices"]) == 0
    output = capsys.readouterr().out
    assert f"{device.info.index}: {device.info.name}\n" in output
    assert re.search(rf"runtime +{device.runtime} \(.+\)", output)
    assert re.search(rf"binding bytes +{device.info.limits.binding_bytes:,}", output)
    assert f"The default is device {device.info.index}" in output


@pytest.mark.host
def test_devices_says_what_would_be_chosen_and_why(capsys, monkeypatch):
    features = frozenset({"subgroups", "narrow_storage", "cooperative_matrix"})
    limits = Limits(matrix_shapes=((16, 8, 16),))
    found = [
        DeviceInfo(0, "Plain", "integrated"),
        DeviceInfo(1, "Fast", "discrete", limits=limits, features=features, architecture="nvidia"),
    ]
    monkeypatch.setattr(devices, "devices", lambda: found)
    monkeypatch.setattr(selection, "find_spec", lambda name: name)
    for name in ("VKCOMPUTE_DEVICE", "VKCOMPUTE_RUNTIME", "VKCOMPUTE_TIER"):
        monkeypatch.delenv(name, raising=False)
    assert main(["devices"]) == 0
    plain, fast, default = re.sub(" +", " ", capsys.readouterr().out).split("\n\n")
    assert "runtime kompute (kp is installed" in plain
    assert "tiers portable\n" in plain
    assert "runtime direct (Kompute cannot enable this GPU's matrix units)" in fast
    assert "tiers portable, subgroup, narrow, matrix\n" in fast
    assert "matrix shapes 16x8x16" in fast
    assert "architecture unknown\n" in plain and "architecture nvidia\n" in fast
    assert default.startswith("The default is device 1")


@pytest.mark.host
@pytest.mark.no_wine
@pytest.mark.parametrize("command", ["devices", "check"])
def test_no_driver_is_one_line(tmp_path, command):
    process = python("-m", "vkcompute", command, status=1, **without_drivers(tmp_path))
    (line,) = process.stderr.splitlines()
    assert line.startswith("vkcompute: error: no Vulkan driver was found")


@pytest.mark.host
def test_an_error_is_one_line():
    for arguments, variables, message in [
        (["check", "--device", "Voodoo 2"], {}, "no Vulkan device matches 'Voodoo 2'"),
        (["devices"], {"VKCOMPUTE_RUNTIME": "cuda"}, "unknown runtime 'cuda'"),
        (["check", "--report", "absent/a?b"], {}, "[Errno"),  # on Windows, as for a closed pipe
    ]:
        (line,) = python("-m", "vkcompute", *arguments, status=1, **variables).stderr.splitlines()
        assert line.startswith(f"vkcompute: error: {message}")


@pytest.mark.host
def test_a_closed_pipe_is_no_error_message():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "vkcompute", "devices"]
    with open(writer, "wb") as pipe:
        process = subprocess.run(command, cwd=ROOT, stdout=pipe, stderr=subprocess.PIPE)
    assert (process.returncode, process.stderr) == (1, b"")
