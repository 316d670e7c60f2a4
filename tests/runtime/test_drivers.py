"""Drivers that cannot be had here, as their sources say that they answer."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import vkcompute as vc
from tests.support import planned_for, recorded_dispatches
from vkcompute._runtime.discovery import physical_devices
from vkcompute._runtime.drivers import Identity
from vkcompute._runtime.features import REQUIREMENTS, SIZE_CONTROL, offered_features
from vkcompute._runtime.info import Limits
from vkcompute._spirv.grammar import Op, Section
from vkcompute._spirv.module import Module

AMD, APPLE, INTEL, IMAGINATION = 0x1002, 0x106B, 0x8086, 0x1010
INDEPENDENT, TIED = 1, 2
EXTENSIONS = {name for need in REQUIREMENTS.values() for name in need.extensions}
HALF_FEATURES = {"native_half", "tied_rounding", "half_subnormals"}


class AllTrue(SimpleNamespace):
    def __getattr__(self, name):
        return -1  # every flag and every bit


def features_of(architecture, without=(), **controls):
    """Of a driver that offers everything, matrices too, but for these float controls."""
    usual = {"roundingModeIndependence": INDEPENDENT, "denormBehaviorIndependence": INDEPENDENT}
    answer = AllTrue(**usual | controls)
    limits = Limits(matrix_shapes=((16, 16, 16),))
    return offered_features(lambda *_: answer, EXTENSIONS.difference(without), limits, architecture)


@pytest.mark.host
@pytest.mark.parametrize(
    ("identity", "reported", "architecture", "narrowest"),
    [
        (Identity(APPLE, "Apple M3", "MoltenVK 1.4.1", smallest_subgroup=4), 32, "apple", 32),
        (Identity(AMD, "Radeon Pro 5500M", "MoltenVK 1.4.1", smallest_subgroup=32), 64, "", 32),
        (Identity(AMD, "Radeon RX 6600", smallest_subgroup=32), 64, "amd-rdna", 32),
        (Identity(AMD, "Radeon RX 560"), 64, "amd-gcn", 64),
        (Identity(INTEL, "HD Graphics 520"), 32, "intel-gen9", 8),
        (Identity(IMAGINATION, "PowerVR"), 128, "", 128),
    ],
)
def test_architectures(identity, reported, architecture, narrowest):
    assert identity.architecture == architecture
    assert identity.narrowest_subgroup(reported) == narrowest


@pytest.mark.host
def test_matrices_need_real_units_and_full_subgroups():
    assert "cooperative_matrix" in features_of("amd-rdna3")
    assert "cooperative_matrix" not in features_of("amd-rdna3", without=[SIZE_CONTROL])
    for emulating in ("amd-gcn", "amd-rdna", "intel-gen9", "intel-xe", ""):
        assert "cooperative_matrix" not in features_of(emulating)


@pytest.mark.host
def test_native_float16_needs_numpys_rounding_and_subnormals():
    def half(architecture, **controls):
        return features_of(architecture, **controls) & HALF_FEATURES

    no_subnormal_modes = {"shaderDenormPreserveFloat16": 0, "shaderDenormFlushToZeroFloat16": 0}
    assert half("nvidia") == {"native_half"}
    assert half("intel-xe", roundingModeIndependence=TIED) == HALF_FEATURES
    assert half("apple", roundingModeIndependence=TIED, **no_subnormal_modes) == {
        "native_half",
        "tied_rounding",
    }
    assert not half("adreno", shaderDenormPreserveFloat16=0)
    assert not half("", denormBehaviorIndependence=TIED)
    assert not half("", roundingModeIndependence=TIED, shaderRoundingModeRTEFloat32=0)
    assert not half("", shaderRoundingModeRTEFloat16=0)


def test_float_modes_follow_the_features(direct):
    preserve_subnormals, preserve_nan, to_even = 4459, 4461, 4462
    with recorded_dispatches() as dispatches:
        vc.empty(4, vc.float16) * 2

    def modes(*features):
        shader = replace(dispatches[0].shader, features=frozenset({"native_half", *features}))
        declared = Module.parse(shader.spirv()).sections[Section.EXECUTION_MODES]
        return {x.operands[1:] for x in declared if x.opcode == Op.EXECUTION_MODE}

    assert modes() >= {(to_even, 16), (preserve_nan, 16)}
    assert modes("tied_rounding") - modes() == {(to_even, 32)}
    assert modes("half_subnormals") - modes() == {(preserve_subnormals, 16)}


@pytest.mark.parametrize(
    ("version", "fast_math", "cause"),
    [
        ("1.2.11", "2", "MoltenVK 1.2.11 gives wrong results.*brew upgrade"),
        ("1.3.0", "", "Version 1.4 or later"),
        ("1.4.0", "1", "MVK_CONFIG_FAST_MATH_ENABLED"),
        ("1.4.0", "2", None),
        ("1.10.0", "", None),
        ("2.0.0", "0", None),
    ],
)
def test_a_moltenvk_that_forces_fast_math_is_refused(
    private_devices, monkeypatch, version, fast_math, cause
):
    info, physical = next(iter(physical_devices().items()))
    monkeypatch.setattr(physical, "identity", Identity(APPLE, "Apple M1", f"MoltenVK {version}"))
    monkeypatch.setenv("MVK_CONFIG_FAST_MATH_ENABLED", fast_math)
    if cause:
        with pytest.raises(vc.DeviceError, match=cause):
            vc.Device(info, runtime="direct")
    else:
        assert vc.Device(info, runtime="direct").info == info


@pytest.mark.tiers
@pytest.mark.parametrize("architecture", ["", "adreno", "mali"])
def test_nothing_is_shuffled_where_the_order_of_lanes_is_unknown(rng, architecture):
    x = rng.standard_normal((3, 200)).astype(np.float32)
    weights = np.exp(x.astype(np.float64))
    with planned_for(architecture=architecture), recorded_dispatches() as dispatches:
        probabilities, sums = vc.nn.softmax(vc.asarray(x)), vc.cumulative_sum(vc.asarray(x), axis=1)
    np.testing.assert_allclose(probabilities.numpy(), weights / weights.sum(1)[:, None], rtol=1e-5)
    np.testing.assert_allclose(sums.numpy(), np.cumsum(x, 1, np.float64), atol=1e-4)
    shaders = [dispatch.shader for dispatch in dispatches]
    assert {s.constants[s.variant.constants["SHUFFLE_WIDTH"]] for s in shaders} == {1}
