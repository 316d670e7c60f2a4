#version 450
#extension GL_GOOGLE_include_directive : require
// The eigenvalues of a general matrix, by Francis's QR iteration with double shifts. A group takes
// one matrix, and a dispatch some sweeps of one phase. All that a sweep needs is in the matrix.
//
// The numbers are complex. But a real matrix meets only real reflections, except for the one that
// splits a finished 2 x 2 block. So real eigenvalues and conjugate pairs come out exactly so.
#include "kernel.glsl"
#include "complex.glsl"
#include "polar.glsl"

const uint TO_HESSENBERG = 0, TO_TRIANGLE = 1, TO_VECTORS = 2, TO_BALANCE = 3;

// (matrices, height, size). The first square becomes the triangle T. If there are three, the others
// start as identities, and become the unitary Z that led to T, and T's eigenvectors.
// Balancing has one row below the square instead, for the exponents that it scales columns by.
layout(binding = 0) coherent buffer State { Complex state[]; };

layout(push_constant) uniform Parameters {
    uint matrices;
    uint height;
    uint size;
    uint phase;
    uint first_sweep;
    uint end_sweep;
    uint last_sweep;
};

void check(const bool has_converged) {}

const float ROUNDING = 6e-8;
const float NEGLIGIBLE = 1e-12; // the largest element is about 1
const uint NO_COLUMN = ~0u;

#define AT(row, column) state[(group_index() * height + (row)) * size + (column)]
#define SPREAD(i, first, end)                                                                    \
    for (uint i = first + gl_LocalInvocationIndex; i < end; i += THREADS)

void wait_for_group() {
    memoryBarrierBuffer();
    barrier();
}

// Takes `count` lines from `first` on through the reflection that leaves only x[0] of x. The
// column that x came from gets its zeros exactly.
void reflect_lines(const uint first, const uint count, const mat3x2 x, const uint source) {
    const float tail = max(larger_part(x[1]), larger_part(x[2]));
    mat3x2 v = tail == 0 ? mat3x2(0) : x / max(tail, larger_part(x[0]));
    const float others = dot(v[1], v[1]) + dot(v[2], v[2]), lead = length(v[0]);
    v[0] += (lead > NEGLIGIBLE ? v[0] / lead : Complex(1, 0)) * sqrt(lead * lead + others);
    const float tau = tail == 0 ? 0 : divide(2, dot(v[0], v[0]) + others);

    wait_for_group();
    SPREAD(column, 0, size) {
        Complex sum = Complex(0);
        [[unroll]] for (uint i = 0; i < 3; i++) {
            if (i < count) sum += multiply(conjugate(v[i]), AT(first + i, column));
        }
        [[unroll]] for (uint i = 0; i < 3; i++) {
            if (i >= count) continue;
            const Complex reflected = AT(first + i, column) - multiply(v[i], tau * sum);
            AT(first + i, column) = i > 0 && column == source ? Complex(0) : reflected;
        }
    }
    wait_for_group();
    SPREAD(row, 0, min(height, 2 * size)) {
        Complex sum = Complex(0);
        [[unroll]] for (uint i = 0; i < 3; i++) {
            if (i < count) sum += multiply(AT(row, first + i), v[i]);
        }
        [[unroll]] for (uint i = 0; i < 3; i++) {
            if (i < count) AT(row, first + i) -= multiply(tau * sum, conjugate(v[i]));
        }
    }
    wait_for_group();
}

mat3x2 part_of_column(const uint first, const uint count, const uint column) {
    return mat3x2(AT(first, column), AT(first + 1, column),
                  count > 2 ? AT(first + 2, column) : Complex(0));
}

void clear_below_subdiagonal(const uint column) {
    for (uint last = size - 1; last > column + 1;) {
        const uint first = max(last - 2, column + 1), count = last - first + 1;
        reflect_lines(first, count, part_of_column(first, count, column), column);
        last = first;
    }
}

shared uint low, high;

// The first and the last line of the lowest block with no zero on its subdiagonal.
uvec2 unfinished_block() {
    if (gl_LocalInvocationIndex == 0) low = high = 0;
    wait_for_group();
    SPREAD(i, 1, size) {
        const float beside = larger_part(AT(i - 1, i - 1)) + larger_part(AT(i, i));
        if (larger_part(AT(i, i - 1)) <= max(ROUNDING * beside, NEGLIGIBLE)) {
            AT(i, i - 1) = Complex(0);
        } else {
            atomicMax(high, i);
        }
    }
    wait_for_group();
    SPREAD(i, 1, high) {
        if (is_zero(AT(i, i - 1))) atomicMax(low, i);
    }
    wait_for_group();
    return uvec2(low, high);
}

// That of a real number is real or imaginary.
Complex either_root(const Complex z) {
    const float large = sqrt(0.5 * (hypotenuse(z.x, z.y) + abs(z.x)));
    const float small = large == 0 ? 0 : 0.5 * z.y / large;
    return z.x >= 0 ? Complex(large, small) : Complex(small, large);
}

