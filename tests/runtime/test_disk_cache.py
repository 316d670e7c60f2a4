import os

import numpy as np
import pytest

import vkcompute as vc
from tests.support import assert_same
from vkcompute._runtime.api import ffi
from vkcompute._runtime.direct import disk_cache
from vkcompute._runtime.direct.disk_cache import DiskCache, cache_folder

from .fakes import Driver, ramp

pytestmark = pytest.mark.host
COMPILED = b"machine code " * 10


def run_on_a_caching_driver():
    """The data that the driver was given. Software drivers save nothing, so this one pretends."""
    given = []

    def create(real, device, info, *rest):
        given.append(ffi.buffer(info.pInitialData, info.initialDataSize)[:])
        info.initialDataSize = 0
        return real(device, info, *rest)

    def get_data(real, device, cache, size, data):
        size[0] = len(COMPILED)
        if data != ffi.NULL:
            ffi.memmove(data, COMPILED, len(COMPILED))
        return 0

    with vc.Device(runtime="direct") as device:
        driver = Driver(device._runtime._api)
        with (
            driver.replace("vkCreatePipelineCache", create),
            driver.replace("vkGetPipelineCacheData", get_data),
        ):
            x = ramp()
            assert_same(x + x, 2 * np.arange(8, dtype=np.float32))
    device.close()
    return given


def test_a_second_run_gets_the_pipeline_unless_it_is_damaged(
    private_devices, monkeypatch, tmp_path
):
    folder = tmp_path / "caché folder"
    monkeypatch.setenv("VKCOMPUTE_CACHE_DIR", str(folder))
    assert run_on_a_caching_driver() == [b""]
    assert run_on_a_caching_driver() == [COMPILED]
    (file,) = folder.iterdir()
    file.write_bytes(file.read_bytes()[:-1])
    assert run_on_a_caching_driver() == [b""]
    assert run_on_a_caching_driver() == [COMPILED]
    monkeypatch.setenv("VKCOMPUTE_CACHE_DIR", "")
    assert run_on_a_caching_driver() == []


def test_another_driver_or_shader_finds_nothing(tmp_path):
    first, second = DiskCache(tmp_path, b"driver 1"), DiskCache(tmp_path, b"driver 2")
    first.write(first.path(b"shader"), COMPILED)
    assert first.read(first.path(b"other")) == b""
    first.path(b"shader").rename(second.path(b"shader"))
    assert second.read(second.path(b"shader")) == b""


def test_a_folder_that_cannot_be_written_is_ignored(tmp_path):
    (tmp_path / "file").touch()
    cache = DiskCache(tmp_path / "file" / "folder", b"")
    cache.write(cache.path(b"shader"), COMPILED)
    assert cache.read(cache.path(b"shader")) == b""


@pytest.mark.parametrize(("limit", "value"), [("_MOST_BYTES", 500), ("_MOST_FILES", 3)])
def test_the_files_used_longest_ago_are_deleted(monkeypatch, tmp_path, limit, value):
    monkeypatch.setattr(disk_cache, limit, value)
    monkeypatch.setattr(disk_cache, "_WRITES_BETWEEN_PRUNINGS", 1)
    (tmp_path / "notes.txt").touch()
    cache = DiskCache(tmp_path, b"")
    paths = [cache.path(bytes([number])) for number in range(5)]
    for age, path in enumerate(paths):
        cache.write(path, COMPILED)
        os.utime(path, (age, age))
        assert cache.read(paths[0]) == COMPILED
    assert set(tmp_path.iterdir()) == {paths[0], *paths[3:], tmp_path / "notes.txt"}


def test_the_default_folder_is_among_the_users_caches(monkeypatch, tmp_path):
    monkeypatch.delenv("VKCOMPUTE_CACHE_DIR", raising=False)
    for variable in ("XDG_CACHE_HOME", "LOCALAPPDATA"):
        monkeypatch.setenv(variable, str(tmp_path))
    assert cache_folder() == tmp_path / "vkcompute"
