import re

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
        (["both.npz", "-o", "both.npz"], "would overwrite"),
    ],
)
def test_bad_arguments(arguments, message, capsys):
    assert main(["run", "mon modèle.onnx", *arguments]) == 1
    assert message in capsys.readouterr().err
