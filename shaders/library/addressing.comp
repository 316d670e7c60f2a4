#version 450
#extension GL_GOOGLE_include_directive : require
// What the linker needs to find an element and to turn its bits into a value.
#include "common.glsl"

// n / d for n below 2**31, with d as a multiplier and a shift (Granlund and Montgomery, 1994).
uint divide(const uint n, const uint multiplier, const uint shift) {
    uint high, low;
    umulExtended(n, multiplier, high, low);
    return (high + n) >> shift;
}

uint smaller(const uint a, const uint b) { return min(a, b); }

int sign_extend(const uint bits, const int width) { return bitfieldExtract(int(bits), 0, width); }
bool decode_bool(const uint bits) { return bits != 0; }
uint encode_bool(const bool value) { return value ? 1 : 0; }

uint bits_or_zero(const bool keep, const uint bits) { return keep ? bits : 0; }
uvec2 bits_or_zero(const bool keep, const uvec2 bits) { return keep ? bits : uvec2(0); }

// Any thread that meets an index out of range sets the device's fault word.
bool is_fault(const bool in_range) { return !in_range; }

void main() {}
