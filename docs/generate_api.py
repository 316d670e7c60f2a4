"""Write `docs/api.md` from the signatures and docstrings of all that is public.

The dtypes are found by calling each function on a sketch's placeholders, so no device is needed.
"""

import enum
import inspect
import re
import textwrap
from collections import defaultdict
from pathlib import Path

import numpy as np

import vkcompute as vc
import vkcompute.onnx
from vkcompute._base.dtypes import DTYPES, complex64

INTRODUCTION = """\
# API reference

Generated from the code by `python docs/generate_api.py`. `help()` shows each full description.

The last column lists the dtypes that a function takes for its data, or can make. *Real* is all but
complex64. *Integers* are those of 8, 16, 32 and 64 bits, and *floats* are float16, bfloat16 and
float32. *Eager-only* functions cannot be part of `vc.compile` or a sketch. The dtypes of
`vkcompute.ops` are on the [operators page](operators.md).

Element-wise functions also take `out`, `where`, `dtype` and `casting`. The sections of NumPy's
names list no dtypes, as they follow NumPy. [Arrays](arrays.md) says how they differ.

The constants are `vc.e`, `vc.euler_gamma`, `vc.inf`, `vc.nan`, `vc.pi` and `vc.newaxis`.
"""

# Each module of `vkcompute._array` is a section. These are the titles that differ from its name.
TITLES = {
    "einstein": "Linear algebra",
    "elementwise": "Element-wise",
    "dtype_functions": "Dtypes",
    "conversion": "Creation",
}
PROBED = (*DTYPES, complex64)
DTYPE_GROUPS = {
    "all": set(PROBED),
    "real": set(DTYPES),
    "integers": {dtype for dtype in DTYPES if dtype.kind in "iu"},
    "floats": {dtype for dtype in DTYPES if dtype.kind == "f"},
}

# A function is probed with these values for the parameters that have no default.
DATA = {
    "A",
    "b",
    "a",
    "input",
    "key",
    "obj",
    "other",
    "query",
    "value",
    "weight",
    "x",
    "x1",
    "x2",
    "z",
}
VALUES = {
    **dict.fromkeys(["N", "k", "kernel_size", "n", "num", "num_groups", "output_size"], 2),
    **dict.fromkeys(["fill_value", "repeats", "scale", "shift", "start", "stop"], 1),
    **dict.fromkeys(["axes", "pad", "reps"], (1, 0)),
    **dict.fromkeys(["destination", "source"], 0),
    "norm_type": 2,
    "normalized_shape": (2,),
    "shape": (2, 2),
}
# Calls that do not follow from the parameters' names. `x` is a 2 x 2 placeholder.
CALLS = {
    "astype": lambda f, x: f(x, x.dtype),
    "batch_norm": lambda f, x: f(x, x[0], x[1]),
    "batched_nms": lambda f, x: f(x, x[0], x[0], 0.5),
    "box_iou": lambda f, x: f(boxes(x), boxes(x)),
    "clip_boxes_to_image": lambda f, x: f(boxes(x), 2),
    "concat": lambda f, x: f([x, x]),
    "crop_and_resize": lambda f, x: f(x[None, None], boxes(x), [0], 2),
    "cross": lambda f, x: f(x[0, [0, 1, 1]], x[1, [0, 1, 1]]),
    "cumulative_prod": lambda f, x: f(x[0]),
    "cumulative_sum": lambda f, x: f(x[0]),
    "decode_boxes": lambda f, x: f(boxes(x), boxes(x)),
    "dequantize": lambda f, x: f(x, 1.0, 0),
    "einsum": lambda f, x: f("ij,jk", x, x),
    "embedding": lambda f, x: f([0], x),
    "fuse_conv_bn_weights": lambda f, x: f(x, None, x[0], x[1]),
    "generate_proposals": lambda f, x: f(x[None], vc.stack([x] * 4), boxes(x), 2),
    "gru": lambda f, x: recurrent(f, x, gates=3),
    "index_add": lambda f, x: f(x, 0, [0, 0], x),
    "index_reduce": lambda f, x: f(x, 0, [0, 0], x, "amax"),
    "instance_norm": lambda f, x: f(x[None]),
    "interpolate": lambda f, x: f(x[None], 4),
    "local_response_norm": lambda f, x: f(x[None], 2),
    "lstm": lambda f, x: recurrent(f, x, gates=4),
    "multi_dot": lambda f, x: f([x, x]),
    "nms": lambda f, x: f(x, x[0], 0.5),
    "outer": lambda f, x: f(x[0], x[1]),
    "prelu": lambda f, x: f(x, x[0]),
    "quantize_weight": lambda f, x: f(vc.concat([x] * 16, axis=1)),
    "rnn_relu": lambda f, x: recurrent(f, x, gates=1),
    "rnn_tanh": lambda f, x: recurrent(f, x, gates=1),
    "roi_align": lambda f, x: f(x[None, None], [boxes(x)], 2),
    "roi_pool": lambda f, x: f(x[None, None], [boxes(x)], 2),
    "scatter_add": lambda f, x: f(x, 0, [[0]], x),
    "scatter_reduce": lambda f, x: f(x, 0, [[0]], x, "amax"),
    "searchsorted": lambda f, x: f(x[0], x),
    "stack": lambda f, x: f([x, x]),
    "take": lambda f, x: f(x, [0]),
    "take_along_axis": lambda f, x: f(x, [[0]]),
    "tensorinv": lambda f, x: f(x, 1),
    "tensorsolve": lambda f, x: f(x, x[0]),
    "threshold": lambda f, x: f(x, 0, 0),
    "where": lambda f, x: f(True, x, x),
}
WITHOUT_DATA = {"allocate", "compile", "default_device", "default_rng", "devices", "profile"}
WITHOUT_DATA |= {"prior_boxes", "transfer_guard"}


