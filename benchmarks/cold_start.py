"""A model's first calls, in a new process in which our cache and the driver's are empty."""

import multiprocessing
import os
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple
from unittest import mock

Feeds = dict[str, Any]


class FirstCall(NamedTuple):
    result: Any
    seconds: float
    repeat_seconds: float
    pipelines: int
    pipeline_seconds: float
    """Linking and compiling them. Both figures are 0 but on the direct runtime."""


class ColdStart(NamedTuple):
    load_seconds: float
    calls: list[FirstCall]


def cold_start(path: Path, engine: str, feeds: Feeds, batches: Sequence[int]) -> ColdStart:
    """`engine` is one of our precisions, or onnxruntime's "WebGPU" or "CPU"."""
    with tempfile.TemporaryDirectory() as folder:
        caches = ["VKCOMPUTE_CACHE_DIR", "__GL_SHADER_DISK_CACHE_PATH", "MESA_SHADER_CACHE_DIR"]
        with (
            mock.patch.dict(os.environ, dict.fromkeys(caches, folder)),
            ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process,
        ):
            return process.submit(_measure, path, engine, feeds, batches).result()


def _opener(engine: str) -> Callable[[Path], Any]:
    """Imports are not timed."""
    if engine.startswith("float"):
        from vkcompute.onnx import InferenceSession

        return lambda path: InferenceSession(path, precision=engine)
    import onnxruntime

    from benchmarks import webgpu

    options = webgpu.options() if engine == "WebGPU" else None
    return lambda path: onnxruntime.InferenceSession(path, options)


def _timed(call: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    start = time.perf_counter()
    return call(*arguments), time.perf_counter() - start


def _measure(path: Path, engine: str, feeds: Feeds, batches: Sequence[int]) -> ColdStart:
    from vkcompute._runtime.direct.pipelines import Pipelines

    get, waits, shaders = Pipelines.get, [], set()

    def timed_get(self: Pipelines, dispatches: Any) -> Any:
        pipelines, seconds = _timed(get, self, dispatches)
        waits.append(seconds)
        shaders.update(dispatch.shader for dispatch in dispatches)
        return pipelines

    def first_call(batch: int) -> FirstCall:
        part, known = {name: x[:batch] for name, x in feeds.items()}, len(shaders)
        waits.clear()
        (results, first), (_, again) = (_timed(session.run, None, part) for _ in range(2))
        return FirstCall(results[0], first, again, len(shaders) - known, sum(waits))

    session, load_seconds = _timed(_opener(engine), path)
    with mock.patch.object(Pipelines, "get", timed_get):
        return ColdStart(load_seconds, list(map(first_call, batches)))
