"""Where a product's sums go: to the fused epilogue, or, if K was split, to a second dispatch."""

from collections.abc import Sequence

from ..._dtypes import float32
from ..hook import Axis
from ..index import Index, row_major
from ..launch import Launch
from ..work import Work, ceil_divide, next_power_of_two

_THREADS = 256
_PARTS_PER_THREAD = 8


class Results:
    """For the `write` hook of one dispatch, which takes a layer and then `axes`.

    Layer `batch * splits + split` holds one batch's sums over one stretch of K.
    """

    def __init__(self, work: Work, batches: Axis, splits: int, axes: Sequence[Axis]) -> None:
        self._work = work
        self._batches = batches
        self._splits = splits
        self._axes = axes
        self._sizes = [len(axis.covered) for axis in axes]
        self.layers = len(batches.covered) * splits
        self._parts = work.scratch((self.layers, *self._sizes), float32)

    def define_write(self, launch: Launch, conditional: bool = False) -> None:
        """After the coordinates come the sums and, if `conditional`, whether they are wanted."""
        axes = [self._batches, *self._axes]
        if self._splits > 1:
            axes = [Axis(self.layers), *(Axis(len(a.covered), a.lanes) for a in self._axes)]
        hook = launch.hook("write", *axes)
        sums = hook.components(hook.argument(len(axes)))
        if conditional:
            hook.is_wanted = hook.argument(len(axes) + 1)
        if self._splits > 1:
            hook.store(self._parts, hook.index, hook.results(float32, sums))
        else:
            hook.finish(sums)

    def add_up(self) -> None:
        """Sum the parts in a fixed order, with `vecmat.comp` and its default vector of ones."""
        if self._splits == 1:
            return
        work, splits, batches = self._work, self._splits, self._batches
        count = self._parts.size // self.layers
        lanes = 4 if self._sizes[-1] % 4 == 0 else 1
        threads = work.threads(_THREADS)
        team = min(next_power_of_two(ceil_divide(splits, _PARTS_PER_THREAD)), threads // 8)
        launch = work.launch("vecmat")
        axes = (Axis(len(batches.covered)), Axis(splits), Axis(count, lanes))
        launch.reader("read_matrix", self._parts.whole(), *axes)
        hook = launch.hook("write", batches, Axis(count, lanes))
        batch, rest = hook.coordinates
        coordinates: list[Index] = []
        for axis in reversed(self._axes):
            rest, coordinate = hook.indexer.divmod(rest, len(axis.covered))
            coordinates.insert(0, coordinate.shifted(axis.covered.start))
        shape = [axis.size for axis in (batches, *self._axes)]
        hook.finish(hook.components(hook.argument(2)), row_major([batch, *coordinates], shape))
        launch.dispatch(
            len(batches.covered) * ceil_divide(count, threads // team * lanes),
            {"THREADS": threads, "TEAM": team, "LANES": lanes},
            {
                "columns": count,
                "depth": splits,
                "split_depth": splits,
                "splits": 1,
                "layers": len(batches.covered),
            },
        )
