// Small unsigned integers that lie side by side in a word, the first in its lowest bits.
#ifndef FIELDS_GLSL
#define FIELDS_GLSL

// The field number `place`, less `zero_point`. This is exact, and needs no conversion from integer
// to float, which GPUs do slowly: the field is masked into the mantissa of a power of two, chosen
// so that the field's lowest bit counts 1 where it lies.
//
// Masking and setting the exponent are one instruction, but only if at most one of their operands
// is a constant. `hidden_zero` keeps the compiler from knowing the other.
precise float centred_field(
    const uint word, const uint place, const uint bits, const float zero_point,
    const uint hidden_zero
) {
    const uint half_word = word >> (place * bits & 16);
    const uint offset = place * bits & 15;
    const uint power = (127 + 23 - offset) << 23;
    const uint mask = ((1u << bits) - 1) << offset;
    const float raised = uintBitsToFloat((power + hidden_zero) | (half_word & mask));
    return raised - (uintBitsToFloat(power) + zero_point);
}

// For a whole number below 2**16.
float small_float(const uint x) { return centred_field(x, 0, 16, 0.0, 0); }

#endif
