"""Stand-ins for what cannot be had for real: failing drivers, other machines, timely signals."""

import dis
import os
import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import numpy as np

import vkcompute as vc
from tests.project.processes import PYTHONPATH

ROOT = Path(vc.__file__).parent.parent
DEVICE_LOST = -4
OUT_OF_DEVICE_MEMORY = -2
NOT_READY = 1
TIMEOUT = 2


class Driver:
    """Watches or replaces the entry points of an open device."""

    def __init__(self, api):
        self.api = api

    def watch(self, name):
        """A list that gathers the arguments of each call."""
        calls, real = [], getattr(self.api, name)
        setattr(self.api, name, lambda *arguments: (calls.append(arguments), real(*arguments))[1])
        return calls

    @contextmanager
    def replace(self, name, fake):
        """`fake` gets the real function, and then the arguments."""
        real = getattr(self.api, name)
        setattr(self.api, name, lambda *arguments: fake(real, *arguments))
        try:
            yield
        finally:
            setattr(self.api, name, real)

    def returning(self, name, result):
        return self.replace(name, lambda real, *arguments: result)


def ramp(size=8):
    return vc.asarray(np.arange(size, dtype=np.float32))


@vc.compile
def long_chain(x):
    """Enough dependent dispatches of one kernel to be replayed. Equal values stay equal."""
    for _ in range(5):
        x = vc.nn.softmax(x)
    return x


def long_chain_reference(x):
    for _ in range(5):
        x = np.exp(x - x.max()) / np.exp(x - x.max()).sum()
    return x


def run_python(program, *arguments, **environment):
    """Run a program in a new process. A variable that is `None` is taken away."""
    chosen = {"PYTHONPATH": PYTHONPATH, "VKCOMPUTE_DEVICE": str(vc.default_device().info.index)}
    variables = {**os.environ, **chosen, **environment}
    return subprocess.run(
        [sys.executable, "-c", textwrap.dedent(program), *arguments],
        env={name: value for name, value in variables.items() if value is not None},
        capture_output=True,
        text=True,
        timeout=120,
    )


_CALLS = {number for name, number in dis.opmap.items() if name.startswith("CALL")} - {
    number for name, number in dis.opmap.items() if "INTRINSIC" in name
}
_GENERATOR = 0x20


@contextmanager
def interrupt_at(point, watched=("_runtime", "_device")):
    """Raise `KeyboardInterrupt` at the nth place in `watched` where Python may handle a signal.

    Those are the start of a function, the end of a call and the end of a loop's turn.
    """
    watched = tuple(str(ROOT / "vkcompute" / part) for part in watched)
    passed = 0

    def pass_a_point():
        nonlocal passed
        passed += 1
        if passed == point:
            raise KeyboardInterrupt

    def enter(frame, event, argument):
        if not frame.f_code.co_filename.startswith(watched):
            return None
        if not frame.f_code.co_flags & _GENERATOR:
            pass_a_point()
        previous = None

        def step(frame, event, argument):
            nonlocal previous
            if event == "exception":
                previous = None
            elif event == "opcode":
                last, previous = previous, frame.f_code.co_code[frame.f_lasti]
                # After `return f()` in a `with`, a real signal strikes while the block is open.
                leaves_block = dis.opname[previous] == "SWAP"
                if (last in _CALLS and not leaves_block) or dis.opname[previous] == "JUMP_BACKWARD":
                    pass_a_point()
            return step

        frame.f_trace = step  # first, or Python 3.13 ignores the next line
        frame.f_trace_opcodes = True
        return step

    before = sys.gettrace()
    sys._getframe().f_trace_opcodes = True  # some Python versions need this before `settrace`
    sys.settrace(enter)
    try:
        yield
    finally:
        sys.settrace(before)
