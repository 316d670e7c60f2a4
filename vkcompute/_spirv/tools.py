"""Khronos's command-line tools, for users' kernels. The library's own need none at run time."""

import codecs
import shutil
from pathlib import Path

from .._base.errors import ValidationError

_TARGET = ("--target-env", "vulkan1.1")


def _run(*command: str | Path, given: bytes = b"") -> str | None:
    """What the tool complains of, if it fails."""
    import subprocess

    process = subprocess.run(command, input=given, capture_output=True)
    output = (process.stdout + process.stderr).decode(errors="replace").strip()
    return output if process.returncode else None


def compile_glsl(source: str | Path) -> bytes:
    """The SPIR-V of a compute shader's text or file."""
    import tempfile

    glslang = shutil.which("glslang") or shutil.which("glslangValidator")
    if glslang is None:
        raise RuntimeError(
            "a kernel in GLSL needs glslang on PATH (`apt install glslang-tools`, "
            "`brew install glslang` or `winget install KhronosGroup.VulkanSDK`). Or pass SPIR-V"
        )
    if isinstance(source, Path):
        name, code, includes = str(source), source.read_bytes(), [f"-I{source.absolute().parent}"]
    else:
        name, code, includes = "the GLSL", source.encode(), []
    with tempfile.TemporaryDirectory() as folder:
        target = Path(folder, "kernel.spv")
        command = (glslang, *_TARGET, "-o", str(target), *includes, "--stdin", "-S", "comp")
        if (complaint := _run(*command, given=code.removeprefix(codecs.BOM_UTF8))) is not None:
            raise ValidationError(f"{name} does not compile:\n{complaint}")
        return target.read_bytes()


def validate(code: bytes) -> None:
    """Drivers trust their input, so let `spirv-val` look first, where it is installed."""
    validator = shutil.which("spirv-val")
    if validator and (complaint := _run(validator, *_TARGET, "-", given=code)):
        raise ValidationError(f"invalid SPIR-V: {complaint}")
