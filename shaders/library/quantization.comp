#version 450
#extension GL_GOOGLE_include_directive : require
// Between real numbers and the integers that stand for them.
#include "floats.glsl"
#include "integers.glsl"

precise float op_dequantize(const int level, const int zero_point, const float scale) {
    return float(level - zero_point) * scale;
}

precise float op_dequantize(const uint level, const int zero_point, const float scale) {
    return op_dequantize(int(level), zero_point, scale);
}

// x / scale, as exact as `divide` for the quotients that 16 bits tell apart, in far fewer steps.
// All that depends on the scale alone is shared by the elements that a thread computes.
precise float op_steps(const float x, const float scale) {
    const float factor = power_of_two(abs(scale) > 1e18 ? -64 : abs(scale) < 1e-12 ? 64 : 0);
    const float top = x * factor, bottom = scale * factor, inverse = 1.0 / bottom;
    const float rough = top * inverse;
    return abs(rough) < 1e6 ? fma(residual(top, rough, bottom), inverse, rough) : rough;
}

// The floats around this one are whole numbers. So adding it rounds to even, and leaves an integer
// in the low bits, without the conversions that a GPU runs at a fraction of an addition's rate.
const float UNIT_SPACING = 12582912.0;

// The level that lies nearest to this many steps above the zero point. NaN counts as no step.
int nearest_level(const float steps, const int zero_point, const int lowest, const int highest) {
    const float reach = float(highest - lowest);
    precise const float shifted = clamp(steps, -reach, reach) + UNIT_SPACING;
    const int whole = is_nan(steps) ? 0 : floatBitsToInt(shifted) - floatBitsToInt(UNIT_SPACING);
    return clamp(whole + zero_point, lowest, highest);
}

#define LEVELS(name, T, lowest, highest)                                                         \
    T name(const float steps, const int zero_point) {                                            \
        return T(nearest_level(steps, zero_point, lowest, highest));                             \
    }

LEVELS(op_quantize_int8, int, -128, 127)
LEVELS(op_quantize_uint8, uint, 0, 255)
LEVELS(op_quantize_int16, int, -32768, 32767)
LEVELS(op_quantize_uint16, uint, 0, 65535)

// A range around zero is the bits of how far it reaches upwards and downwards, which are ordered as
// those distances are. NaN lies in every range.
uint reach_above(const float x) { return sign_bit(x) || is_nan(x) ? 0 : floatBitsToUint(x); }
uint reach_below(const float x) { return reach_above(negate(x)); }

// The scale and the zero point that spread such a range over the levels of uint8.
precise float op_scale_of_range(const Uint64 range) {
    const float width = uintBitsToFloat(range.x) + uintBitsToFloat(range.y);
    return is_zero(width) ? 1.0 : divide(width, 255.0);
}

uint op_zero_point_of_range(const Uint64 range, const float scale) {
    return op_quantize_uint8(divide(uintBitsToFloat(range.y), scale), 0);
}

// x * multiplier / 2**(31 + shift), rounded twice: the division by 2**31 with halves upwards, and
// a shift to the right with halves away from zero. A shift to the left comes first, and wraps.
int op_scale_fixed_point(const int x, const int multiplier, const int shift) {
    const int moved = x << max(-shift, 0), right = max(shift, 0);
    const Uint64 product = multiply64(Uint64(moved, moved >> 31), Uint64(multiplier, 0));
    const int high = int(shift_right64(add64(product, Uint64(1 << 30, 0)), 31).x);
    const int mask = int((1u << right) - 1);
    return (high >> right) + int((high & mask) > (mask >> 1) + int(high < 0));
}

void main() {}
