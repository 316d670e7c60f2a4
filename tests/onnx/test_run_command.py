import errno
import io
import os
import re
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest

import vkcompute as vc
from vkcompute._cli import main
from vkcompute.onnx import InferenceSession

from .support import parse

A, B = np.ones((2, 3), np.float32), np.arange(3, dtype=np.float32)


@pytest.fixture(autouse=True)
def _files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    model = parse("(float[batch, 3] a, float[3] b) => (float[batch, 3] file) { file = Sub(a, b) }")
    onnx.save(model, "mon modèle.onnx")
    np.save("a.npy", A)
    np.save("x=b.npy", B)
    np.savez("both.npz", b=B, a=A)
    (tmp_path / "cut.npz").write_bytes((tmp_path / "both.npz").read_bytes()[:100])


@pytest.mark.parametrize("inputs", [["both.npz"], ["a.npy", "x=b.npy"], ["b=x=b.npy", "a.npy"]])
def test_reads_inputs_and_writes_outputs(inputs, capsys):
    assert main(["run", "mon modèle.onnx", *inputs, "-o", "out.npz"]) == 0
    with np.load("out.npz") as outputs:
        np.testing.assert_array_equal(outputs["file"], A - B)
    assert re.search(
        r"latency +[\d.]+ ms.*\ndispatches +1\nmemory +[\d.]+ MB", capsys.readouterr().out
    )


def test_the_weights_figure_ignores_other_memory(monkeypatch, capsys):
    graph = "(float[512] x) => (float[512] y) { y = MatMul(x, w) }"
    onnx.save(parse(graph, w=np.eye(512, dtype=np.float32)), "weighty.onnx")
    others, run = [vc.empty(1 << 20)], InferenceSession.run
    monkeypatch.setattr(InferenceSession, "run", lambda *given: others.clear() or run(*given))
    assert main(["run", "weighty.onnx", "--runs", "1"]) == 0
    assert "memory      1.05 MB of weights" in capsys.readouterr().out


def test_inputs_may_follow_an_option():
    assert main(["run", "mon modèle.onnx", "a.npy", "-o", "out.npz", "x=b.npy"]) == 0
    with np.load("out.npz") as outputs:
        np.testing.assert_array_equal(outputs["file"], A - B)


def test_a_file_may_start_with_a_dash():
    np.save("-b.npy", B)
    assert main(["run", "-o", "out.npz", "--", "mon modèle.onnx", "a.npy", "-b.npy"]) == 0


def test_random_inputs():
    assert main(["run", "mon modèle.onnx", "--size", "batch=5", "--runs", "1"]) == 0
    with np.load("mon modèle.outputs.npz") as outputs:
        assert outputs["file"].shape == (5, 3) and outputs["file"].std() > 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["a.npy"], "input 'b' (float32 of shape [3]) is missing"),
        (["both.npz", "a.npy"], "more than one array"),
        (["cut.npz"], "'cut.npz' is not a whole .npy or .npz file"),
        (["absent.npy"], "absent.npy"),
        (["--size", "btach=2"], "no free size 'btach': it has ['batch']"),
        (["both.npz", "--size", "batch=2"], "--size is for random inputs"),
        (["-o", "absent/out.npz"], "no folder 'absent'"),
        (["-o", "."], "is a folder"),
        (["both.npz", "-o", "both.npz"], "would overwrite"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    assert main(["run", "mon modèle.onnx", *arguments]) == 1
    assert message in capsys.readouterr().err


def contents():
    return {path: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize(
    "link", [None, pytest.param(os.symlink, marks=pytest.mark.no_wine), os.link]
)
@pytest.mark.parametrize("name", ["m.onnx", "w", "unused", "a.npy"])
def test_never_overwrites_an_input(name, link, capsys):
    model = parse("(float[2, 3] a) => (float[2, 3] y) { y = Add(a, w) }", w=B, unused=B)
    options = {"all_tensors_to_one_file": False, "size_threshold": 0}
    onnx.save(model, "m.onnx", save_as_external_data=True, **options)
    if link:
        link(name, "m.outputs.npz")
    before = contents()
    assert main(["run", "m.onnx", "a=a.npy", *([] if link else ["-o", name])]) == 1
    assert f"would overwrite {name!r}" in capsys.readouterr().err
    assert contents() == before


@pytest.mark.parametrize(
    ("error", "status"), [(KeyboardInterrupt, 130), (OSError(errno.ENOSPC, "No space"), 1)]
)
@pytest.mark.parametrize("output", ["both.npz", "new.npz"])
def test_a_failed_write_changes_nothing(monkeypatch, output, error, status):
    def fail(file, array):
        file.write(b"half")
        raise error

    before = contents()
    monkeypatch.setattr(np, "save", fail)
    assert main(["run", "mon modèle.onnx", "-o", output]) == status
    assert contents() == before


@pytest.mark.skipif(os.name != "posix", reason="needs POSIX modes")
def test_an_earlier_output_keeps_its_link_and_mode():
    os.chmod("cut.npz", 0o640)
    os.symlink("cut.npz", "out.npz")
    assert main(["run", "mon modèle.onnx", "both.npz", "-o", "out.npz"]) == 0
    assert os.path.islink("out.npz") and os.stat("cut.npz").st_mode & 0o777 == 0o640
    with np.load("cut.npz") as outputs:
        np.testing.assert_array_equal(outputs["file"], A - B)


def test_the_outputs_can_be_thrown_away():
    before = contents()
    assert main(["run", "mon modèle.onnx", "both.npz", "-o", os.devnull]) == 0
    assert contents() == before


def test_a_name_that_the_output_cannot_encode_is_escaped(monkeypatch):
    output = io.TextIOWrapper(io.BytesIO(), "cp1252")  # a pipe on Windows
    monkeypatch.setattr("sys.stdout", output)
    assert main(["run", "mon modèle.onnx", "-o", "é結果.npz"]) == 0
    assert output.buffer.getvalue().split()[-1] == b"\xe9\\u7d50\\u679c.npz"
    assert Path("é結果.npz").is_file()


@pytest.mark.skipif(os.name != "posix", reason="needs a named pipe")
def test_writes_into_a_pipe():
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
        assert main(["run", "mon modèle.onnx", "both.npz", "-o", "pipe"]) == 0
        Path("out.npz").write_bytes(reader.read())
    with np.load("out.npz") as outputs:
        np.testing.assert_array_equal(outputs["file"], A - B)


@pytest.mark.parametrize("name", ["a.npy", "both.npz", "packed.npz"])
def test_any_damage_to_an_input_gives_one_line(name, rng, capsys):
    np.savez_compressed("packed.npz", a=A, b=B)
    data, statuses = Path(name).read_bytes(), set()
    for position in range(0, len(data), 3):
        damaged = bytearray(data)
        damaged[position] ^= rng.integers(1, 256)
        Path("bad").write_bytes(damaged)
        others = ["x=b.npy"] if name == "a.npy" else []
        status = main(["run", "mon modèle.onnx", "bad", *others, "--runs", "1"])
        assert len(capsys.readouterr().err.splitlines()) == status
        statuses.add(status)
    assert 1 in statuses


def test_an_archive_of_other_files(capsys):
    with zipfile.ZipFile("text.npz", "w") as archive:
        archive.writestr("a.npy", "text")
    assert main(["run", "mon modèle.onnx", "text.npz"]) == 1
    assert "'text.npz' is not a whole" in capsys.readouterr().err
