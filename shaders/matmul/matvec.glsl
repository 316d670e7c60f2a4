// What the products of matrices and one vector share. The matrices are contiguous along k. A team of
// threads takes up to four dot products, and hands them to a `write` hook together.
//
// The work has up to three sections, each with its own groups, elements and hooks. `rows` names the
// matrix rows that some elements need. A plain product is one section, whose elements are its rows.
#ifdef SUBGROUPS
#extension GL_KHR_shader_subgroup_shuffle : require
#endif
#include "kernel.glsl"

const uint NO_NORM = 0;
const uint RMS_NORM = 1;
const uint LAYER_NORM = 2;

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const uint LANES = 4;
layout(constant_id = 4) const uint VECTOR_LOADS = 4; // in flight, where it is read alone
layout(constant_id = 5) const uint NORM = NO_NORM;   // of the vector, before it is used
layout(constant_id = 6) const uint SECTIONS = 1;
// These have a byte for each section.
layout(constant_id = 7) const uint ELEMENTS = 1; // for each team
layout(constant_id = 8) const uint DOTS = 1;
layout(constant_id = 9) const uint MATRICES = 0; // two bits for each dot product

#define TEAM_VALUE vec4
vec4 combine(const uint how, const vec4 a, const vec4 b) { return a + b; }
#include "team.glsl"

layout(push_constant) uniform Parameters {
    float epsilon;
    uint size_0;
    uint size_1;
    uint size_2;
    uint depth;
    uint split_depth; // how much of k one team sums
    uint splits;
    uint layers; // batches times splits
};

vec4 read_vector(const uint batch, const uint k) { return vec4(0); }
vec4 after_norm(const uint k, const vec4 normalized) { return normalized; }
uvec4 rows_0(const uint element) { return min(element + uvec4(0, 1, 2, 3), size_0 - 1); }
uvec4 rows_1(const uint element) { return uvec4(0); }
uvec4 rows_2(const uint element) { return uvec4(0); }
void write(const uint layer, const uint element, const vec4 sums) {}
void write_1(const uint layer, const uint element, const vec4 sums) {}
void write_2(const uint layer, const uint element, const vec4 sums) {}

const uint TEAMS = THREADS / TEAM;

uint member;
float centre = 0;
float residue = 0;
float scale = 1;

uint byte_of(const uint bytes, const uint section) { return bytes >> 8 * section & 0xff; }

uint matrix_of(const uint section, const uint dot) {
    return byte_of(MATRICES, section) >> 2 * dot & 3;
}

float sum_of_lanes(const vec4 v) { return LANES == 4 ? (v.x + v.y) + (v.z + v.w) : v.x; }

// The sums of a team's share of the vector and of its squares, with `centre` subtracted.
vec2 team_moments(const uint first, const uint step) {
    vec4 sums = vec4(0), squares = vec4(0);
    for (uint k = first; k < depth; k += VECTOR_LOADS * step) {
        [[unroll]] for (uint i = 0; i < VECTOR_LOADS; i++) {
            precise const vec4 moved = read_vector(0, min(k + i * step, depth - LANES)) - centre;
            const vec4 kept = mix(vec4(0), moved, bvec4(k + i * step < depth));
            sums += kept;
            squares += kept * kept;
        }
    }
    return team_combine(0, vec4(sum_of_lanes(sums), sum_of_lanes(squares), 0, 0)).xy;
}

// Each kernel has its own: the vector's mean and mean square, and a team's sums.
vec2 moments();
vec4 dot_products(const uint section, const uint layer, const uvec4 rows);

// As in `normalize.comp`.
void measure_vector() {
    vec2 found = moments();
    if (NORM == LAYER_NORM) {
        centre = found.x;
        found = moments();
        residue = found.x;
    }
    const float variance = found.y - residue * residue;
    scale = inversesqrt((variance < 0 ? 0 : variance) + epsilon);
}

vec4 vector_at(const uint batch, const uint k) {
    if (NORM == NO_NORM) return read_vector(batch, k);
    precise vec4 values = read_vector(batch, k);
    if (NORM == LAYER_NORM) values = values - centre - residue;
    values *= scale;
    return after_norm(k, values);
}

// `group` counts from the section's first. Returns the same for the next section.
uint do_section(const uint section, const uint size, const uint group) {
    const uint elements = byte_of(ELEMENTS, section);
    const uint layer_teams = ceil_divide(size, elements);
    const uint groups = ceil_divide(layers * layer_teams, TEAMS);
    if (group < groups) {
        const uint team = group * TEAMS + gl_LocalInvocationIndex / TEAM;
        const uint layer = team / layer_teams, element = team % layer_teams * elements;
        const uvec4 rows =
            section == 0 ? rows_0(element) : section == 1 ? rows_1(element) : rows_2(element);
        const vec4 sums = dot_products(section, layer, rows);
        if (member == 0 && layer < layers) {
            if (section == 0) write(layer, element, sums);
            if (section == 1) write_1(layer, element, sums);
            if (section == 2) write_2(layer, element, sums);
        }
    }
    return group - groups; // this wraps around, past every section, once it has had its turn
}

void do_sections() {
    // No loop: NVIDIA's driver would not unroll it, and would then choose a matrix for each load.
    uint group = do_section(0, size_0, group_index());
    if (SECTIONS > 1) group = do_section(1, size_1, group);
    if (SECTIONS > 2) do_section(2, size_2, group);
}
