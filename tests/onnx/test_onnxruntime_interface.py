"""What clients use of onnxruntime besides `run`, compared with the real one."""

import pickle
import queue
import warnings

import numpy as np
import onnx
import onnxruntime
import pytest
from onnxruntime.capi import onnxruntime_pybind11_state as real_errors

import vkcompute as vc
import vkcompute.onnx as ort
from tests.project.processes import python
from vkcompute.onnx import _session

from .support import parse

TABLE = np.arange(6, dtype=np.float32).reshape(3, 2)
MODEL = parse("(int64[n] i) => (float[n, 2] y) { y = Gather(table, i) }", table=TABLE)
BYTES = MODEL.SerializeToString()
FEEDS = {"i": np.array([2, 0])}


def settings(options):
    values = {name: getattr(options, name) for name in dir(options) if name[0] != "_"}
    return {name: getattr(x, "name", x) for name, x in values.items() if not callable(x)}


@pytest.mark.host
def test_options_have_onnxruntimes_names_and_defaults():
    for name in ("SessionOptions", "RunOptions"):
        assert settings(getattr(ort, name)()) == settings(getattr(onnxruntime, name)())
        with pytest.raises(AttributeError):
            getattr(ort, name)().log_severity = 3
    for name in ("GraphOptimizationLevel", "ExecutionMode", "ExecutionOrder"):
        real = getattr(onnxruntime, name).__members__
        assert getattr(ort, name).__members__ == {key: int(x) for key, x in real.items()}


def test_what_only_tunes_a_cpu_passes_in_silence(monkeypatch):
    monkeypatch.setattr(_session, "_reported", set())
    options, run_options = ort.SessionOptions(), ort.RunOptions()
    options.intra_op_num_threads, options.enable_cpu_mem_arena = 2, False
    options.graph_optimization_level = ort.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.add_session_config_entry("ep.context_enable", "0")
    run_options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
    cpu = ("CPUExecutionProvider", {"arena_extend_strategy": "kSameAsRequested"})
    with warnings.catch_warnings(action="error"):
        session = ort.InferenceSession(
            BYTES, options, [cpu], disabled_optimizers=["NchwcTransformer"]
        )
        session.set_providers(ort.get_available_providers(), [{}, cpu[1]])
        np.testing.assert_array_equal(session.run(None, FEEDS, run_options)[0], TABLE[[2, 0]])
    assert list(session.get_provider_options()) == session.get_providers()
    assert session.get_session_options().get_session_config_entry("ep.context_enable") == "0"
    with pytest.warns(UserWarning, match="provider_options"):
        session.set_providers(["VulkanExecutionProvider"], [{"device_id": 1}])


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("optimized_model_filepath", lambda o, name: setattr(o, name, "optimized.onnx")),
        ("enable_profiling", lambda o, name: setattr(o, name, True)),
        ("ep.context_enable", lambda o, name: o.add_session_config_entry(name, "1")),
        ("add_initializer", lambda o, name: o.add_initializer("table", ort.OrtValue(TABLE))),
        ("register_custom_ops_library", lambda o, name: o.register_custom_ops_library("ops.so")),
    ],
)
def test_what_would_write_a_file_or_change_the_result_is_refused(name, change):
    options = ort.SessionOptions()
    with pytest.raises(NotImplementedError, match=name):
        change(options, name)
        ort.InferenceSession(BYTES, options)


@pytest.mark.parametrize("module", [ort, onnxruntime])
def test_sizes_are_fixed_by_name_and_terminate_refuses_a_run(module):
    errors = module.capi.onnxruntime_pybind11_state
    options, run_options = module.SessionOptions(), module.RunOptions()
    options.add_free_dimension_override_by_name("n", 2)
    session = module.InferenceSession(BYTES, options)
    assert session.get_inputs()[0].shape == [2]
    np.testing.assert_array_equal(session.run(None, FEEDS)[0], TABLE[[2, 0]])
    with pytest.raises(errors.InvalidArgument):
        session.run(None, {"i": np.array([0])})
    run_options.terminate = True
    with pytest.raises(errors.Fail, match="terminate"):
        session.run(None, FEEDS, run_options)


