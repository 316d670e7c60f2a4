"""`vkcompute check`, and its report."""

import re
from pathlib import Path

import numpy as np
import pytest

import vkcompute as vc
from tests.support import recorded_dispatches
from vkcompute._cli import check, main
from vkcompute._cli.check_cases import Check
from vkcompute._cli.report import explained
from vkcompute._spirv.catalog import best_variants

from .processes import python, without_drivers

X, NAN = np.float32([1, 2]), np.float32([1, np.nan])
RIGHT = Check("right", vc.asarray, (NAN,), NAN)


def raising(name, error):
    def function(x):
        raise error

    return Check(name, function, (X,), X)


@pytest.fixture
def checks(monkeypatch, tmp_path):
    """A list that takes the place of the real ones."""
    listed = [RIGHT]
    monkeypatch.setattr(check, "all_checks", lambda: listed)
    monkeypatch.chdir(tmp_path)
    return listed


@pytest.mark.tiers
def test_it_passes_and_runs_every_kernel(capsys, device):
    with recorded_dispatches() as dispatches:
        assert main(["check", "--runtime", device.runtime]) == 0
    header, *lines, total = capsys.readouterr().out.splitlines()
    assert header == f"{device.info.name}, {device.runtime} runtime"
    assert all(line.endswith(" ok") for line in lines)
    assert total == f"{len(lines)} passed, 0 failed"

    info = device._runtime.info
    kernels = {name for name in best_variants(info.features) if not name.startswith("library.")}
    kernels.discard("transfer")  # Kompute's own, which no plan holds
    kernels.discard("matmul_bytes" if info.limits.int8_matrix_shapes else "matmul_matrix_bytes")
    assert kernels - {dispatch.shader.name for dispatch in dispatches} == set()


@pytest.mark.host
@pytest.mark.no_wine
def test_wrong_results_are_shown_on_each_runtime(capsys, checks):
    checks += [
        Check("inexact", vc.asarray, (X,), X + 1e-6),
        Check("far off", vc.asarray, (X,), X + 1e-3, 1e-5),
        Check("not a number", vc.asarray, (NAN,), X, 1e-5),
        raising("refused", vc.DeviceError("past some limit")),
    ]
    assert main(["check"]) == 1
    output = capsys.readouterr().out
    assert re.findall(r"(\w+) runtime", output) == ["kompute", "direct"]
    assert "1 of 2 values are wrong, such as nan for 2.0" in output
    assert output.endswith("FAILED: past some limit\n2 passed, 8 failed\n")
    assert not list(Path().iterdir())


@pytest.mark.host
@pytest.mark.no_wine
def test_a_runtime_that_does_not_open_leaves_the_other(capsys, checks, monkeypatch):
    def opened(which, runtime):
        if runtime == "kompute":
            raise RuntimeError("no such queue")
        return vc.Device(which, runtime=runtime)

    monkeypatch.setattr(check, "Device", opened)
    assert main(["check"]) == 1
    output = capsys.readouterr().out
    assert output.startswith("The kompute runtime FAILED to open: RuntimeError: no such queue")
    assert output.endswith("1 passed, 1 failed\n")


def test_the_report_has_what_a_bug_report_needs(capsys, checks, device, monkeypatch, tmp_path):
    monkeypatch.setenv("VKCOMPUTE_CACHE_DIR", str(tmp_path))
    checks[:0] = [raising("broken", FileNotFoundError(2, "Gone", str(tmp_path / "a b")))]
    assert main(["check", "--runtime", device.runtime, "--report"]) == 1
    (file,) = Path().glob("vkcompute-report-*.txt")
    assert capsys.readouterr().out.startswith(f"The report goes to {file}\n")
    report = file.read_text("utf-8")
    for line in [
        f"vkcompute +{vc.__version__}",
        f"numpy +{np.__version__}",
        "environment .*VKCOMPUTE_CACHE_DIR is set.*",
        r"The Vulkan loader is version 1\.\d+\.\d+\.",
        *(re.escape(f"{info.index}: {info.name}") for info in vc.devices()),
        f"architecture +{device.info.architecture}",
        f"driver +{re.escape(device.info.driver)}",
        r"vendor and device +\w+:\w+",
        r"runtime +\w+ \(.+\)",
        f"binding bytes +{device.info.limits.binding_bytes:,}",
        r"broken +FAILED: FileNotFoundError: \[Errno 2\] Gone: <path> \(in _cli/check.py:\d+\)",
        "right +ok",
        r"download, .* [\d.,]+ GB/s",
        r"matmul, float16, .* [\d.,]+ GFLOP/s",
        "1 passed, 1 failed",
    ]:
        assert re.search(f"^ *{line}$", report, re.MULTILINE), line
    assert tmp_path.name not in report and str(Path(vc.__file__).parent) not in report


@pytest.mark.host
@pytest.mark.parametrize(
    ("error", "status", "ending"),
    [(vc.DeviceLostError("it is lost"), 1, "it is lost\n"), (KeyboardInterrupt(), 130, "Keyboard")],
)
def test_the_report_says_what_stopped_it(checks, error, status, ending):
    checks += [raising("fatal", error), RIGHT]
    assert main(["check", "--report", "mon rapport é.txt"]) == status
    report = Path("mon rapport é.txt").read_text("utf-8")
    assert re.search(f"right +ok\n  fatal +\nStopped: {ending}", report)


@pytest.mark.host
def test_a_crash_leaves_the_name_of_its_check(tmp_path):
    program = """
import os
from vkcompute._cli import check, main

check.all_checks = lambda: [check.Check("fatal", lambda: os._exit(9), (), None)]
main(["check", "--report", "report.txt"])
"""
    python("-c", program, cwd=tmp_path, status=9)
    assert (tmp_path / "report.txt").read_text("utf-8").split()[-2:] == ["runtime", "fatal"]


@pytest.mark.host
@pytest.mark.no_wine
def test_the_report_is_written_without_a_driver(tmp_path):
    file = tmp_path / "report.txt"
    python("-m", "vkcompute", "check", "--report", file, status=1, **without_drivers(tmp_path))
    report = file.read_text("utf-8")
    assert "VK_DRIVER_FILES is set" in report and "The Vulkan loader is version" in report
    assert "Stopped: no Vulkan driver was found" in report and tmp_path.name not in report


@pytest.mark.host
def test_the_report_overwrites_nothing(capsys, checks):
    Path("notes.txt").write_text("mine")
    assert main(["check", "--report", "notes.txt"]) == 1
    assert "'notes.txt' exists already" in capsys.readouterr().err
    assert Path("notes.txt").read_text() == "mine"


@pytest.mark.host
@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("cannot open /home/a b/kp.so: undefined symbol", "cannot open <path>: undefined symbol"),
        (r"'C:\\Users\\a b\\x.dll' is there, but", "<path> is there, but"),
        ("\"/Users/o'b/lib\" or '~/c d' is there", "<path> or <path> is there"),
        (r"not in D:\a b\c", "not in <path>"),
        (r"not in \\server\a", "not in <path>"),
        ("3 GB/s, and (a + b)/2 or a / b", "3 GB/s, and (a + b)/2 or a / b"),
    ],
)
def test_no_path_is_left_in_a_message(message, expected):
    assert explained(vc.DeviceError(message)) == expected
