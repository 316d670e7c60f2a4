#version 450
#extension GL_GOOGLE_include_directive : require
// Reading quantized weights: a code stands for `scale * (code - zero_point)`.
#include "fields.glsl"

uint field_of(const uint word, const uint place, const uint bits) {
    return word >> place * bits & (1u << bits) - 1;
}

// More overloads of the function in `quantization.comp`. Their integers have at most 16 bits.
precise float op_dequantize(const uint code, const uint zero_point, const float scale) {
    return centred_field(code, 0, 16, small_float(zero_point), 0) * scale;
}

precise float op_dequantize(const uint code, const float zero_point, const float scale) {
    return (small_float(code) - zero_point) * scale;
}

precise float op_dequantize(const float code, const float zero_point, const float scale) {
    return (code - zero_point) * scale;
}

// The same as `op_dequantize` of `field_of`, but shorter if `place` is a literal.
precise float dequantize_field(
    const uint word, const uint place, const uint bits, const uint zero_point, const float scale,
    const uint hidden_zero
) {
    return centred_field(word, place, bits, small_float(zero_point), hidden_zero) * scale;
}

void main() {}