def test_metadata_is_onnxruntimes():
    described = onnx.ModelProto.FromString(BYTES)
    described.MergeFrom(onnx.ModelProto(producer_name="p", domain="d", doc_string="é"))
    described.model_version, described.graph.doc_string = 3, "g"
    onnx.helper.set_model_props(described, {"character": "a\nb"})
    for data in (BYTES, described.SerializeToString()):
        ours, real = (x.InferenceSession(data).get_modelmeta() for x in (ort, onnxruntime))
        assert settings(ours) == settings(real)


@pytest.mark.parametrize(
    ("name", "kind", "source", "feeds"),
    [
        ("NoSuchFile", FileNotFoundError, "missing.onnx", FEEDS),
        ("InvalidProtobuf", vc.ValidationError, BYTES[:40], FEEDS),
        ("InvalidArgument", vc.ValidationError, BYTES, {"i": np.float32([0])}),
        ("InvalidArgument", vc.ValidationError, BYTES, FEEDS | {"j": np.array([0])}),
        ("InvalidArgument", IndexError, BYTES, {"i": np.array([3])}),
    ],
    ids=["missing", "truncated", "mistyped", "extra", "index"],
)
def test_errors_are_onnxruntimes_and_of_their_own_kind(name, kind, source, feeds):
    with pytest.raises(getattr(real_errors, name)):
        onnxruntime.InferenceSession(source).run(None, feeds)
    with pytest.raises(getattr(ort, name)) as caught:
        ort.InferenceSession(source).run(None, feeds)
    assert isinstance(caught.value, kind)
    assert str(pickle.loads(pickle.dumps(caught.value))) == str(caught.value)
    if kind is FileNotFoundError:
        assert caught.value.filename == source


def test_run_async_reports_outputs_or_the_error():
    session, calls = ort.InferenceSession(BYTES), queue.Queue()
    session.run_async(None, FEEDS, lambda *arguments: calls.put(arguments), "first")
    (y,), *rest = calls.get(timeout=60)
    assert y.tolist() == TABLE[[2, 0]].tolist() and rest == ["first", ""]
    session.run_async(None, {}, lambda *arguments: calls.put(arguments), None)
    assert "'i'" in calls.get(timeout=60)[2]


REPLACED = """
import importlib.metadata, importlib.util
import vkcompute.onnx as ours
ours.replace_onnxruntime()
ours.replace_onnxruntime()

import onnxruntime.backend, onnxruntime.capi._pybind_state
from onnxruntime.capi.onnxruntime_inference_collection import InferenceSession
from onnxruntime.capi.onnxruntime_pybind11_state import InvalidArgument, SessionOptions
from onnxruntime.transformers.io_binding_helper import TypeHelper

assert onnxruntime is ours and InferenceSession is ours.InferenceSession
assert InvalidArgument is onnxruntime.capi._pybind_state.InvalidArgument is ours.InvalidArgument
assert importlib.util.find_spec("onnxruntime") and importlib.metadata.version("onnxruntime") > "1."
assert TypeHelper.ort_type_to_numpy_type("tensor(float)").__name__ == "float32"
"""


@pytest.mark.host
def test_it_replaces_an_onnxruntime_that_was_imported_and_keeps_its_tools():
    tools = (
        "from onnxruntime import quantization; assert quantization.calibrate.onnxruntime is ours"
    )
    python("-c", f"import onnxruntime{REPLACED}{tools}")


@pytest.mark.host
def test_it_replaces_an_onnxruntime_that_is_not_installed():
    without_installed_packages = """
import sys, vkcompute.onnx
sys.path[:] = [folder for folder in sys.path if "site-packages" not in folder]
"""
    tools = "assert not hasattr(onnxruntime, 'quantization')"
    python("-c", without_installed_packages + REPLACED + tools)
