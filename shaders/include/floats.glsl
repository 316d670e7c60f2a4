// Building blocks for float functions that are accurate on every driver.
//
// A `precise` result keeps a driver from regrouping the steps, or merging them with a fused
// neighbour's. Nothing here needs `fma` to round only once, which Vulkan does not promise.
#ifndef FLOATS_GLSL
#define FLOATS_GLSL

#include "common.glsl"

const float HALF_PI = 1.5707963267948966;
// Below this, the low halves of a product can be subnormal, and so be lost.
const float SMALLEST_SPLITTABLE = 1e-22;

bool sign_bit(const float x) { return floatBitsToInt(x) < 0; }
bool is_zero(const float x) { return floatBitsToUint(x) << 1 == 0; }
bool either_is_nan(const float a, const float b) { return is_nan(a) || is_nan(b); }
float magnitude(const float x) { return uintBitsToFloat(floatBitsToUint(x) & ~SIGN_BIT); }
float negate(const float x) { return uintBitsToFloat(floatBitsToUint(x) ^ SIGN_BIT); }

// Adding the sign bit flips it. The plain ways, with masks or a select, become a bit-select, which
// lavapipe's LLVM can miscompile on a CPU with AVX-512 (LLVM issue 157929).
float copy_sign(const float x, const float from) {
    const uint bits = floatBitsToUint(x);
    return uintBitsToFloat(bits + ((bits ^ floatBitsToUint(from)) & SIGN_BIT));
}

// x, negated if `by` has its sign bit set.
float flip_sign(const float x, const float by) {
    return uintBitsToFloat(floatBitsToUint(x) ^ floatBitsToUint(by) & SIGN_BIT);
}

// GLSL's min and max drop a NaN, so a function that uses them ends with this.
float keep_nan(const float x, const float result) { return is_nan(x) ? x : result; }

// For n from -126 to 127. -127 gives zero.
float power_of_two(const int n) { return intBitsToFloat((n + 127) << 23); }

// The bits of |x|, as if exponents went on below zero: a subnormal gets its leading one too.
int normalized_bits(const float x) {
    const int bits = floatBitsToInt(magnitude(x));
    return bits < 1 << 23 ? floatBitsToInt(float(bits)) - (149 << 23) : bits;
}

// x * 2**n in two steps, so that n may pass the range of one float's exponent.
precise float scaled(const float x, const int n) {
    return x * power_of_two(n >> 1) * power_of_two(n - (n >> 1));
}

// The first 12 significant bits. The product of two such halves is exact.
float high_half(const float x) { return uintBitsToFloat(floatBitsToUint(x) & 0xfffff000u); }

// target - a * b without the product's rounding error, where a * b is close to the target.
precise float residual(const float target, const float a, const float b) {
    const float a_high = high_half(a), a_low = a - a_high;
    const float b_high = high_half(b), b_low = b - b_high;
    const float rest = fma(-a_high, b_low, fma(-a_high, b_high, target));
    return fma(-a_low, b_low, fma(-a_low, b_high, rest));
}

// A driver's quotient may be 2.5 ULP off, so that 49 / 49 is not 1, and has no bound at all for
// a divisor above 2**126. One Newton step makes it exact wherever the true quotient is a float.
precise float divide(const float a, const float b) {
    const bool are_small = max(abs(a), abs(b)) < 1.0;
    const float scale = abs(b) > 8.5e37 ? 0.25 : are_small ? power_of_two(60) : 1.0;
    const float top = a * scale, bottom = b * scale;
    const float rough = top / bottom;
    const float refined = rough + residual(top, rough, bottom) / bottom;
    const bool splits = min(min(abs(top), abs(bottom)), abs(rough)) > SMALLEST_SPLITTABLE;
    if (is_zero(b)) return flip_sign(is_zero(a) || is_nan(a) ? NAN : copy_sign(INFINITY, a), b);
    return splits && is_finite(refined) ? refined : rough;
}

// A driver may compute sqrt(x) as 1 / inversesqrt(x). This too takes one Newton step.
precise float square_root(const float x) {
    const float rough = sqrt(x);
    const float refined = fma(residual(x, rough, rough), 0.5 * inversesqrt(x), rough);
    if (is_zero(x) || floatBitsToUint(x) == INFINITY_BITS) return x;
    if (floatBitsToUint(x) > INFINITY_BITS) return NAN;
    return x > SMALLEST_SPLITTABLE && is_finite(refined) ? refined : rough;
}

#endif
