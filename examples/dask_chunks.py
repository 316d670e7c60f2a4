"""Process an array in chunks on a Dask cluster, each worker with a device of its own.

With several GPUs, the workers share them out. For several machines, connect `Client` to your
scheduler instead of a `LocalCluster`: nothing else changes.
"""

import dask.array as da
import numpy as np
from dask.distributed import Client, LocalCluster, get_worker

import vkcompute as vc
from vkcompute import nn

WORKERS = 2


@vc.compile
def classify(features, weights):
    return nn.softmax(features @ weights)


def device_of(worker):
    """Numbered workers take turns among the discrete GPUs."""
    gpus = [info for info in vc.devices() if info.kind == "discrete"]
    if not gpus or not isinstance(worker.name, int):
        return vc.default_device()
    return vc.Device(gpus[worker.name % len(gpus)])


def process(chunk, model, weights):
    """The compiled function and the tensor arrive by pickle."""
    device = device_of(get_worker())
    return model(vc.asarray(chunk, device=device), weights.to_device(device)).numpy()


def main():
    rng = np.random.default_rng(0)
    features = rng.standard_normal((8192, 64), np.float32)
    weights = rng.standard_normal((64, 10), np.float32)

    # Dask starts its workers with `spawn`. A forked process could not use Vulkan.
    cluster = LocalCluster(
        n_workers=WORKERS,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    )
    with cluster, Client(cluster) as client:
        chunks = da.from_array(features, chunks=(1024, -1))
        # The scheduler unpickles what a task holds, and may have no GPU. This goes past it.
        shared = client.scatter(vc.asarray(weights), broadcast=True)
        result = chunks.map_blocks(
            process, model=classify, weights=shared, chunks=(1024, 10), meta=features[:0]
        ).compute()
        for name, device in client.run(lambda dask_worker: repr(device_of(dask_worker))).items():
            print(f"{name}: {device}")

    scores = np.exp(features.astype(np.float64) @ weights)
    error = np.abs(result - scores / scores.sum(axis=1, keepdims=True)).max()
    print(f"{chunks.numblocks[0]} chunks; largest difference from NumPy: {error:.1e}")


if __name__ == "__main__":
    main()
