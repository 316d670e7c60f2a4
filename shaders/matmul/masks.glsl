// Turning fetched bytes into signed factors, by an exclusive or with a word for each vector. That
// flips the top bits of unsigned bytes, and puts a zero point where a convolution's padding left
// zeros. It comes just before the vectors are stashed: any sooner, it would wait for their loads.
uint read_a_mask(const uint batch, const uint row, const uint k) { return 0; }
uint read_b_mask(const uint batch, const uint column, const uint k) { return 0; }

uint a_masks[A_FETCHES];
uint b_masks[B_FETCHES];

void fetch_masks(const Tile tile, const uint k, const bool is_whole) {
    FETCH(uint, a_masks, read_a_mask, true, TILE_ROWS, tile.row, rows)
    FETCH(uint, b_masks, read_b_mask, true, TILE_COLUMNS, tile.column, columns)
}

void apply_masks() {
    [[unroll]] for (uint i = 0; i < A_FETCHES; i++) fetched_a[i] ^= a_masks[i];
    [[unroll]] for (uint i = 0; i < B_FETCHES; i++) fetched_b[i] ^= b_masks[i];
}
