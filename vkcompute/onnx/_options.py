"""onnxruntime's options. Those that tune a CPU or a log are kept, and have no effect."""

import enum
import os
from dataclasses import dataclass, field
from typing import NoReturn

from . import _errors

# The entries that write a file or change the result, unless they are "0" or empty.
_REFUSED_ENTRIES = (
    "ep.context_enable",
    "optimization.enable_gelu_approximation",
    "session.collect_node_memory_stats_to_file",
    "session.debug_layout_transformation",
    "session.model_external_initializers_file_folder_path",
)


class GraphOptimizationLevel(enum.IntEnum):
    """As onnxruntime's. vkcompute optimizes alike at every level."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """As onnxruntime's. It has no effect."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """As onnxruntime's. It has no effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True, kw_only=True, eq=False)
class SessionOptions:
    """As onnxruntime's. A session refuses those that would write a file."""

    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    enable_profiling: bool = False
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    intra_op_num_threads: int = 0
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    optimized_model_filepath: str | os.PathLike[str] = ""
    profile_file_prefix: str = "onnxruntime_profile_"
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)
    _sizes: dict[str, int] = field(default_factory=dict, init=False, repr=False)

    def add_session_config_entry(self, key: str, value: str, /) -> None:
        """Keep a setting."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str, /) -> str:
        """A setting that was added."""
        return _entry(self._entries, key)

    def add_free_dimension_override_by_name(self, name: str, size: int, /) -> None:
        """Fix the inputs' free size of this name."""
        if not isinstance(size, int) or size < 0:
            raise ValueError(f"the size {name!r} is a whole number from 0 up: got {size!r}")
        self._sizes[name] = size

    def add_free_dimension_override_by_denotation(self, denotation: str, size: int, /) -> NoReturn:
        """Refused."""
        _refuse("add_free_dimension_override_by_denotation", "Fix the size by its name")

    def add_initializer(self, name: str, ortvalue: object, /) -> NoReturn:
        """Refused."""
        _refuse("add_initializer", "Make the initializer an input too, and feed it")

    def add_external_initializers(self, names: object, ortvalues: object, /) -> NoReturn:
        """Refused."""
        _refuse("add_external_initializers", "Keep the data beside the model, and pass its path")

    def register_custom_ops_library(self, path: str, /) -> NoReturn:
        """Refused."""
        _refuse("register_custom_ops_library", "Such operators are code for onnxruntime itself")

    def _check(self) -> None:
        if self.optimized_model_filepath:
            _refuse("optimized_model_filepath", "Its optimized form is not an ONNX model")
        if self.enable_profiling:
            _refuse("enable_profiling", "Use `vkcompute.profile`")
        for key in _REFUSED_ENTRIES:
            if self._entries.get(key, "") not in ("", "0"):
                _refuse(key, "Leave it out")


@dataclass(slots=True, kw_only=True, eq=False)
class RunOptions:
    """As onnxruntime's. `terminate` refuses runs that have not yet begun."""

    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False
    terminate: bool = False
    _entries: dict[str, str] = field(default_factory=dict, init=False, repr=False)

    def add_run_config_entry(self, key: str, value: str, /) -> None:
        """Keep a setting."""
        self._entries[key] = value

    def get_run_config_entry(self, key: str, /) -> str:
        """A setting that was added."""
        return _entry(self._entries, key)

    def add_active_adapter(self, adapter: object, /) -> NoReturn:
        """Refused."""
        _refuse("add_active_adapter", "Feed the adapter's weights as inputs")


def _entry(entries: dict[str, str], key: str) -> str:
    if key not in entries:
        raise RuntimeError(f"the options have no entry {key!r}")
    return entries[key]


def _refuse(option: str, advice: str) -> NoReturn:
    raise _errors.NotImplemented(f"vkcompute does not have onnxruntime's {option}. {advice}")
