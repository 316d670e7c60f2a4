// What the two kernels of the block Jacobi method share.
//
// The rows of a matrix are cut into blocks of HALF. In each round every block is paired with
// another. `jacobi_rotations` finds a unitary Q for the SIDE rows of each pair, and `jacobi_apply`
// multiplies them by Q^H. Q is kept as its difference from the identity, which does not round a
// small rotation's cosine to 1. A team of threads works on squares of SIDE, four elements each.
#include "numbers.glsl"

layout(constant_id = 3) const uint SIDE = 2;
// Whether the first `size` columns, a Hermitian matrix, are rotated too, to make that diagonal.
// Otherwise its rows are made orthogonal.
layout(constant_id = 4) const bool IS_TWO_SIDED = false;

const uint HALF = SIDE / 2, TEAM = HALF * HALF;

layout(binding = 0) buffer State { float state[]; }; // (matrices, size, width, PARTS)
layout(binding = 1) buffer Rotations { float rotations[]; }; // (matrices, pairs, SIDE, SIDE, PARTS)
// For each matrix: the last round that rotated anything, then whether each pair does in this one.
layout(binding = 2) buffer Activity { uint activity[]; };

layout(push_constant) uniform Parameters {
    float tolerance;
    float negligible;
    uint must_be_done;
    uint inner_sweeps;
    uint matrices;
    uint size;
    uint width;
    uint round_number;
};

#define PAIRS (size / SIDE)
#define ROUNDS_IN_SWEEP (2 * PAIRS - 1)
#define LOAD(from, at) number(from[(at) * PARTS], from[(at) * PARTS + PARTS - 1])
#define STORE(to, at, value)                                                                     \
    {                                                                                            \
        const Complex stored = value;                                                            \
        to[(at) * PARTS] = stored.x;                                                             \
        if (IS_COMPLEX) to[(at) * PARTS + 1] = stored.y;                                         \
    }

uint team, down, across, matrix, pair;

void join_team() {
    team = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    down = gl_LocalInvocationIndex % TEAM / HALF;
    across = gl_LocalInvocationIndex % HALF;
}

// The row and the column of each of a thread's four elements.
uint row_of(const uint i) { return down + i / 2 * HALF; }
uint column_of(const uint i) { return across + i % 2 * HALF; }

// A round-robin tournament: in `players - 1` rounds, each meets every other once.
uvec2 opponents(const uint players, const uint in_round, const uint table) {
    const uint last = players - 1;
    const uint a = (in_round + table) % last;
    const uint b = table == 0 ? last : (in_round + last - table) % last;
    return uvec2(min(a, b), max(a, b));
}

// Where a pair's row or column lies in the matrix.
uint line_of(const uint in_pair, const uint line) {
    const uvec2 blocks = opponents(2 * PAIRS, round_number % ROUNDS_IN_SWEEP, in_pair);
    return (line < HALF ? blocks.x : blocks.y) * HALF + line % HALF;
}

uint in_state(const uint row_in_pair, const uint column) {
    return (matrix * size + line_of(pair, row_in_pair)) * width + column;
}

uint in_rotations(const uint of_pair, const uint i) {
    return ((matrix * PAIRS + of_pair) * SIDE + row_of(i)) * SIDE + column_of(i);
}

#define LAST_ACTIVE_ROUND activity[matrix * (PAIRS + 1)]
#define ROTATES(of_pair) activity[matrix * (PAIRS + 1) + 1 + (of_pair)]

// Each team has two squares. Their rows are padded, to avoid bank conflicts.
const uint TILE = 0, CHANGE = 1;
shared float squares[THREADS / TEAM * 2 * SIDE * (SIDE + 1) * PARTS];

uint in_squares(const uint square, const uint row, const uint column) {
    return ((gl_LocalInvocationIndex / TEAM * 2 + square) * SIDE + row) * (SIDE + 1) + column;
}

Complex get(const uint square, const uint row, const uint column) {
    return LOAD(squares, in_squares(square, row, column));
}

void set(const uint square, const uint row, const uint column, const Complex value) {
    STORE(squares, in_squares(square, row, column), value)
}

Complex get(const uint square, const bool is_adjoint, const uint row, const uint column) {
    return is_adjoint ? conjugate(get(square, column, row)) : get(square, row, column);
}

// Adds the product of two squares, or of their conjugate transposes, to a thread's elements.
void add_product(inout Complex sums[4], const uint left, const bool is_left_adjoint,
                 const uint right, const bool is_right_adjoint) {
    Complex terms[4] = {Complex(0), Complex(0), Complex(0), Complex(0)};
    for (uint k = 0; k < SIDE; k++) {
        [[unroll]] for (uint i = 0; i < 4; i++) {
            terms[i] += times(get(left, is_left_adjoint, row_of(i), k),
                              get(right, is_right_adjoint, k, column_of(i)));
        }
    }
    [[unroll]] for (uint i = 0; i < 4; i++) sums[i] += terms[i];
}

shared uint votes;

// Threads must agree on a branch that holds a barrier.
bool any_in_group(const bool condition) {
    barrier();
    if (gl_LocalInvocationIndex == 0) votes = 0;
    barrier();
    if (condition) atomicOr(votes, 1);
    barrier();
    return votes != 0;
}
