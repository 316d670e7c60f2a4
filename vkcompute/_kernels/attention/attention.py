"""Planning attention: the kernels in `shaders/attention/`."""

import math
from dataclasses import dataclass

from ..._base.dtypes import bool_, float16, float32
from ..._base.errors import DeviceError
from ..._base.integers import ceil_divide
from ..._base.layout import Layout, Span
from ..._base.sizes import smaller, step
from ..._hooks.cursor import Axis
from ..._hooks.launch import Launch
from ..._hooks.primitive import Primitive
from ..._hooks.work import LOOP_LIMIT, Work
from ..._nodes.node import Node, View
from ..map import launch_map
from .tiles import Problem, choose_tiles

# With fewer tiles than compute units, the keys are cut into segments that run side by side.
_GROUPS_PER_UNIT = 2
_SHORTEST_SEGMENT = 256
_MOST_PARALLEL_SEGMENTS = 64
# For a few queries, one block is worth a segment, once the blocks are worth a second dispatch.
_MOST_BLOCKS_IN_ONE_DISPATCH = 4
# Segments' partial results take no more than this: the queries take turns.
_MOST_PARTIAL_BYTES = 1 << 27
_MERGE_THREADS = 128
_MERGE_TEAM = 16  # for a few queries, whose merge would otherwise be a few long loops
_FLOPS_TO_WEIGH = 16  # one score
_MATRIX_SPEEDUP = 4


@dataclass(frozen=True)
class Attention(Primitive):
    """The result is (batch, query, head, column), so that joining the heads is a view.

    The operands are the queries, keys, values and perhaps a mask. Their elements are numbered as
    (batch, head, row, column), however their leading axes are cut.
    """

    scale: float
    is_causal: bool
    sharing_heads: int
    """How many neighbouring heads have the same keys and values."""
    scratch_bindings = 1

    def rereads(self, node: Node, operand: int) -> bool:
        """Few queries pass over the keys and values about once, but the heads share a mask."""
        return operand > 2 or not self.problem(node).has_few_queries

    def problem(self, node: Node) -> Problem:
        batches, queries, heads, value_size = node.shape
        keys, head_size = node.operands[1].shape[-2:]
        sizes = (batches * heads, queries, keys, head_size, value_size)
        masks_scores = any(mask.layout.strides[-2] != 0 for mask in node.operands[3:])
        return Problem(*sizes, self.sharing_heads, masks_scores)

    def plan(self, work: Work, node: Node) -> None:
        planner = _Planner(self, work, node)
        planner.plan_in_parts([Span(0, size) for size in planner.outer_shape], axis=0)


