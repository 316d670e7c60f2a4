"""The soak command and the Dask example."""

import re

import pytest

from tests.project.processes import python


@pytest.mark.tiers
def test_a_short_soak_stays_flat(device):
    if re.search(r"llvmpipe Mesa (1\d|2[0-5])\.", device.info.driver):
        pytest.skip("this lavapipe leaks memory of its own")
    arguments = ["--calls", 1600, "--cycles", 6, "--plans", 32]
    output = python("benchmarks/soak.py", *arguments).stdout
    assert output.count("host bytes") == 2 and "GREW" not in output


@pytest.mark.host
@pytest.mark.no_wine  # Dask waits for ever for a coarse tick of Wine's clock
def test_dask_workers_process_chunks_on_devices_of_their_own(tmp_path):
    output = python("examples/dask_chunks.py", DASK_TEMPORARY_DIRECTORY=tmp_path).stdout
    assert len(set(re.findall(r"(127\.0\.0\.1:\d+): <Device", output))) == 2
    assert float(re.search(r"8 chunks; largest difference from NumPy: (\S+)", output)[1]) < 1e-5
