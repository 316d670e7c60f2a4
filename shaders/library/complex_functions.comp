#version 450
#extension GL_GOOGLE_include_directive : require
// The elementary functions of complex numbers. Branch cuts and special values are those of the
// array API standard, which takes them from C. The inverse functions follow Kahan's formulas.
#include "angle_reduction.glsl"
#include "complex.glsl"
#include "hyperbolic.glsl"
#include "polar.glsl"

// From here on exp(x) may overflow, though its product with a sine does not.
const float NEAR_OVERFLOW = 80.0;
// Whole exponents below 2 to this power are done by multiplying.
const uint EXPONENT_BITS = 7;

// exp(i * angle)
Complex direction(const float angle) {
    uint quadrant;
    const float r = reduce_angle(angle, quadrant);
    const Complex result = Complex(sine(r, quadrant + 1), flip_sign(sine(r, quadrant), angle));
    return is_finite(angle) ? result : Complex(NAN);
}

// Zero stays zero, even if the factor is infinite or NaN.
precise float scaled_part(const float part, const float factor) {
    return is_zero(part) ? part : part * factor;
}

Complex scaled_parts(const Complex z, const float factor) {
    return Complex(scaled_part(z.x, factor), scaled_part(z.y, factor));
}

precise Complex op_sqrt(const Complex z) {
    if (is_infinite(z.y)) return Complex(INFINITY, z.y);
    const float scale = larger_part(z) > 1e37 ? 0.5 : larger_part(z) < 1e-20 ? 1048576.0 : 1.0;
    const Complex scaled = z * (scale * scale);
    const float larger = square_root(0.5 * (abs(scaled.x) + hypotenuse(scaled.x, scaled.y)))
        * (scale == 0.5 ? 2.0 : scale == 1.0 ? 1.0 : 1.0 / 1048576.0);
    const float smaller = is_zero(larger) ? 0.0 : divide(magnitude(z.y), larger + larger);
    const Complex root = sign_bit(z.x) ? Complex(smaller, larger) : Complex(larger, smaller);
    return Complex(root.x, copy_sign(root.y, z.y));
}

precise Complex op_exp(const Complex z) {
    if (is_infinite(z.x) && !is_finite(z.y)) {
        return z.x < 0.0 ? Complex(0, copy_sign(0.0, z.y)) : Complex(z.x, NAN);
    }
    const bool in_halves = z.x > NEAR_OVERFLOW;
    const float factor = exponential(in_halves ? 0.5 * z.x : z.x);
    return scaled_parts(scaled_parts(direction(z.y), factor), in_halves ? factor : 1.0);
}

precise Complex op_expm1(const Complex z) {
    const Complex power = op_exp(z);
    const float half_sine = direction(0.5 * z.y).y, versine = 2.0 * half_sine * half_sine;
    const float near_zero = bounded_expm1(z.x) * (1.0 - versine) - versine;
    return Complex(is_finite(z) && abs(z.x) < 1.0 ? near_zero : power.x - 1.0, power.y);
}

// log(abs(z))
precise float log_length(const Complex z) {
    const float a = larger_part(z), b = min(abs(z.x), abs(z.y));
    if (is_finite(z) && a > 0.6 && a < 2.0) return 0.5 * log_one_plus((a - 1.0) * (a + 1.0) + b * b);
    const float scale = a > 1e38 ? 0.5 : 1.0;
    return logarithm(hypotenuse(scale * z.x, scale * z.y)) + (a > 1e38 ? LN_2 : 0.0);
}

Complex op_log(const Complex z) { return Complex(log_length(z), angle_of(z.y, z.x)); }
precise Complex op_log2(const Complex z) { return op_log(z) * LOG2_E; }
precise Complex op_log10(const Complex z) { return op_log(z) * LOG10_E; }

precise Complex op_log1p(const Complex z) {
    const Complex rough = op_log(Complex(1.0 + z.x, z.y));
    const float near_zero = 0.5 * log_one_plus(z.x * (2.0 + z.x) + z.y * z.y);
    return Complex(is_finite(z) && larger_part(z) < 0.4 ? near_zero : rough.x, rough.y);
}

// The loop is unrolled because lavapipe caps a thread's iterations.
Complex whole_power(const Complex z, const uint exponent) {
    Complex result = Complex(1, 0), square = z;
    [[unroll]] for (uint bit = 0; bit < EXPONENT_BITS; bit++) {
        const bool is_first = (exponent & (1 << bit) - 1) == 0;
        if ((exponent >> bit & 1) != 0) result = is_first ? square : multiply(result, square);
        square = multiply(square, square);
    }
    return result;
}

