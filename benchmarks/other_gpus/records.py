"""What discovery finds on each chip, kept in a file for the tests."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import asdict
from typing import Any

from vkcompute._runtime.info import DeviceInfo, Limits

from .chips import ROOT

RECORDS = ROOT / "tests" / "recorded_devices.json"
# They follow Mesa's release, or the memory of the machine that it runs on.
_INCIDENTAL = ("name", "driver", "memory_bytes", "allocation_bytes")


def load() -> dict[str, DeviceInfo]:
    return {chip: _device(record) for chip, record in json.loads(RECORDS.read_bytes()).items()}


def save(devices: Mapping[str, DeviceInfo]) -> None:
    """With a line for each field, so that a change is easy to review."""
    records = []
    for chip, info in devices.items():
        lines = (f'    "{key}": {json.dumps(x, default=sorted)}' for key, x in _flat(info).items())
        records.append(f'  "{chip}": {{\n' + ",\n".join(lines) + "\n  }")
    RECORDS.write_text("{\n" + ",\n".join(records) + "\n}\n", encoding="utf-8")


def differences(recorded: DeviceInfo, found: DeviceInfo) -> Iterator[str]:
    """In what the choice of kernels depends on."""
    before = _flat(recorded)
    for key, now in _flat(found).items():
        if key not in _INCIDENTAL and now != before[key]:
            old, new = (json.dumps(x, default=sorted) for x in (before[key], now))
            yield f"{key} is {new}, and was recorded as {old}"


def _flat(info: DeviceInfo) -> dict[str, Any]:
    fields = asdict(info)
    limits = fields.pop("limits")
    return fields | limits


def _device(record: Mapping[str, Any]) -> DeviceInfo:
    fields = {key: _frozen(value) for key, value in record.items()}
    limits = Limits(**{key: fields.pop(key) for key in asdict(Limits()) if key in fields})
    return DeviceInfo(**fields | {"limits": limits, "features": frozenset(fields["features"])})


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value
