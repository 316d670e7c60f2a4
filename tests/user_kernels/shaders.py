"""Shaders as users write them."""

from functools import cache

from vkcompute._spirv.tools import compile_glsl

AXPY = """#version 450
layout(local_size_x = 64) in;
layout(binding = 0) buffer X { float x[]; };
layout(binding = 1) buffer Y { float y[]; };
layout(push_constant) uniform Parameters { float a; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    if (i < y.length()) y[i] += a * x[i];
}
"""

SWAP = """#version 450
layout(binding = 0) buffer A { float a[]; };
layout(binding = 1) buffer B { float b[]; };
void main() {
    uint i = gl_GlobalInvocationID.x;
    float kept = a[i];
    a[i] = b[i];
    b[i] = kept;
}
"""

REVERSE = """#version 450
layout(binding = 0) readonly buffer Source { float source[]; };
layout(binding = 1) writeonly buffer Target { float target[]; };
void main() { target[gl_WorkGroupID.x] = source[source.length() - 1 - gl_WorkGroupID.x]; }
"""

EVERYTHING = """#version 450
layout(local_size_x_id = 7, local_size_y = 2) in;
layout(constant_id = 3) const float SCALE = 1.5;
layout(constant_id = 900) const bool NEGATE = false;
layout(set = 1, binding = 2) buffer Results { float header; float rest[]; } results;
layout(set = 0, binding = 9) buffer Table { int table[3]; };
layout(push_constant) uniform Parameters { int shift; vec3 color; layout(offset = 48) uvec2 size; };
shared float unused_soon[4];
float sum(vec3 v) { return v.x + 10 * v.y + 100 * v.z; }
void main() {
    if (gl_GlobalInvocationID != uvec3(0)) return;
    unused_soon[0] = NEGATE ? -SCALE : SCALE;
    results.header = unused_soon[0];
    results.rest[0] = shift + table[2];
    results.rest[1] = sum(color);
    results.rest[2] = 10 * size.x + size.y;
    results.rest[3] = gl_WorkGroupSize.x;
    results.rest[4] = results.rest.length();
    results.rest[5] = sum(vec3(gl_NumWorkGroups));
}
"""


def minimal(declarations="", body="", element="float", layout="local_size_x = 1"):
    return f"""#version 450
{declarations}
layout({layout}) in;
layout(binding = 0) buffer Data {{ {element} data[]; }};
void main() {{ {body or "data[0] += data[0];"} }}
"""


spirv = cache(compile_glsl)
