"""Where a product's sums go: to the fused epilogue, or, if K was split, to a second dispatch."""

from collections.abc import Sequence

from ..._base.dtypes import float32
from ..._base.integers import ceil_divide, next_power_of_two
from ..._base.layout import Span
from ..._base.sizes import is_multiple
from ..._hooks.body import Value
from ..._hooks.cursor import Axis
from ..._hooks.hook import Hook, Store
from ..._hooks.index import Index, row_major
from ..._hooks.launch import Launch
from ..._hooks.work import Work

_THREADS = 256
_PARTS_PER_THREAD = 8


class Results:
    """For the `write` hook of one dispatch, which takes a layer and then `axes`.

    Layer `batch * splits + split` holds one batch's sums over one stretch of K.
    """

    def __init__(self, work: Work, batches: Axis, splits: int, axes: Sequence[Axis]) -> None:
        self._work = work
        self._batches = batches
        self.splits = splits
        self._axes = axes
        self._sizes = [axis.covered.size for axis in axes]
        self.lanes = axes[-1].lanes
        self.layers = batches.covered.size * splits
        self._parts = work.scratch((self.layers, *self._sizes), float32)

    def define_write(self, launch: Launch) -> None:
        """Define `write(layer, coordinates..., sums)`."""
        hook = launch.hook("write", *self._hook_axes())
        for store in self._stores(hook, hook.argument(1 + len(self._axes))):
            hook.store(*store)

    def define_write_of_pieces(self, launch: Launch, pieces: int, layers: Span | None) -> None:
        """Define `write` as `shaders/matmul/matmul.glsl` declares it, for its first `pieces`.

        If K is split, the dispatch may have only some of the `layers`.
        """
        body = launch.body("write")
        layer, rows, column, wanted, sums = (body.emit("argument", detail=i) for i in range(5))
        axes, pending = self._hook_axes(layers), []
        for piece in range(pieces):
            row, is_wanted, own = (
                body.emit("extract", x, detail=piece) for x in (rows, wanted, sums)
            )
            hook = Hook(launch.bindings, body, axes, [layer, row, column], is_wanted)
            pending += [(hook, store) for store in self._stores(hook, own)]
        arrived = body.after_loads() if pieces > 1 else None
        for hook, store in pending:
            only_if = [body.all_of([arrived, x]) for x in store.only_if or [None] * hook.lanes]
            hook.store(*store._replace(only_if=only_if))

    def _hook_axes(self, layers: Span | None = None) -> list[Axis]:
        if self.splits == 1:
            return [self._batches, *self._axes]
        within = (Axis(axis.covered.size, axis.lanes) for axis in self._axes)
        return [Axis(self.layers, part=layers), *within]

    def _stores(self, hook: Hook, sums: Value) -> list[Store]:
        if self.splits == 1:
            return hook.stores_for(hook.components(sums))
        return [Store(self._parts, hook.index, hook.results(float32, hook.components(sums)))]

    def add_up(self) -> None:
        """Sum the parts in a fixed order, with `vecmat.comp` and its default vector of ones."""
        if self.splits == 1:
            return
        work, splits, batches = self._work, self.splits, self._batches
        count = self._parts.size // self.layers
        lanes = 4 if is_multiple(self._sizes[-1], 4) else 1
        threads = work.threads(_THREADS)
        team = min(next_power_of_two(ceil_divide(splits, _PARTS_PER_THREAD)), threads // 8)
        launch = Launch(work, "vecmat")
        axes = (Axis(batches.covered.size), Axis(splits), Axis(count, lanes))
        launch.reader("read_matrix", self._parts.whole(), *axes)
        hook = launch.hook("write", batches, Axis(count, lanes))
        batch, rest = hook.coordinates
        coordinates: list[Index] = []
        for axis in reversed(self._axes):
            rest, coordinate = hook.indexer.divmod(rest, axis.covered.size)
            coordinates.insert(0, coordinate.shifted(axis.covered.start))
        shape = [axis.size for axis in (batches, *self._axes)]
        hook.finish(hook.components(hook.argument(2)), row_major([batch, *coordinates], shape))
        launch.dispatch(
            batches.covered.size * ceil_divide(count, threads // team * lanes),
            {"THREADS": threads, "TEAM": team, "LANES": lanes},
            {
                "columns": count,
                "depth": splits,
                "split_depth": splits,
                "splits": 1,
                "layers": batches.covered.size,
            },
        )