def boxes(x):
    return vc.reshape(x, (1, 4))


def recurrent(function, x, gates):
    return function(x[None], None, [vc.concat([x] * gates)] * 2, has_biases=False)


def call_with_defaults(function, x):
    parameters = inspect.signature(function).parameters
    if spatial := re.search(r"(\d)d$", function.__name__):
        x = vc.broadcast_to(x, (2,) * (int(spatial[1]) + 2))
    required = [p.name for p in parameters.values() if p.default is p.empty]
    values = VALUES | {"arrays": x} | ({"indices": vc.astype(x.real, vc.int32)} if spatial else {})
    arguments = [x if name in DATA else values[name] for name in required]
    makes_data = not any(argument is x for argument in arguments)
    return function(*arguments, **({"dtype": x.dtype} if makes_data else {}))


def dtypes_of(name, function):
    if name in WITHOUT_DATA or function.__module__.endswith(("dtype_functions", "inspection")):
        return ""
    if function.__module__.startswith(("vkcompute._numpy", "vkcompute.onnx")) or name == "diagonal":
        return ""
    if name == "positive":
        return "all, but bool only from NumPy 2.6 on"
    taken, refusal = set(), None
    for dtype in PROBED:
        with vc.Sketch() as sketch:
            x = sketch.input(vc.TensorInfo((2, 2), dtype))
            try:
                CALLS.get(name, call_with_defaults)(function, x)
                taken.add(dtype)
            except (TypeError, ValueError) as error:
                refusal = error
    if not taken:
        if "eager-only" in str(refusal):
            return "all; eager-only"
        raise RuntimeError(f"{name} took no dtype: add a call that suits it to CALLS") from refusal
    names = []
    for group, members in DTYPE_GROUPS.items():
        if members <= taken:
            names.append(group)
            taken -= members
    return ", ".join(names + [dtype.name for dtype in PROBED if dtype in taken])