Complex op_pow(const Complex z, const Complex w) {
    if (is_zero(w)) return Complex(1, 0);
    if (is_zero(z)) return !has_nan(w) && w.x > 0.0 ? Complex(0) : Complex(NAN);
    if (is_finite(w) && is_zero(w.y) && floor(w.x) == w.x && abs(w.x) < 1 << EXPONENT_BITS) {
        return whole_power(w.x < 0.0 ? divide(Complex(1, 0), z) : z, uint(abs(w.x)));
    }
    return op_exp(multiply(w, op_log(z)));
}

// cosh(x) and sinh(x), each times its factor.
precise vec2 hyperbolic_pair(const float x, const vec2 factors) {
    const bool in_halves = abs(x) > NEAR_OVERFLOW;
    const float root = exponential(0.5 * magnitude(x));
    const float even = in_halves ? 0.5 * root : hyperbolic_cosine(x);
    const float odd = in_halves ? even : hyperbolic_sine(magnitude(x));
    const float odd_part = is_zero(x) && is_nan(factors.y) ? 0.0 : scaled_part(factors.y, odd);
    const vec2 pair = vec2(scaled_part(factors.x, even), flip_sign(odd_part, x));
    return scaled_parts(pair, in_halves ? root : 1.0);
}

Complex op_cosh(const Complex z) {
    if (is_infinite(z.x) && !is_finite(z.y)) return Complex(INFINITY, NAN);
    return hyperbolic_pair(z.x, direction(z.y));
}

Complex op_sinh(const Complex z) {
    if (is_infinite(z.x) && !is_finite(z.y)) return Complex(z.x, NAN);
    return hyperbolic_pair(z.x, direction(z.y).yx).yx;
}

// (sinh(x) cosh(x) + i sin(y) cos(y)) / (sinh(x)**2 + cos(y)**2)
precise Complex op_tanh(const Complex z) {
    if (is_infinite(z.x)) return Complex(copy_sign(1.0, z.x), copy_sign(0.0, z.y));
    const Complex turn = direction(z.y);
    if (is_finite(z) && abs(z.x) > 10.0) {
        return Complex(copy_sign(1.0, z.x), 4.0 * turn.x * turn.y * decay(2.0 * z.x));
    }
    const float odd = hyperbolic_sine(z.x);
    const Complex top = Complex(odd * hyperbolic_cosine(z.x), turn.x * turn.y);
    return mix(divide(top, odd * odd + turn.x * turn.x), z, bvec2(is_zero(z.x), is_zero(z.y)));
}

Complex op_sin(const Complex z) { return op_sinh(z.yx).yx; }
Complex op_cos(const Complex z) { return op_cosh(times_i(z)); }
Complex op_tan(const Complex z) { return op_tanh(z.yx).yx; }

// The real parts of asin(z) and of acos(z), and the imaginary part of asin(z).
precise vec3 inverse_sines(const Complex z) {
    if (has_infinity(z) || !has_nan(z) && larger_part(z) > LARGE) {
        const float height = magnitude(z.y), size = log_length(z) + LN_2;
        return vec3(angle_of(z.x, height), angle_of(height, z.x), copy_sign(size, z.y));
    }
    if (has_nan(z)) return is_zero(z.x) ? vec3(z.x, HALF_PI, NAN) : vec3(NAN);
    const Complex a = op_sqrt(Complex(1.0 - z.x, negate(z.y))), b = op_sqrt(Complex(1.0 + z.x, z.y));
    return vec3(
        angle_of(z.x, a.x * b.x - a.y * b.y),
        2.0 * angle_of(a.x, b.x),
        copy_sign(inverse_sinh(a.x * b.y - a.y * b.x), z.y)
    );
}

Complex op_asin(const Complex z) { return inverse_sines(z).xz; }
Complex op_acos(const Complex z) { return conjugate(inverse_sines(z).yz); }
Complex op_asinh(const Complex z) { return op_asin(z.yx).yx; }

Complex op_acosh(const Complex z) {
    const Complex angle = op_acos(z);
    return Complex(magnitude(angle.y), copy_sign(angle.x, z.y));
}

precise Complex op_atanh(const Complex z) {
    const float a = magnitude(z.x), b = magnitude(z.y), gap = 1.0 - a;
    Complex result = Complex(
        0.25 * log_one_plus(divide(4.0 * a, gap * gap + b * b)),
        0.5 * angle_of(b + b, gap * (1.0 + a) - b * b)
    );
    if (gap == 0.0 && b < 1e-10) result.x = 0.5 * (LN_2 - logarithm(b));
    if (larger_part(z) > 1e9) result = Complex(divide(Complex(0.5, 0), 0.5 * z).x, HALF_PI);
    if (has_nan(z)) result = Complex(is_zero(a) ? 0.0 : NAN, NAN);
    if (has_infinity(z)) result = Complex(0, is_nan(b) ? NAN : HALF_PI);
    return Complex(copy_sign(result.x, z.x), copy_sign(result.y, z.y));
}

Complex op_atan(const Complex z) { return op_atanh(z.yx).yx; }

void main() {}
