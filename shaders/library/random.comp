#version 450
#extension GL_GOOGLE_include_directive : require
// Random values, each a pure function of a key, the number of the draw and an index.
#include "philox.glsl"

// A multiple of 2**-bits in [0, 1).
precise float op_random_unit(const Uint64 key, const Uint64 draw, const int index, const int bits) {
    return float(philox(key, draw, index, 0).x >> (32 - bits)) * power_of_two(-bits);
}

precise float op_random_normal(const Uint64 key, const Uint64 draw, const int index) {
    return normal_of(philox(key, draw, index, 0));
}

// Never zero, so that its logarithm is finite. Each end keeps the precision of small numbers.
precise float op_random_exponential(const Uint64 key, const Uint64 draw, const int index) {
    const uvec4 words = philox(key, draw, index, 0);
    const float half_unit = 0.5 * open_unit(words.xy);
    return words.z % 2 == 0 ? -logarithm(half_unit) : -log_one_plus(-half_unit);
}

// From 0 to `last`: the whole part of (last + 1) times a fraction of 128 random bits.
Uint64 op_random_integer(const Uint64 key, const Uint64 draw, const int index, const Uint64 last) {
    const uvec4 words = philox(key, draw, index, 0);
    Uint64 carry = Uint64(0);
    [[unroll]] for (int i = 0; i < 4; i++) {
        const Uint64 added = add64(Uint64(words[i], 0), Uint64(carry.x, 0));
        const uint spill = add64(full_product(words[i], last.x), added).y;
        carry = add64(full_product(words[i], last.y), add64(Uint64(spill, 0), Uint64(carry.y, 0)));
    }
    return carry;
}

void main() {}
