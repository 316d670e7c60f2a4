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

// The high word of a * b, from 16-bit halves. On Metal it stands in for umulExtended.
uint high_product(const uint a, const uint b) {
    const uint a_low = a & 0xffff, a_high = a >> 16, b_low = b & 0xffff, b_high = b >> 16;
    const uint first = a_high * b_low + (a_low * b_low >> 16);
    const uint second = a_low * b_high + (first & 0xffff);
    return a_high * b_high + (first >> 16) + (second >> 16);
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
