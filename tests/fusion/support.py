from unittest import mock

import vkcompute as vc


def floats(*shape):
    return vc.TensorInfo(shape, vc.float32)


def sketch_of(function, *infos):
    sketch = vc.Sketch()
    with sketch:
        results = function(*map(sketch.input, infos))
    for result in results if isinstance(results, tuple | list) else [results]:
        sketch.output(result)
    return sketch


def workload_of(function, *infos):
    return sketch_of(function, *infos).compile()


def plan_of(function, *infos):
    """A workload that can only be looked at, and so costs the driver nothing."""
    with mock.patch.object(vc.default_device()._runtime, "prepare"):
        return workload_of(function, *infos)


def shaders_of(workload):
    return [dispatch.shader for dispatch in workload._plan.schedule.dispatches]
