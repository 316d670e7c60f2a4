"""Random numbers. Each node has a generator, so each run of a session draws fresh ones."""

from typing import Any

from ... import _array as gpu
from ..._base.dtypes import float32
from ...random import default_rng
from .._graph import Array, OnnxNode
from .registry import DTYPES, Call, refuse_double, translates


def _generator(node: OnnxNode) -> dict[str, Any]:
    seed = node.attributes.get("seed")
    return {"generator": default_rng(seed if seed is None else int(float32.type(seed).view("u4")))}


_TRAITS = {"derives": _generator, "refuses": refuse_double, "halved_dtype": float32}


@translates("RandomNormal", "RandomUniform", **_TRAITS)
@translates("RandomNormalLike", "RandomUniformLike", inspects=(0,), **_TRAITS)
def draw(op: Call, like: Array = None) -> Array:
    shape = tuple(op["shape"]) if like is None else like.shape
    dtype = DTYPES[op["dtype"]] if op.get("dtype") else like.dtype
    op.check_fits(shape, dtype)
    if op.node.op_type.startswith("RandomNormal"):
        return op["generator"].normal(op["mean"], abs(op["scale"]), shape, dtype=dtype)
    return op["generator"].uniform(op["low"], op["high"], shape, dtype=dtype)


@translates("Bernoulli", **_TRAITS)
def bernoulli(op: Call, chances: Array) -> Array:
    dtype = DTYPES.get(op.get("dtype"), chances.dtype)
    return op.cast(op["generator"].random(chances.shape) < chances, dtype)


@translates("Multinomial", **_TRAITS)
def multinomial(op: Call, logits: Array) -> Array:
    """The class with the largest logit, once each has had Gumbel noise added."""
    if logits.ndim != 2 or op["sample_size"] < 1:
        raise ValueError("it takes a matrix, and a positive sample_size")
    shape = (logits.shape[0], op["sample_size"], logits.shape[1])
    noise = -gpu.log(-gpu.log(op["generator"].random(shape)))
    return op.cast(gpu.argmax(op.widened(logits)[:, None] + noise, axis=2), DTYPES[op["dtype"]])
