"""What the host pays: a small call, transfers, and starting up."""

import operator
import os
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator

import numpy as np

import vkcompute as vc
from vkcompute._bench.harness import Case, Result, random, seconds_per_call
from vkcompute._bench.peers import Peer

FIRST_GEMM = """
import numpy as np
x = np.random.default_rng(0).standard_normal((1024, 1024), np.float32)
{}
assert np.allclose(y[0], x[0] @ x, atol=1e-3)
print(flush=True)
"""


def groups(peer: Peer) -> Iterator[tuple[str, Iterable[Case | Result]]]:
    small = Case(
        "x + y, 256 elements",
        lambda: [random((256,), seed=seed) for seed in range(2)],
        operator.add,
        operator.add,
    )
    yield "One small eager call", [small]
    yield "Transfers, 256 MiB", transfers(peer)
    if not peer.is_numpy:
        yield "From starting a second process to its first GEMM", start_up()


def transfers(peer: Peer) -> Iterator[Result]:
    array, wait = random((1 << 26,)), vc.default_device().synchronize
    ours, theirs = vc.asarray(array), peer.upload(array)
    np.testing.assert_array_equal(ours.numpy(), array)
    yield Result(
        "asarray",
        seconds_per_call(lambda: vc.asarray(array), wait),
        seconds_per_call(lambda: peer.upload(array), peer.synchronize),
        error=0,
    )
    yield Result(
        ".numpy()",
        seconds_per_call(ours.numpy, wait),
        seconds_per_call(lambda: peer.download(theirs), peer.synchronize),
        error=0,
    )


def start_up() -> Iterator[Result]:
    # As in any installation, the second process finds its modules compiled to bytecode.
    environment = os.environ | {"PYTHONDONTWRITEBYTECODE": ""}

    def until_result(code: str) -> float:
        start = time.perf_counter()
        command = [sys.executable, "-c", FIRST_GEMM.format(code)]
        with subprocess.Popen(command, stdout=subprocess.PIPE, env=environment) as process:
            process.stdout.readline()
            seconds = time.perf_counter() - start
        if process.returncode:
            raise subprocess.CalledProcessError(process.returncode, command)
        return seconds

    programs = [
        "import vkcompute as vc; t = vc.asarray(x); y = (t @ t).numpy()",
        "import torch; t = torch.from_numpy(x).cuda(); y = (t @ t).cpu().numpy()",
    ]
    second_runs = [[until_result(code), until_result(code)][1] for code in programs]
    yield Result("1024x1024x1024 float32", *second_runs, error=0)
