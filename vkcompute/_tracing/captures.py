"""Tracing a function while noting what it takes from outside, and what it changes there."""

import contextvars
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from types import FunctionType
from typing import Any

from .._base.errors import warn
from .._base.sizes import Tracked, example
from .._device.device import Storage
from .._tensor.tensor import Symbolic, Tensor, inspected
from .graph import Variable
from .reads import Reads
from .references import UNBOUND, Link, references
from .trace import Trace
from .trees import map_leaves, outer_state
from .watch import NOT_PLAIN, Watch

_MOST_LINKS = 100_000  # a search must end soon even if the function can reach a data set
STATE_ADVICE = "keep it in a list or dict that is given as `state=`, such as `vars(self)`"


class _Search:
    """All that can be reached from some roots, nearest first, whether or not the code names it."""

    def __init__(self, roots: list[Any], passed: Collection[int], result: Any = None) -> None:
        self.reads = Reads(roots, passed, _MOST_LINKS)
        reached = list({id(root): root for root in (*roots, *outer_state(result))}.values())
        self.referrers: dict[int, list[tuple[Any, Link | None]]] = {id(x): [] for x in reached}
        """By an object's id: the objects that refer to it."""
        budget = _MOST_LINKS
        for owner in reached:
            for value, link in references(owner, self.reads.in_modules):
                budget -= 1
                if id(value) not in self.referrers:
                    self.referrers[id(value)] = []
                    reached.append(value)
                is_passed = link is not None and id(link.container) in passed
                self.referrers[id(value)].append((owner, None if is_passed else link))
            if budget < 0:
                break
        self.is_whole = budget >= 0
        self.tensors = [x for x in reached if type(x) is Tensor]

    def paths_to(self, tensors: Iterable[Tensor]) -> list[tuple[Any, Link]]:
        """Each link on the way, after its owner."""
        on_a_path: list[Any] = list(tensors)
        seen, links = set(map(id, on_a_path)), []
        for value in on_a_path:
            for owner, link in self.referrers[id(value)]:
                links += [(owner, link)] if link else []
                if id(owner) not in seen:
                    seen.add(id(owner))
                    on_a_path.append(owner)
        return links

    def watch(self, trace: Trace, used: Collection[Storage], *more: tuple[str, Link]) -> Watch:
        """Of all that the code reads, and of the paths to the `used` tensors."""
        paths = self.paths_to(x for x in self.tensors if x._storage in used)
        links = [*more, *((link.label(owner), link) for owner, link in paths)]
        return Watch(self.reads, links, trace.captured, used)


def watched_trace(
    make_trace: Callable[[], Trace], roots: list[Any], passed: Collection[int], is_trial: bool
) -> Trace:
    """A trace, with a `watch` of what it depends on.

    `passed` has the ids of the containers whose items are arguments of the trace. After a trial
    that raises the function is called again, so what it changed is put back.
    """
    before, seen = _Search(roots, passed), set[Storage | Symbolic]()
    for name in before.reads.type_testers if is_trial else ():
        raise TypeError(f"{name} may test a number with `type`, in place of `isinstance`")
    context = contextvars.copy_context()  # which is left wherever Ctrl-C strikes
    context.run(inspected.set, seen)
    try:
        trace = context.run(make_trace)
    except Exception:
        if is_trial:
            _restore(link for _, link in (*before.reads.links, *before.reads.counters))
        raise
    used = trace.captured | {storage for storage in seen if isinstance(storage, Storage)}
    after = _Search(roots, passed, trace.result)
    _check_no_placeholder_is_stored(trace, before, after)
    changed = [*before.watch(trace, used).changes(by_the_function=True)]
    changed += [(name, NOT_PLAIN) for name in before.reads.generators_drawn_from()]
    for name, link in (*after.reads.links, *after.reads.assigned):
        if Tracked in map(type, link.value if type(link.value) is tuple else [link.value]):
            trace.refusal = f"a size that is stored in `{name}`"
            link._replace(value=map_leaves(example, link.value)).restore()
    if trace.refusal:
        after = _Search(roots, passed, trace.result)
    trace.watch = after.watch(trace, used, *after.reads.assigned)
    trace.watch.spoilt_by = changed
    trace.watch.start()

    if not after.is_whole and used - {x._storage for x in after.tensors}:
        warn(
            "a compiled function reaches too many objects for all its captured tensors to be "
            "found, so it will not notice every rebinding of those: pass them as arguments"
        )
    for name in after.reads.unwatched:
        warn(
            f"`{name}` is too large to compare on each call, or another library's array, so a "
            "compiled function will not notice a change inside it. Make it a tensor, a tuple or a "
            "read-only NumPy array, or pass it as an argument"
        )
    for name, link in before.reads.counters if not changed else ():
        if link.current() is not link.value:
            warn(f"`{name}` counts traces, not compiled calls. To count calls, {STATE_ADVICE}")
    return trace


def _restore(links: Iterable[Link]) -> None:
    for link in links:
        with suppress(*UNBOUND):
            if link.current() is not link.value:
                link.restore()


def _check_no_placeholder_is_stored(trace: Trace, before: _Search, after: _Search) -> None:
    """One may be appended to a list that the function names: that is how people look at a trace."""
    placeholders = [
        x for x in after.tensors if type(x._storage) is Variable and x._storage.graph is trace.graph
    ]
    if not placeholders:
        return
    old = {link.place: link for x in before.referrers.values() for _, link in x if link}

    def is_appended(owner: Any, link: Link | None) -> bool:
        is_named = FunctionType in [type(holder) for holder, _ in after.referrers[id(owner)]]
        return type(owner) is list and is_named and link is not None and link.place not in old

    if all(is_appended(*referrer) for x in placeholders for referrer in after.referrers[id(x)]):
        return
    paths = after.paths_to(placeholders)
    name = next((link.label(owner) for owner, link in paths if link.role != "item"), "?")
    for owner, link in paths:  # a refused call must leave the user's state as it was
        is_new = before.is_whole and id(owner) in before.referrers and link.place not in old
        if is_new and type(link.container) is dict:
            link.container.pop(link.key, None)
    stored = (old[link.place] for _, link in paths if link.place in old)
    _restore([*stored, *(link for _, link in before.reads.links)])
    raise TypeError(
        f"a compiled function stored a placeholder in `{name}`, which later calls would not "
        f"update. Return it, write it into a tensor with `old[...] = new`, or {STATE_ADVICE}"
    )
