// Taking the zero points off a product of bytes, after it is summed. Over K terms,
//
//     sum((a - za) * (b - zb)) = sum(a * b) - zb * (sum(a) - K * za) - za * sum(b)
//
// The totals of A's rows and B's columns are added up from the vectors that pass by anyway.
layout(constant_id = 16) const bool A_HAS_ZERO_POINT = false;
layout(constant_id = 17) const bool B_HAS_ZERO_POINT = false;

int read_a_zero_point(const uint batch, const uint row) { return 0; }
int read_b_zero_point(const uint batch, const uint column) { return 0; }

shared int a_zero_points[TILE_ROWS];
shared int a_totals[TILE_ROWS];
shared ivec4 b_zero_points[TILE_COLUMNS / 4];
shared ivec4 b_totals[TILE_COLUMNS / 4];
// This thread's shares: each of its fetches always lies in the same row or column.
int a_shares[A_FETCHES];
int b_shares[B_FETCHES];

void start_totals(const Tile tile) {
    if (!A_HAS_ZERO_POINT && !B_HAS_ZERO_POINT) return;
    for (uint i = gl_LocalInvocationIndex; i < TILE_ROWS; i += THREADS) {
        const int zero_point = read_a_zero_point(tile.batch, min(tile.row + i, rows - 1));
        a_zero_points[i] = zero_point;
        a_totals[i] = -int(terms) * zero_point;
    }
    for (uint i = gl_LocalInvocationIndex; i < TILE_COLUMNS; i += THREADS) {
        const uint column = min(tile.column + i, columns - 1);
        b_zero_points[i / 4][i % 4] = read_b_zero_point(tile.batch, column);
        b_totals[i / 4][i % 4] = 0;
    }
    [[unroll]] for (uint i = 0; i < A_FETCHES; i++) a_shares[i] = 0;
    [[unroll]] for (uint i = 0; i < B_FETCHES; i++) b_shares[i] = 0;
}

int total_of(const uvec4 vector) {
    const uint ONES = 0x01010101;
    const int low = dot_bytes(vector.x, ONES) + dot_bytes(vector.y, ONES);
    return VECTOR_WORDS == 2 ? low : low + dot_bytes(vector.z, ONES) + dot_bytes(vector.w, ONES);
}

void add_to_totals() {
    if (B_HAS_ZERO_POINT) {
        [[unroll]] for (uint i = 0; i < A_FETCHES; i++) a_shares[i] += total_of(fetched_a[i]);
    }
    if (A_HAS_ZERO_POINT) {
        [[unroll]] for (uint i = 0; i < B_FETCHES; i++) b_shares[i] += total_of(fetched_b[i]);
    }
}

void finish_totals() {
    if (B_HAS_ZERO_POINT) {
        [[unroll]] for (uint i = 0; i < A_FETCHES; i++) {
            atomicAdd(a_totals[place_in_tile(i, true, TILE_ROWS, LANES).x], a_shares[i]);
        }
    }
    if (A_HAS_ZERO_POINT) {
        [[unroll]] for (uint i = 0; i < B_FETCHES; i++) {
            const uint column = place_in_tile(i, true, TILE_COLUMNS, LANES).x;
            atomicAdd(b_totals[column / 4][column % 4], b_shares[i]);
        }
    }
    if (A_HAS_ZERO_POINT || B_HAS_ZERO_POINT) barrier();
}

// What must be taken off `lanes` sums, from a row and a column of the tile on.
ivec4 excess(const uint row, const uint column, const uint lanes) {
    ivec4 found = ivec4(0);
    if (A_HAS_ZERO_POINT) found += a_zero_points[row] * b_totals[column / 4];
    if (B_HAS_ZERO_POINT) found += a_totals[row] * b_zero_points[column / 4];
    return lanes == 4 ? found : ivec4(found[column % 4]);
}