// The reflection that takes an eigenvector of a 2 x 2 block to the first axis.
void split_block(const uint top) {
    const Complex a = AT(top, top), b = AT(top, top + 1);
    const Complex c = AT(top + 1, top), d = AT(top + 1, top + 1);
    const Complex gap = 0.5 * (a - d), mean = 0.5 * (a + d);
    Complex root = either_root(multiply(gap, gap) + multiply(b, c));
    if (dot(gap, root) < 0) root = -root;
    reflect_lines(top, 2, mat3x2(gap + root, c, Complex(0)), NO_COLUMN);
    if (gl_LocalInvocationIndex != 0) return;
    AT(top + 1, top) = Complex(0);
    if (root.x == 0) {
        AT(top, top) = mean + root;
        AT(top + 1, top + 1) = mean - root;
    }
}

// The first column of (H - s1)(H - s2), for the eigenvalues of the block's last 2 x 2.
mat3x2 first_bulge(const uint top, const uint bottom, const bool is_exceptional) {
    Complex a = AT(bottom - 1, bottom - 1), d = AT(bottom, bottom);
    Complex coupling = multiply(AT(bottom - 1, bottom), AT(bottom, bottom - 1));
    if (is_exceptional) { // LAPACK's shifts, which break a cycle
        const float stray = length(AT(bottom, bottom - 1)) + length(AT(bottom - 1, bottom - 2));
        a = d += Complex(0.75 * stray, 0);
        coupling = Complex(-0.4375 * stray * stray, 0);
    }
    const Complex corner = AT(top, top), below = AT(top + 1, top);
    return mat3x2(multiply(corner - a, corner - d) - coupling + multiply(AT(top, top + 1), below),
                  multiply(below, (corner - a) + (AT(top + 1, top + 1) - d)),
                  multiply(below, AT(top + 2, top + 1)));
}

void chase_bulge(const uint top, const uint bottom, const bool is_exceptional) {
    for (uint first = top; first < bottom; first++) {
        const uint count = min(bottom - first + 1, 3);
        const mat3x2 x = first == top ? first_bulge(top, bottom, is_exceptional)
                                      : part_of_column(first, count, first - 1);
        reflect_lines(first, count, x, first == top ? NO_COLUMN : first - 1);
    }
}

// One row of back substitution. A thread keeps its own columns, and shrinks one that grows large.
void solve_row(const uint row) {
    const uint vectors = 2 * size;
    SPREAD(column, 0, size) {
        if (column <= row) continue;
        Complex sum = Complex(0);
        for (uint i = row + 1; i <= column; i++) {
            sum += multiply(AT(row, i), AT(vectors + i, column));
        }
        const Complex value = AT(column, column), gap = value - AT(row, row);
        const float least = max(ROUNDING * larger_part(value), NEGLIGIBLE);
        const Complex x = divide(sum, larger_part(gap) < least ? Complex(least, 0) : gap);
        AT(vectors + row, column) = x;
        if (larger_part(x) < 1e6) continue;
        for (uint i = row; i <= column; i++) AT(vectors + i, column) /= larger_part(x);
    }
}

shared uint in_row, in_column; // the exponents of their largest elements

uint exponent_of(const Complex z) { return floatBitsToUint(larger_part(z)) >> 23; }

// Scales each row and its column by opposite powers of two, to like sizes. Whether any changed.
bool balance() {
    bool is_changed = false;
    for (uint line = 0; line < size; line++) {
        if (gl_LocalInvocationIndex == 0) in_row = in_column = 0;
        wait_for_group();
        SPREAD(i, 0, size) {
            atomicMax(in_row, exponent_of(AT(line, i)));
            atomicMax(in_column, exponent_of(AT(i, line)));
        }
        wait_for_group();
        const int shift = min(in_row, in_column) == 0 ? 0 : (int(in_row) - int(in_column)) / 2;
        is_changed = is_changed || shift != 0;
        SPREAD(i, 0, size) {
            if (i == line) {
                AT(size, line) += Complex(shift, 0);
            } else {
                AT(line, i) *= power_of_two(-shift);
                AT(i, line) *= power_of_two(shift);
            }
        }
        wait_for_group();
    }
    return is_changed;
}

void main() {
    if (group_index() >= matrices) return;
    for (uint sweep = first_sweep; sweep < end_sweep; sweep++) {
        if (phase == TO_BALANCE) {
            if (!balance()) break;
        } else if (phase == TO_HESSENBERG) {
            clear_below_subdiagonal(sweep);
        } else if (phase == TO_VECTORS) {
            solve_row(size - 2 - sweep);
        } else {
            const uvec2 block = unfinished_block();
            if (block.y == 0) break;
            if (gl_LocalInvocationIndex == 0) check(sweep < last_sweep);
            if (block.y == block.x + 1) split_block(block.x);
            else chase_bulge(block.x, block.y, sweep % 10 == 9);
        }
    }
}
