#version 450
#extension GL_GOOGLE_include_directive : require
// For each pair of blocks, the Q that brings a small Hermitian matrix closer to a diagonal one, by
// sweeps of plane rotations. That matrix is where the pair's rows and columns cross or, one-sided,
// the products of its rows with each other. See `jacobi.glsl`.
#include "jacobi.glsl"

void check(const bool has_converged) {}

// The rotation [[c, s], [-conj(s), c]], as s and c - 1.
shared vec3 planes[THREADS / HALF];
#define PLANE(table) planes[gl_LocalInvocationIndex / TEAM * HALF + (table)]

// The tile's diagonal as it was loaded. The tile has only what was added since: one at a time, the
// small steps would all be rounded away, and they all point the same way.
shared float diagonals[THREADS / TEAM][SIDE];
#define FIRST_DIAGONAL(line) diagonals[gl_LocalInvocationIndex / TEAM][line]

float diagonal(const uint line) { return FIRST_DIAGONAL(line) + get(TILE, line, line).x; }

shared uint is_changed[THREADS / TEAM];
#define IS_CHANGED is_changed[gl_LocalInvocationIndex / TEAM]

void load_tile(const bool is_live) {
    Complex sums[4] = {Complex(0), Complex(0), Complex(0), Complex(0)};
    if (IS_TWO_SIDED) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            const uint at = in_state(row_of(i), line_of(pair, column_of(i)));
            const uint mirrored = in_state(column_of(i), line_of(pair, row_of(i)));
            if (is_live) sums[i] = 0.5 * (LOAD(state, at) + conjugate(LOAD(state, mirrored)));
        }
    } else {
        for (uint first = 0; first < size; first += SIDE) {
            [[unroll]] for (uint i = 0; i < 4; i++) {
                const uint at = in_state(row_of(i), first + column_of(i));
                set(TILE, row_of(i), column_of(i), is_live ? LOAD(state, at) : Complex(0));
            }
            barrier();
            add_product(sums, TILE, false, TILE, true);
            barrier();
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const bool is_diagonal = row_of(i) == column_of(i);
        if (is_diagonal) FIRST_DIAGONAL(row_of(i)) = sums[i].x;
        set(TILE, row_of(i), column_of(i), is_diagonal ? Complex(0) : sums[i]);
        set(CHANGE, row_of(i), column_of(i), Complex(0));
    }
    barrier();
}

// NaN and infinities never converge.
bool is_too_large(const uint p, const uint q) {
    const float off = rough_length(get(TILE, p, q));
    const float scale = sqrt(abs(diagonal(p))) * sqrt(abs(diagonal(q)));
    return !is_finite(off + scale) || off > max(tolerance * scale, negligible);
}

vec3 rotation_for(const uvec2 lines) {
    if (!is_too_large(lines.x, lines.y)) return vec3(0);
    const Complex off = get(TILE, lines.x, lines.y);
    const float gap = 0.5 * (diagonal(lines.y) - diagonal(lines.x));
    const vec3 scaled = vec3(off, gap) / max(rough_length(off), abs(gap));
    const Complex tangent = scaled.xy / (scaled.z + copy_sign(length(scaled), scaled.z));
    const Complex sine = tangent * inversesqrt(1 + squared_length(tangent));
    return vec3(sine, -squared_length(sine) / (1 + sqrt(1 - squared_length(sine))));
}

// [x, y] times the rotation. Its sums are precise, or c - 1 might be added to 1 first.
void rotate(inout Complex x, inout Complex y, const vec3 plane) {
    const Complex x_change = plane.z * x - times(conjugate(plane.xy), y);
    const Complex y_change = plane.z * y + times(plane.xy, x);
    precise const Complex new_x = x + x_change, new_y = y + y_change;
    x = new_x;
    y = new_y;
}

// All the rotations of one round at once. A thread has the elements where two planes cross.
void rotate_tile(const uint in_round) {
    const uvec2 rows = opponents(SIDE, in_round, down), columns = opponents(SIDE, in_round, across);
    if (down == 0) PLANE(across) = rotation_for(columns);
    barrier();
    const vec3 left = PLANE(down) * vec3(1, -1, 1), right = PLANE(across);
    Complex tile[4], change[4];
    [[unroll]] for (uint i = 0; i < 4; i++) {
        tile[i] = get(TILE, rows[i / 2], columns[i % 2]);
        change[i] = get(CHANGE, rows[i / 2], columns[i % 2]);
    }
    const float moved = dot(right.xy, tile[1]) / (1 + right.z);
    const vec2 new_diagonal = vec2(tile[0].x - moved, tile[3].x + moved);
    [[unroll]] for (uint i = 0; i < 2; i++) rotate(tile[i], tile[i + 2], left);
    [[unroll]] for (uint i = 0; i < 4; i += 2) {
        rotate(tile[i], tile[i + 1], right);
        rotate(change[i], change[i + 1], right);
    }
    if (down == across && right != vec3(0)) {
        tile[0] = Complex(new_diagonal.x, 0);
        tile[1] = tile[2] = Complex(0);
        tile[3] = Complex(new_diagonal.y, 0);
        change[0].x += right.z;
        change[1] += right.xy;
        change[2] -= conjugate(right.xy);
        change[3].x += right.z;
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        set(TILE, rows[i / 2], columns[i % 2], tile[i]);
        set(CHANGE, rows[i / 2], columns[i % 2], change[i]);
    }
    barrier();
}

void main() {
    join_team();
    matrix = team / PAIRS;
    pair = team % PAIRS;
    const bool exists = matrix < matrices, leads = exists && down == 0 && across == 0;
    // After a sweep with no rotation there will be none. Other groups may raise that round
    // meanwhile, but only if they too found it recent.
    const bool is_live =
        exists && (round_number == 0 || round_number - LAST_ACTIVE_ROUND <= ROUNDS_IN_SWEEP);
    if (leads) ROTATES(pair) = 0;
    if (down == 0 && across == 0) IS_CHANGED = 0;
    if (!any_in_group(is_live)) return;

    load_tile(is_live);
    for (uint sweep = 0; sweep < inner_sweeps; sweep++) {
        bool has_work = false;
        [[unroll]] for (uint i = 0; i < 4; i++) {
            if (row_of(i) < column_of(i) && is_too_large(row_of(i), column_of(i))) has_work = true;
        }
        if (has_work) atomicOr(IS_CHANGED, 1);
        if (!any_in_group(has_work)) break;
        for (uint in_round = 0; in_round < SIDE - 1; in_round++) rotate_tile(in_round);
    }

    if (leads && (round_number == 0 || IS_CHANGED != 0)) LAST_ACTIVE_ROUND = round_number;
    if (IS_CHANGED == 0) return;
    if (leads) {
        ROTATES(pair) = 1;
        check(must_be_done == 0);
    }
    [[unroll]] for (uint i = 0; i < 4; i++) {
        const uint row = row_of(i), column = column_of(i);
        STORE(rotations, in_rotations(pair, i), get(CHANGE, row, column))
        // Products with Q would leave rounding errors as large as the diagonal's all over it.
        const Complex rotated = row == column ? Complex(diagonal(row), 0) : get(TILE, row, column);
        if (IS_TWO_SIDED) STORE(state, in_state(row, line_of(pair, column)), rotated)
    }
}
