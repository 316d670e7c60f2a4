// Four neighbouring elements of a row: their real parts, then their imaginary ones.
#include "numbers.glsl"

#define Quad mat2x4

layout(constant_id = 3) const uint CHUNKS = 1; // how many quads hold a row

Quad quad(const vec4 real, const vec4 imaginary) {
    return Quad(real, IS_COMPLEX ? imaginary : vec4(0));
}

Quad times(const Complex a, const Quad b) {
    return IS_COMPLEX ? Quad(a.x * b[0] - a.y * b[1], a.x * b[1] + a.y * b[0])
                      : Quad(a.x * b[0], vec4(0));
}

Complex sum_of_products(const Quad a, const Quad b) {
    if (!IS_COMPLEX) return Complex(dot(a[0], b[0]), 0);
    return Complex(dot(a[0], b[0]) - dot(a[1], b[1]), dot(a[0], b[1]) + dot(a[1], b[0]));
}

uvec4 columns_of(const uint chunk) { return 4 * chunk + uvec4(0, 1, 2, 3); }
bvec4 is_at(const uint chunk, const uint column) { return equal(columns_of(chunk), uvec4(column)); }
bvec4 is_after(const uint chunk, const uint column) {
    return greaterThan(columns_of(chunk), uvec4(column));
}

Quad where(const bvec4 condition, const Quad a, const Quad b) {
    return quad(mix(b[0], a[0], condition), mix(b[1], a[1], condition));
}

Quad only(const bvec4 condition, const Quad a) { return where(condition, a, Quad(0)); }

Quad replaced(const bvec4 condition, const Complex value, const Quad others) {
    return where(condition, Quad(value.xxxx, value.yyyy), others);
}

Complex element(const Quad values, const uint lane) {
    return number(values[0][lane], values[1][lane]);
}

vec4 read_real(const uint matrix, const uint row, const uint column) { return vec4(0); }
vec4 read_imaginary(const uint matrix, const uint row, const uint column) { return vec4(0); }

Quad read(const uint matrix, const uint row, const uint chunk) {
    return quad(read_real(matrix, row, 4 * chunk), read_imaginary(matrix, row, 4 * chunk));
}
