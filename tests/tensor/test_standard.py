"""The namespace has the names and signatures of the standard, as array-api-strict spells them."""

import inspect

import array_api_strict as strict
import pytest

import vkcompute as vc

LATER_THAN_2024 = {"broadcast_shapes", "isin"}
NOT_THE_STANDARD = {"ArrayAPIStrictFlags", "Device", "__version__", "ModuleType"}
NAMES = sorted(
    name
    for name in set(strict.__all__) - LATER_THAN_2024 - NOT_THE_STANDARD
    if "array_api_strict" not in name
)


def check_accepts_the_same_calls(ours, theirs):
    signature, standard = inspect.signature(ours), inspect.signature(theirs).parameters.values()
    required = [p for p in standard if p.default is p.empty]
    for parameters in (standard, required):
        positional = [p for p in parameters if p.kind in (p.POSITIONAL_ONLY, p.VAR_POSITIONAL)]
        either = [p for p in parameters if p.kind is p.POSITIONAL_OR_KEYWORD]
        keywords = {p.name: None for p in parameters if p.kind is p.KEYWORD_ONLY}
        signature.bind(*positional, *either, **keywords)
        signature.bind(*positional, **{p.name: None for p in either}, **keywords)
    for parameter in standard:
        if parameter.kind in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            assert parameter.name in signature.parameters  # and not just taken by `**options`
        if parameter.name in signature.parameters and type(parameter.default) in (bool, int, str):
            assert signature.parameters[parameter.name].default == parameter.default


@pytest.mark.host
@pytest.mark.parametrize("name", NAMES)
def test_name_and_signature(name):
    assert hasattr(vc, name)
    if inspect.isfunction(getattr(strict, name)):
        check_accepts_the_same_calls(getattr(vc, name), getattr(strict, name))


@pytest.mark.host
@pytest.mark.parametrize("name", strict.fft.__all__)
def test_fft_signature(name):
    check_accepts_the_same_calls(getattr(vc.fft, name), getattr(strict.fft, name))


@pytest.mark.host
@pytest.mark.parametrize("name", strict.linalg.__all__)
def test_linalg_signature(name):
    check_accepts_the_same_calls(getattr(vc.linalg, name), getattr(strict.linalg, name))


@pytest.mark.host
def test_array_attributes():
    array = type(strict.asarray(0))
    names = {name for name in vars(array) if name.endswith("__") or not name.startswith("_")}
    internals = {"__annotations__", "__buffer__", "__release_buffer__", "__dict__", "__slots__"}
    assert {name for name in names - internals if not hasattr(vc.Tensor, name)} == set()
    for name in ("__array_namespace__", "__dlpack__", "to_device"):
        check_accepts_the_same_calls(getattr(vc.Tensor, name), getattr(array, name))


def test_inspection(device):
    x = vc.zeros(1)
    assert x.__array_namespace__() is x.__array_namespace__(api_version="2023.12") is vc
    with pytest.raises(ValueError, match="1999"):
        x.__array_namespace__(api_version="1999.12")
    info = vc.__array_namespace_info__()
    assert info.capabilities()["max dimensions"] == 64
    assert info.default_device() is device
    assert device in info.devices()
    assert info.default_dtypes()["real floating"] == vc.float32
    assert info.default_dtypes()["complex floating"] == vc.complex64
    assert list(info.dtypes(kind=("real floating", "complex floating"))) == ["float32", "complex64"]
    assert len(info.dtypes(device=device)) == 11