def parameters_of(function):
    """The signature without annotations. Classes that users do not construct show none."""
    if function in (vc.Tensor, vc.Workload, vc.DeviceInfo) or not callable(function):
        return ""
    if function in (vkcompute.onnx.NodeArg, vkcompute.onnx.SessionOptions):
        return ""
    if inspect.isclass(function) and issubclass(function, Exception | enum.Enum):
        return ""
    parameters = [
        parameter.replace(annotation=parameter.empty)
        for parameter in inspect.signature(function).parameters.values()
        if parameter.name != "self"
    ]
    return re.sub(r"dtype\('(\w+)'\)", r"\1", str(inspect.Signature(parameters)))


def row(name, value, *more):
    summary = " ".join((inspect.getdoc(value) or "").split("\n\n")[0].split())
    cells = [f"`{name}{parameters_of(value)}`", summary, *more]
    return "| " + " | ".join(cell.replace("|", r"\|") for cell in cells) + " |"


def public(namespace):
    look_up = getattr if inspect.ismodule(namespace) else inspect.getattr_static
    return [
        (name, look_up(namespace, name))
        for name in dir(namespace)
        if not name.startswith("_") or name == "__array_namespace_info__"
    ]


def title_of(module, value):
    if module is not vc:
        return f"`{module.__name__}`"
    _, package, *rest = value.__module__.split(".")
    if package == "_numpy":
        return f"NumPy's {rest[0].replace('_', ' ')}"
    if package != "_array":
        return "Devices, tensors, fusion and errors"
    return TITLES.get(rest[0], rest[0].replace("_", " ").capitalize())


def reference():
    sections, aliases, borrowed = defaultdict(list), [], []
    for module in (vc, vc.fft, vc.linalg, vc.nn, vc.ops, vc.random, vkcompute.onnx):
        prefix = "vc" if module is vc else module.__name__.removeprefix("vkcompute.")
        for name, value in public(module):
            if value is vars(np).get(name) and not isinstance(value, float | None):
                borrowed.append(f"`vc.{name}`")
            elif module is vc and callable(value) and getattr(value, "__name__", name) != name:
                aliases.append(f"| `vc.{name}` | `vc.{value.__name__}` |")
            elif inspect.isfunction(value):
                line = row(f"{prefix}.{name}", value, dtypes_of(name, value))
                sections[title_of(module, value)].append(line)
            elif inspect.isclass(value):
                sections[title_of(module, value)].append(row(f"{prefix}.{name}", value, ""))
    lines = [INTRODUCTION]
    for title in sorted(
        sections, key=lambda title: (title[0] == "`", title[:5] == "NumPy", "," not in title, title)
    ):
        lines += [f"## {title}", "", "| Name | Summary | Dtypes |", "|---|---|---|"]
        lines += [*sections[title], ""]
    lines += ["## Other names", "", "| Name | The same as |", "|---|---|", *aliases, ""]
    lines += [textwrap.fill(f"These are NumPy's own: {', '.join(borrowed)}.", 100), ""]
    shared = [f"`{name}`" for name, value in public(vc.random) if inspect.ismethod(value)]
    lines += [
        textwrap.fill(f"`vc.random` has these of one `RandomState`: {', '.join(shared)}.", 100),
        "",
    ]
    lines += ["## Methods and properties", "", "| Name | Summary |", "|---|---|"]
    for owner in (
        vc.Tensor,
        vc.Device,
        vc.Sketch,
        vc.Workload,
        vc.random.Generator,
        vc.random.RandomState,
        vkcompute.onnx.InferenceSession,
        vkcompute.onnx.IOBinding,
        vkcompute.onnx.OrtValue,
        vkcompute.onnx.RunOptions,
        vkcompute.onnx.SessionOptions,
    ):
        lines += [
            row(f"{owner.__name__}.{name}", getattr(owner, name))
            for name, member in public(owner)
            if not (owner is vc.random.RandomState and hasattr(vc.random.Generator, name))
            if inspect.isfunction(member) or isinstance(member, property | classmethod)
        ]
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    Path(__file__).with_name("api.md").write_text(reference(), encoding="utf-8")
