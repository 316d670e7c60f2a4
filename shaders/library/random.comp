#version 450
#extension GL_GOOGLE_include_directive : require
// Random values, each a pure function of a key, the number of the draw and an index.
#include "exponential.glsl"
#include "integers.glsl"
#include "sine.glsl"

// Philox-4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
uvec4 philox(const Uint64 first_key, const Uint64 draw, const int index) {
    uvec4 words = uvec4(index, 0, draw);
    uvec2 key = first_key;
    [[unroll]] for (int i = 0; i < 10; i++) {
        const Uint64 a = full_product(0xd2511f53u, words.x), b = full_product(0xcd9e8d57u, words.z);
        words = uvec4(b.y ^ words.y ^ key.x, b.x, a.y ^ words.w ^ key.y, a.x);
        key += uvec2(0x9e3779b9u, 0xbb67ae85u);
    }
    return words;
}

// A multiple of 2**-bits in [0, 1).
precise float op_random_unit(const Uint64 key, const Uint64 draw, const int index, const int bits) {
    return float(philox(key, draw, index).x >> (32 - bits)) * power_of_two(-bits);
}

// Box and Muller's transform. The radius gets 64 bits, so the tails reach 9.4 deviations.
precise float op_random_normal(const Uint64 key, const Uint64 draw, const int index) {
    const uvec4 words = philox(key, draw, index);
    const float unit = nearest_float(Uint64(words.x | 1, words.y)) * power_of_two(-64);
    const float angle = float(int(words.z)) * (HALF_PI * power_of_two(-32));
    return square_root(-2.0 * logarithm(unit)) * sine(angle, words.w);
}

// From 0 to `last`: the whole part of (last + 1) times a fraction of 128 random bits.
Uint64 op_random_integer(const Uint64 key, const Uint64 draw, const int index, const Uint64 last) {
    const uvec4 words = philox(key, draw, index);
    Uint64 carry = Uint64(0);
    [[unroll]] for (int i = 0; i < 4; i++) {
        const Uint64 added = add64(Uint64(words[i], 0), Uint64(carry.x, 0));
        const uint spill = add64(full_product(words[i], last.x), added).y;
        carry = add64(full_product(words[i], last.y), add64(Uint64(spill, 0), Uint64(carry.y, 0)));
    }
    return carry;
}

void main() {}