def _segments(
    tiles: int, units: int, keys: int, block_keys: int, most_blocks: int, has_few_queries: bool
) -> int:
    blocks = ceil_divide(keys, block_keys)
    if has_few_queries:
        worthwhile = blocks if blocks > _MOST_BLOCKS_IN_ONE_DISPATCH else 1
    else:
        worthwhile = keys // _SHORTEST_SEGMENT
    wanted = min(_GROUPS_PER_UNIT * units // tiles, worthwhile, _MOST_PARALLEL_SEGMENTS)
    segments = max(wanted if tiles < units else 1, ceil_divide(blocks, most_blocks))
    return ceil_divide(blocks, ceil_divide(blocks, segments))


class _Planner:
    def __init__(self, operation: Attention, work: Work, node: Node) -> None:
        self._operation, self._work = operation, work
        self._query, self._key, self._value, *masks = node.operands
        self._mask = masks[0] if masks else None
        batches, queries, heads, _ = node.shape
        self.outer_shape = (batches, heads, queries)
        self._problem = operation.problem(node)
        self._keys = self._problem.keys
        self._tiles = choose_tiles(work, self._problem, is_half=self._query.dtype == float16)
        self._segments = self._choose_segments()
        buffers = {view.node for view in node.operands if not work.computes(view.node)}
        if len(buffers) >= work.info.limits.bindings:
            self._join_keys_and_values()

    def _choose_segments(self) -> int:
        tiles, units = self._tiles, self._work.compute_units
        count, blocks = tiles.count(self._problem), ceil_divide(self._keys, tiles.keys)
        if tiles.most_blocks * (LOOP_LIMIT // 2) < blocks:
            raise DeviceError(
                f"attention to {self._keys:,} keys of size {self._problem.head_size:,} is past "
                f"the limit of {LOOP_LIMIT:,} loop iterations for a thread"
            )
        is_few = self._tiles.is_for_few_queries
        return step(_segments, count, units, self._keys, tiles.keys, tiles.most_blocks, is_few)

    def _join_keys_and_values(self) -> None:
        """Copy both into one buffer, for a device that has no binding left for the result."""
        key, value = self._key, self._value
        rows, split = math.prod(key.shape[:-1]), key.shape[-1]
        joined = self._work.scratch((rows, split + value.shape[-1]), key.dtype)
        layout = Layout.contiguous(joined.shape)
        self._key = View(joined, layout.slice_axis(1, slice(split)))
        self._value = View(joined, layout.slice_axis(1, slice(split, None)))
        self._copy(key, self._key)
        self._copy(value, self._value)

    def _copy(self, source: View, target: View) -> None:
        def copy_part(part: Span) -> None:
            launch = Launch(self._work, "map")
            hook = launch.hook("compute", Axis(1), Axis(target.layout.size, part=part))
            position = hook.indexer.locate(target.layout, hook.index)
            hook.store(target.node, position, hook.read(source))
            launch_map(launch, rows=1, columns=part.size, lanes=1)

        self._work.in_parts(target.layout.size, copy_part)

    def plan_in_parts(self, parts: list[Span], axis: int) -> None:
        """Split the batches as far as the limits ask; if one is too much the heads, and so on."""

        multiple = (1, self._tiles.heads, self._tiles.queries)[axis]

        def plan(part: Span) -> None:
            narrowed = [*parts[:axis], part, *parts[axis + 1 :]]
            if part.size == multiple and axis + 1 < len(parts):
                self.plan_in_parts(narrowed, axis + 1)
            else:
                self._plan(
                    *(Axis(n, part=p) for n, p in zip(self.outer_shape, narrowed, strict=True))
                )

        self._work.in_parts(parts[axis].size, plan, multiple)

    def _plan(self, batches: Axis, heads: Axis, queries: Axis) -> None:
        results = (batches, queries, heads, Axis(self._problem.value_size, 4))
        sizes = {"batches": batches, "queries": queries, "heads": heads}
        counts = {name: axis.covered.size for name, axis in sizes.items()}
        launch = self._reading_launch(batches, heads, queries)
        if self._segments == 1:
            launch.writer("write", *results)
            self._dispatch(launch, counts, queries.covered.start)
            return
        vectors = ceil_divide(self._problem.value_size, 4)
        partials = self._work.scratch((self._segments, *counts.values(), 4 * vectors + 4), float32)
        if 4 * partials.size > _MOST_PARTIAL_BYTES:
            self._work.exceed(
                f"attention to {self._keys:,} keys needs {4 * partials.size:,} bytes for partial "
                f"results at once, but the limit is {_MOST_PARTIAL_BYTES:,}"
            )
        axes = (*map(Axis, partials.shape[:-1]), Axis(partials.shape[-1], 4))
        hook = launch.hook("write_partial", *axes)
        values = hook.results(float32, hook.components(hook.argument(len(axes))))
        hook.store(partials, hook.index, values)
        self._dispatch(launch, counts, queries.covered.start)

        merge = Launch(self._work, "attention_merge")
        merge.reader("read_partial", partials.whole(), *axes)
        merge.writer("write", *results)
        team = _MERGE_TEAM if self._tiles.is_for_few_queries else 1
        shuffle_width = min(self._work.shuffle_width, _MERGE_THREADS)
        merge.dispatch(
            ceil_divide(math.prod(counts.values()) * vectors, _MERGE_THREADS // team),
            {"THREADS": _MERGE_THREADS, "SHUFFLE_WIDTH": shuffle_width, "TEAM": team},
            counts | {"vectors": vectors, "segments": self._segments},
        )

    def _reading_launch(self, batches: Axis, heads: Axis, queries: Axis) -> Launch:
        launch, packed = Launch(self._work, self._tiles.shader), self._tiles.uses_matrices
        for name, view, rows in [
            ("read_query", self._query, queries),
            ("read_key", self._key, Axis(self._keys)),
            ("read_value", self._value, Axis(self._keys)),
        ]:
            axes = (batches, heads, rows, Axis(view.shape[-1], 8 if packed else 4))
            if packed:
                hook = launch.hook(name, *axes)
                words = hook.read(view).zeroed_unless(hook.in_range).words
                hook.returns(hook.vector(words, "uvec4"))
            else:
                launch.reader(name, view, *axes)
        if self._mask is not None:
            hook = launch.hook(
                "read_mask", batches, heads, queries, Axis(self._keys, 4 if packed else 1)
            )
            values = hook.read(self._mask).values
            if self._mask.dtype == bool_:
                values = [hook.body.call("to_float", value) for value in values]
            hook.returns(hook.vector(values))
        return launch

    def _dispatch(self, launch: Launch, counts: dict[str, int], first_query: int) -> None:
        tiles, is_causal = self._tiles, self._operation.is_causal
        part = self._problem._replace(
            heads=counts["batches"] * counts["heads"], queries=counts["queries"]
        )
        seen = smaller(self._keys, first_query + part.queries // 2 + 1) if is_causal else self._keys
        constants = {
            "MASK": 0 if self._mask is None else 1 if self._mask.dtype == bool_ else 2,
            "MASKS_KEYS": self._mask is not None and not part.masks_scores,
            "CAUSAL": is_causal,
            "SEGMENTED": self._segments > 1,
            "TILE_HEADS": tiles.heads,
            "TILE_QUERIES": tiles.queries,
            "TILE_COLUMNS": tiles.columns,
            "BLOCK_KEYS": tiles.keys,
            "HEAD_SIZE": part.head_size,
            "VALUE_SIZE": part.value_size,
        }
        segment_length = ceil_divide(self._keys, self._segments * tiles.keys) * tiles.keys
        push = {
            "scale": self._operation.scale,
            "first_query": first_query,
            "keys": self._keys,
            "segment_length": 0 if self._tiles.is_for_few_queries else segment_length,
            "segments": self._segments,
        }
        scores = tiles.count(part) * tiles.heads * tiles.queries * seen  # with the tiles' padding
        speedup = _MATRIX_SPEEDUP if tiles.uses_matrices else 1
        launch.dispatch(
            tiles.count(part) * self._segments,
            constants | tiles.constants,
            push | counts,
            flops=2 * part.heads * part.queries * seen * (part.head_size + part.value_size),
            spent_flops=scores
            * (2 * (part.head_size + tiles.columns) + _FLOPS_TO_WEIGH)
            // speedup,
            pin_subgroup_size=tiles.uses_matrices,
        )
