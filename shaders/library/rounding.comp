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

// C's fmod, which is exact: the mantissas are divided as integers.
precise float truncated_remainder(const float a, const float b) {
    const int top = floatBitsToInt(magnitude(a)), bottom = floatBitsToInt(magnitude(b));
    if (!is_finite(a) || is_nan(b) || bottom >> 23 == 0) return NAN;
    if (top < bottom) return a;
    const int modulus = bottom & 0x7fffff | 0x800000;
    const int gap = (top >> 23) - (bottom >> 23);
    int rest = shifted_modulo(top & 0x7fffff | 0x800000, gap % DIGIT_BITS, modulus);
    if (gap >= DIGIT_BITS) {
        [[unroll]] for (int done = DIGIT_BITS; done < 256; done += DIGIT_BITS) {
            rest = done <= gap ? shifted_modulo(rest, DIGIT_BITS, modulus) : rest;
        }
    }
    const float fraction = float(rest < 0 ? rest + modulus : rest) * power_of_two(-23);
    return copy_sign(fraction * intBitsToFloat(bottom & int(INFINITY_BITS)), a);
}

precise float op_remainder(const float a, const float b) {
    const float rest = truncated_remainder(a, b);
    if (is_zero(rest)) return copy_sign(0.0, b);
    return sign_bit(rest) == sign_bit(b) ? rest : rest + b;
}

precise float op_floor_divide(const float a, const float b) {
    const float rest = truncated_remainder(a, b);
    if (abs(b) < SMALLEST_NORMAL) return divide(a, b);
    const bool went_up = !is_zero(rest) && sign_bit(rest) != sign_bit(b);
    const float quotient = divide(a - rest, b) - float(went_up);
    const float whole = floor(quotient);
    return copy_sign(quotient - whole > 0.5 ? whole + 1.0 : whole, flip_sign(a, b));
}

void main() {}
