#version 450
#extension GL_GOOGLE_include_directive : require
// Integer powers, which wrap. A negative exponent gives the true power's whole part: 0, unless the
// base is 1 or -1.
//
// The loops are unrolled because lavapipe caps a thread's iterations.
#include "integers.glsl"

uint op_pow(const uint x, const uint n) {
    uint result = 1, factor = x;
    [[unroll]] for (int bit = 0; bit < 32; bit++) {
        result *= (n >> bit & 1) == 1 ? factor : 1;
        factor *= factor;
    }
    return result;
}

Uint64 op_pow(const Uint64 x, const Uint64 n) {
    Uint64 result = Uint64(1, 0), factor = x, rest = n;
    [[unroll]] for (int bit = 0; bit < 64; bit++) {
        result = multiply64(result, rest.x % 2 == 1 ? factor : Uint64(1, 0));
        factor = multiply64(factor, factor);
        rest = shift_right64(rest, 1);
    }
    return result;
}

int op_pow(const int x, const int n) {
    return n < 0 && x != 1 && x != -1 ? 0 : int(op_pow(uint(x), uint(n)));
}

Int64 op_pow(const Int64 x, const Int64 n) {
    if (n.y < 0 && magnitude64(x) != Uint64(1, 0)) return Int64(0);
    return Int64(op_pow(Uint64(x), Uint64(n)));
}

void main() {}
