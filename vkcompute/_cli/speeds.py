"""A few speeds for a bug report, which take about a second each."""

from collections.abc import Callable
from functools import partial

from .. import _array as gpu
from .._bench.harness import random, seconds_per_call
from .._device.device import Device

_SIDES = {"software": 256, "discrete": 4096}
_OTHER_SIDE = 2048


def speeds(device: Device) -> dict[str, Callable[[], str]]:
    """For each name, what measures it."""
    side = _SIDES.get(device.info.kind, _OTHER_SIDE)
    timed = partial(seconds_per_call, synchronize=device.synchronize)
    upload = partial(gpu.asarray, device=device)
    host = random((side, side))

    def bandwidth(call: Callable[[], object], passes: int = 1) -> str:
        return f"{passes * host.nbytes / timed(call) / 1e9:,.2f} GB/s"

    def product(dtype: str) -> str:
        x = upload(host.astype(dtype))
        return f"{2 * side**3 / timed(lambda: x @ x) / 1e9:,.1f} GFLOP/s"

    def round_trip() -> str:
        x = upload(host[0, :4])
        return f"{timed(lambda: gpu.negative(x).numpy()) * 1e6:,.0f} us"

    return {
        "a tiny call, and reading it": round_trip,
        f"upload, {side} x {side}": lambda: bandwidth(partial(upload, host)),
        f"download, {side} x {side}": lambda: bandwidth(upload(host).numpy),
        f"negative, {side} x {side}": lambda: bandwidth(partial(gpu.negative, upload(host)), 2),
        f"matmul, float32, {side} x {side}": partial(product, "float32"),
        f"matmul, float16, {side} x {side}": partial(product, "float16"),
    }
