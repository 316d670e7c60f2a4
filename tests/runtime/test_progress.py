"""What a long wait writes to a terminal."""

import io
import os
import sys
from contextlib import contextmanager
from unittest import mock

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import vkcompute as vc
from vkcompute._base import progress as module
from vkcompute._base.progress import progress
from vkcompute.onnx import InferenceSession

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="it has no pseudo-terminals")


@contextmanager
def terminal(quiet_seconds):
    """Gives a function that reads what `stderr` has got: up to some text, or else all."""
    screen, device = os.openpty()

    def read(until=None):
        if until is None:
            print(until := "<end>", end="", file=stream, flush=True)
        text = ""
        while not text.endswith(until):
            text += os.read(screen, 1).decode()
        return text.removesuffix("<end>")

    with (
        open(screen, "rb"),
        open(device, "w", encoding="utf-8") as stream,
        mock.patch.object(sys, "stderr", stream),
        mock.patch.object(module, "QUIET_SECONDS", quiet_seconds),
    ):
        yield read


def left_on_screen(text):
    cells, cursor = {}, 0
    for character in text:
        if character != "\b":
            cells[cursor] = character
        cursor += -1 if character == "\b" else 1
    return "".join(cells.values()).rstrip()


def test_a_task_shows_while_it_runs_and_leaves_the_line_as_it_was():
    with terminal(0.01) as read:
        print("epoch 1:", end="", file=sys.stderr)
        with pytest.raises(KeyboardInterrupt), progress("counting", 4) as advance:
            text = read("counting 0%")
            advance(3)
            with progress("an inner task"):
                pass
            text += read("counting 75%")
            assert left_on_screen(text) == "epoch 1:vkcompute: counting 75%"
            raise KeyboardInterrupt
        assert left_on_screen(text + read()) == "epoch 1:"


def test_a_short_wait_is_silent():
    with terminal(3600) as read:
        with progress("counting", 1) as advance:
            advance(1)
        assert read() == ""


def test_tasks_in_close_succession_are_one_wait():
    clock = mock.Mock(monotonic=iter([0, 3000, 3000.1, 4000, 4000.1, 4001, 5000, 5001]).__next__)
    with (
        terminal(3600) as read,
        mock.patch.object(module, "time", clock),
        mock.patch.object(module._Note, "wait", (0, -1)),
    ):
        for task in ("first", "second", "third", "after a pause"):
            with progress(task):
                pass
        assert read().replace("\b \b", "") == "vkcompute: third..."


@pytest.mark.parametrize("stream", [io.StringIO(), None])
def test_nothing_is_written_elsewhere(stream):
    with (
        mock.patch.object(sys, "stderr", stream),
        mock.patch.object(module, "QUIET_SECONDS", 0),
        progress("counting", 1) as advance,
    ):
        advance(1)
    assert stream is None or stream.getvalue() == ""


def test_loading_and_compiling_show():
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [7]) for name in "xy")
    nodes = [helper.make_node("Atanh", ["x"], ["t"]), helper.make_node("Mul", ["t", "w"], ["y"])]
    weight = numpy_helper.from_array(np.arange(7, dtype=np.float32), "w")
    model = helper.make_model(helper.make_graph(nodes, "scaled", [x], [y], [weight]))
    vc.default_device()
    with terminal(0) as read:
        InferenceSession(model).run(None, {"x": np.zeros(7, np.float32)})
        text = read()
    for words in ("reading the model", "loading weights 100%", "planning", "compiling kernels"):
        assert words in text
    assert left_on_screen(text) == ""
