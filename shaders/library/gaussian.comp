#version 450
#extension GL_GOOGLE_include_directive : require
// The error function and GELU. The polynomials are minimax fits.
#include "floats.glsl"

// The chance that a standard normal value exceeds |x|. GLSL's own exp2 will do: its error grows
// with x as that of rounding x * x does.
precise float normal_tail(const float x) {
    const float a = min(abs(x), 15.0), t = 1.0 / fma(a, 0.3, 1.0);
    float p = fma(fma(fma(0.036424316, t, -0.15997604), t, 0.21042998), t, -0.056681015);
    p = fma(fma(fma(fma(p, t, 0.1296801), t, 0.099739514), t, 0.12075149), t, 0.11963166);
    return p * t * exp2(a * a * (-0.5 * LOG2_E));
}

precise float op_gelu(const float x) {
    const float tail = normal_tail(x);
    return x * (sign_bit(x) ? tail : 1.0 - tail);
}

precise float op_erf(const float x) {
    const float z = x * x;
    float p = fma(fma(fma(7.920368e-5, z, -8.0307614e-4), z, 0.005190734), z, -0.026855126);
    p = fma(fma(fma(p, z, 0.11283618), z, -0.3761263), z, 0.12837917);
    const float far = fma(normal_tail(x * sqrt(2.0)), -2.0, 1.0);
    return keep_nan(x, z < 1.0 ? fma(p, x, x) : copy_sign(far, x));
}

void main() {}
