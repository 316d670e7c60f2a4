#version 450
#extension GL_GOOGLE_include_directive : require
// Rounding to whole numbers, and the float division that rounds down.
#include "floats.glsl"

// Some drivers lose the sign of a zero result.
float op_floor(const float x) { return copy_sign(floor(x), x); }
float op_ceil(const float x) { return copy_sign(ceil(x), x); }
float op_trunc(const float x) { return copy_sign(trunc(x), x); }
float op_round(const float x) { return copy_sign(roundEven(x), x); }

const int DIGIT_BITS = 16;

// A number in (-modulus, modulus) that is congruent to rest * 2**shift. The quotient need only be
// close, and the products may wrap, because the true difference is small.
int shifted_modulo(const int rest, const int shift, const int modulus) {
    const float quotient = float(rest) * power_of_two(shift) / float(modulus);
    return (rest << shift) - int(roundEven(quotient)) * modulus;
}

int mantissa_of(const float x) { return normalized_bits(x) & 0x7fffff | 0x800000; }
int exponent_of(const float x) { return normalized_bits(x) >> 23; }

// On the bits, as a driver may compare subnormals as zeros.
bool is_smaller(const float a, const float b) {
    return floatBitsToUint(magnitude(a)) < floatBitsToUint(magnitude(b));
}

// |a mod b| in units of b's last place, where |a| >= |b|. It is exact: the mantissas are divided
// as integers. The loop is unrolled because lavapipe caps a thread's iterations.
int remainder_units(const float a, const float b) {
    const int modulus = mantissa_of(b), gap = max(exponent_of(a) - exponent_of(b), 0);
    int rest = shifted_modulo(mantissa_of(a), gap % DIGIT_BITS, modulus);
    if (gap >= DIGIT_BITS) {
        [[unroll]] for (int done = DIGIT_BITS; done < 288; done += DIGIT_BITS) {
            rest = done <= gap ? shifted_modulo(rest, DIGIT_BITS, modulus) : rest;
        }
    }
    if (sign_bit(a) != sign_bit(b)) rest = -rest;
    return rest < 0 ? rest + modulus : rest;
}

precise float op_remainder(const float a, const float b) {
    if (!is_finite(a) || is_nan(b) || is_zero(b)) return NAN;
    if (is_smaller(a, b)) return is_zero(a) || sign_bit(a) == sign_bit(b) ? copy_sign(a, b) : a + b;
    const float fraction = float(remainder_units(a, b)) * power_of_two(-23);
    return copy_sign(scaled(fraction, exponent_of(b) - 127), b);
}

// floor(a / b) would be one too large wherever the quotient rounds up to a whole number.
precise float op_floor_divide(const float a, const float b) {
    const float quotient = divide(a, b), sign = flip_sign(a, b);
    if (is_zero(b)) return quotient;
    if (!is_finite(a) || is_nan(b)) return NAN;
    if (is_smaller(a, b)) return copy_sign(float(sign_bit(sign) && !is_zero(a)), sign);
    return roundEven(quotient - float(remainder_units(a, b)) / float(mantissa_of(b)));
}

void main() {}
