"""Planning binary searches: `shaders/search.comp`."""

from dataclasses import dataclass

from .._integers import ceil_divide
from .hook import Axis, Hook
from .nodes import Node, Primitive, View
from .work import Work

_THREADS = 256


@dataclass(frozen=True)
class SearchSorted(Primitive):
    """For each key of the second operand, how many sorted keys of the first are smaller."""

    after_equals: bool
    """Equal keys count too."""

    def plan(self, work: Work, node: Node) -> None:
        elements, queries = node.operands
        threads = work.threads(_THREADS)

        def launch(part: range) -> None:
            launch, query_axis = work.launch("search"), Axis(node.size, part=part)
            _return_key(launch.hook("element_key", Axis(elements.layout.size)), elements)
            _return_key(launch.hook("query_key", query_axis), queries)
            hook = launch.hook("finish", query_axis)
            hook.finish([hook.argument(1)])
            launch.dispatch(
                ceil_divide(len(part), threads),
                constants={"THREADS": threads, "AFTER_EQUALS": self.after_equals},
                push={"queries": len(part), "elements": elements.layout.size},
            )

        work.in_parts(node.size, launch, multiple=threads)


def _return_key(hook: Hook, keys: View) -> None:
    hook.returns(hook.body.call("to_uint64", hook.read(keys).values[0]))
