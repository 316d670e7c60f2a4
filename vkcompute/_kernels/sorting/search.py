"""Planning binary searches: `shaders/sorting/search.comp`."""

from dataclasses import dataclass

from ..._base.integers import ceil_divide
from ..._base.layout import Span
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import Work
from ..._nodes.node import Node, View

_THREADS = 256


@dataclass(frozen=True)
class SearchSorted(Primitive):
    """For each key of the second operand, how many sorted keys of the first are smaller."""

    after_equals: bool
    """Equal keys count too."""

    def plan(self, work: Work, node: Node) -> None:
        elements, queries = node.operands
        threads = work.threads(_THREADS)

        def launch(part: Span) -> None:
            launch, query_axis = Launch(work, "search"), Axis(node.size, part=part)
            _return_key(launch.hook("element_key", Axis(elements.layout.size)), elements)
            _return_key(launch.hook("query_key", query_axis), queries)
            hook = launch.hook("finish", query_axis)
            hook.finish([hook.argument(1)])
            launch.dispatch(
                ceil_divide(part.size, threads),
                constants={"THREADS": threads, "AFTER_EQUALS": self.after_equals},
                push={"queries": part.size, "elements": elements.layout.size},
            )

        work.in_parts(node.size, launch, multiple=threads)


def _return_key(hook: Hook, keys: View) -> None:
    hook.returns(hook.body.call("to_uint64", hook.read(keys).values[0]))
