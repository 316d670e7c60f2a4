// Random bits, and the floats that distributions start from.
#ifndef PHILOX_GLSL
#define PHILOX_GLSL

#include "exponential.glsl"
#include "integers.glsl"
#include "sine.glsl"

// Philox-4x32-10: Salmon, Moraes, Dror and Shaw, "Parallel random numbers: as easy as 1, 2, 3".
uvec4 philox(const Uint64 first_key, const Uint64 draw, const int index, const uint attempt) {
    uvec4 words = uvec4(index, attempt, draw);
    uvec2 key = first_key;
    [[unroll]] for (int i = 0; i < 10; i++) {
        const Uint64 a = full_product(0xd2511f53u, words.x), b = full_product(0xcd9e8d57u, words.z);
        words = uvec4(b.y ^ words.y ^ key.x, b.x, a.y ^ words.w ^ key.y, a.x);
        key += uvec2(0x9e3779b9u, 0xbb67ae85u);
    }
    return words;
}

// In (0, 1]. It has 64 bits, so small values are as fine as large ones.
precise float open_unit(const uvec2 words) {
    return nearest_float(Uint64(words.x | 1, words.y)) * power_of_two(-64);
}

// In (-0.5, 0.5).
precise float centered_unit(const uint word) {
    return float(int(word) >> 7 | 1) * power_of_two(-25);
}

// Box and Muller's transform. The radius gets 64 bits, so the tails reach 9.4 deviations.
precise float normal_of(const uvec4 words) {
    const float angle = float(int(words.z)) * (HALF_PI * power_of_two(-32));
    return square_root(-2.0 * logarithm(open_unit(words.xy))) * sine(angle, words.w);
}

#endif
