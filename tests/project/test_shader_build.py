import json

import pytest

import build_shaders
from build_shaders import BuildError, build

from .processes import python

pytestmark = [pytest.mark.host, pytest.mark.no_wine]

FILL = """#version 450
#extension GL_GOOGLE_include_directive : require
#include "outer.glsl"
layout(binding = 0) writeonly buffer Result { uint result[]; };
layout(push_constant) uniform Parameters { uint offset; };
void main() { result[offset] = VALUE * SCALE; }
"""
FILLS = ["fill.fast.spv", "fill.portable.spv"]


@pytest.fixture
def sources(tmp_path):
    folder = tmp_path / "les shaders compilés"
    for name, text in {
        "fill.comp": FILL,
        "fill.toml": "[portable]\nSCALE = 1\n[fast]\nSCALE = 2\n",
        "include/outer.glsl": '#include "inner.glsl"\n',
        "include/inner.glsl": "const uint VALUE = 7;\n",
        "library/twice.comp": "#version 450\nint twice(int x) { return 2 * x; }\nvoid main() {}\n",
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder


@pytest.fixture
def output(sources, tmp_path):
    folder = tmp_path / "output"
    assert build(sources, folder) == [*FILLS, "library.twice.portable.spv"]
    return folder


def manifest(output):
    return json.loads((output / "manifest.json").read_bytes())


def test_the_manifest_describes_each_variant_in_declared_order(output):
    portable, fast, library = manifest(output).values()
    assert list(manifest(output))[:2] == ["fill.portable.spv", "fill.fast.spv"]
    assert portable["shader"] == fast["shader"] == "fill"
    assert list(portable["bindings"].values()) == [True]
    assert portable["push_constants"] == ["offset"]
    assert "twice" in library["functions"]


def test_only_what_changed_is_compiled_again(sources, output):
    assert build(sources, output) == []
    (sources / "include/inner.glsl").write_text("const uint VALUE = 8;\n")
    assert build(sources, output) == FILLS
    (sources / "fill.toml").write_text("[portable]\nSCALE = 1\n[fast]\nSCALE = 3\n")
    assert build(sources, output) == ["fill.fast.spv"]
    (output / "fill.portable.spv").unlink()
    assert build(sources, output) == ["fill.portable.spv"]
    (output / "fill.portable.spv").write_bytes((output / "fill.fast.spv").read_bytes())
    assert build(sources, output) == ["fill.portable.spv"]


@pytest.mark.parametrize("damage", ["", '{"fill.fast.spv": {"dig', "[]"])
def test_a_damaged_manifest_is_rebuilt(sources, output, damage):
    before = manifest(output)
    (output / "manifest.json").write_text(damage)
    build(sources, output)
    assert manifest(output) == before


def test_a_removed_shader_leaves_nothing_behind(sources, output):
    (sources / "library/twice.comp").unlink()
    build(sources, output)
    assert sorted(manifest(output)) == sorted(f.name for f in output.glob("*.spv")) == FILLS


@pytest.mark.parametrize(("file", "line"), [("fill.comp", 7), ("include/inner.glsl", 2)])
def test_an_error_names_file_and_line_and_leaves_no_stale_module(sources, output, file, line):
    good = (sources / file).read_text()
    (sources / file).write_text(good + "const uint BROKEN = missing;\n")
    with pytest.raises(BuildError, match=f"{file}:{line}: 'missing'"):
        build(sources, output)
    assert list(manifest(output)) == ["library.twice.portable.spv"]
    assert not list(output.glob("fill.*"))
    (sources / file).write_text(good)
    assert build(sources, output) == FILLS


@pytest.mark.parametrize(
    ("text", "message"), [("[portable]\nSCALE = \n", "line 2"), ("SCALE = 1\n", "must be a table")]
)
def test_a_bad_declaration_names_its_file(sources, tmp_path, text, message):
    (sources / "fill.toml").write_text(text)
    with pytest.raises(BuildError, match=f"fill.toml: .*{message}"):
        build(sources, tmp_path / "output")


def test_push_constants_past_the_guaranteed_limit_are_refused(sources, tmp_path):
    more = "".join(f"uint more{i}; " for i in range(32))
    (sources / "fill.comp").write_text(FILL.replace("uint offset;", f"{more}uint offset;"))
    with pytest.raises(BuildError, match="over 128 bytes of push constants"):
        build(sources, tmp_path / "output")


def test_a_compiler_that_is_too_old_is_not_used(sources, tmp_path, monkeypatch):
    old = tmp_path / "glslangValidator"
    old.write_text("#!/bin/sh\necho 'Glslang Version: 11:12.0.0'\n")
    old.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setattr(build_shaders.sys, "path", [])
    with pytest.raises(BuildError, match=f"glslang 13 or later .*{build_shaders.INSTALL_GLSLANG}"):
        build(sources, tmp_path / "output")


def test_only_stale_modules_need_a_compiler(sources, output, monkeypatch):
    monkeypatch.setattr(build_shaders, "find_glslang", lambda: None)
    source = sources / "fill.comp"
    source.write_text(FILL, newline="\r\n")  # as git checks it out on Windows
    assert build(sources, output) == []
    source.write_text(FILL.replace("VALUE *", "VALUE +"))
    with pytest.raises(BuildError, match="2 shader modules must be compiled"):
        build(sources, output)


def test_help_builds_nothing():
    assert python("build_shaders.py", "--help").stdout.startswith("usage:")
