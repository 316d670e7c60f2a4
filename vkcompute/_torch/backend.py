"""What dynamo calls, and what it gets back."""

import threading
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch

from .export import Export
from .fast_paths import spell_out_fast_paths
from .signature import Signature

KEPT_EXPORTS = 8

_exporting = threading.Lock()  # PyTorch's exporter changes global state


def compile_graph(
    graph: torch.fx.GraphModule,
    example_inputs: Sequence[Any],
    *,
    mode: str | None = None,
    options: Mapping[str, Any] | None = None,
) -> Callable[..., list[Any]]:
    """`options` are `device`, `precision` and `trust_versions`. `mode` tunes other backends."""
    signature = Signature(graph.graph)
    spell_out_fast_paths(graph)
    exports: deque[Export] = deque(maxlen=KEPT_EXPORTS)

    def run(*arguments: Any) -> list[Any]:
        export = next((x for x in list(exports) if x.fits(arguments)), None)
        if export is None:  # not before now, since the exporter cannot run inside dynamo
            with _exporting:
                export = Export(graph, signature, arguments, options or {})
            exports.appendleft(export)
        results = export.run(arguments)
        for i in signature.numbers:
            results[i] = results[i].item()
        for i, view in signature.views.items():
            results[i] = signature.make_view(view, [*arguments, *results])
        return results

    return run
