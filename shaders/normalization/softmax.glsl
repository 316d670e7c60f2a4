// What the softmax kernels share. A team of threads works on one row, or on one segment of it.
// Each thread holds CHUNKS chunks of LANES neighbouring elements in registers.
#include "kernel.glsl"

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const uint LANES = 4;
layout(constant_id = 4) const uint CHUNKS = 1;
layout(constant_id = 5) const bool LOGARITHM = false;
layout(constant_id = 6) const int BETA_SIGN = 1;
// How many chunks are sure to lie before the end of the row, and need no test.
layout(constant_id = 7) const uint WHOLE_CHUNKS = 0;

const uint MAXIMUM = 0;
const uint SUM = 1;
#define TEAM_VALUE float
float combine(const uint how, const float a, const float b) {
    return how == SUM ? a + b : max(a, b); // a NaN that `max` drops still reaches the sum
}
#include "team.glsl"

vec4 read(const uint row, const uint column) { return vec4(0); }
void write(const uint row, const uint column, const vec4 values) {}

float held[CHUNKS][LANES];

// Beta's sign is applied first, so that the largest key has the largest result. Halving keeps the
// difference of two finite keys finite. An entry of -inf is masked out, whatever beta is.
float key_of(const float x) {
    if (BETA_SIGN <= 0 && is_minus_infinity(x)) return x;
    return x * (BETA_SIGN < 0 ? -0.5 : 0.5);
}

// Half of beta * (x - the largest x).
float half_exponent(const float key, const float largest, const float beta_magnitude) {
    precise const float difference = key - largest;
    if (BETA_SIGN == 0 && is_minus_infinity(key)) return key;
    return difference * beta_magnitude;
}

float weight_of(const float key, const float largest, const float beta_magnitude) {
    precise const float exponent = half_exponent(key, largest, beta_magnitude) * (2 * LOG2_E);
    return exp2(exponent);
}

uint column_of(const uint first, const uint chunk) {
    return first + (chunk * TEAM + gl_LocalInvocationIndex % TEAM) * LANES;
}

bool is_inside(const uint first, const uint chunk, const uint end) {
    return chunk < WHOLE_CHUNKS || column_of(first, chunk) < end;
}

// Fills `held` with the keys from column `first` on, and returns the largest. That is never -inf,
// which would make NaN of the masked entries beside it.
float load_keys(const uint row, const uint first, const uint end) {
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        // Clamped and not skipped: a branch would make each load wait for the one before.
        const uint column = column_of(first, chunk);
        const vec4 values = read(row, chunk < WHOLE_CHUNKS ? column : min(column, end - LANES));
        [[unroll]] for (uint lane = 0; lane < LANES; lane++) held[chunk][lane] = values[lane];
    }
    float largest = -LARGEST_FLOAT / 2;
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        [[unroll]] for (uint lane = 0; lane < LANES; lane++) {
            const float key = key_of(held[chunk][lane]);
            held[chunk][lane] = is_inside(first, chunk, end) ? key : -INFINITY;
            largest = max(largest, held[chunk][lane]);
        }
    }
    return largest;
}

// A key's weight, or for log-softmax its exponent.
float unscaled(const float key, const float largest, const float beta_magnitude) {
    if (LOGARITHM) return 2 * half_exponent(key, largest, beta_magnitude);
    return weight_of(key, largest, beta_magnitude);
}

// Turns `held` from keys into unscaled results, and returns the sum of their weights.
float weigh_keys(const float largest, const float beta_magnitude) {
    float total = 0;
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        [[unroll]] for (uint lane = 0; lane < LANES; lane++) {
            total += weight_of(held[chunk][lane], largest, beta_magnitude);
            held[chunk][lane] = unscaled(held[chunk][lane], largest, beta_magnitude);
        }
    }
    return total;
}

// The total is at least 1, unless the row holds only -inf, or a NaN or +inf.
float scale_for(const float total) {
    return total > 0 && is_finite(total) ? (LOGARITHM ? log(total) : 1 / total) : NAN;
}

float scaled(const float value, const float scale) {
    return LOGARITHM ? value - scale : value * scale;
}

void write_results(const uint row, const uint first, const uint end, const float scale) {
    [[unroll]] for (uint chunk = 0; chunk < CHUNKS; chunk++) {
        vec4 values = vec4(0);
        [[unroll]] for (uint lane = 0; lane < LANES; lane++) {
            values[lane] = scaled(held[chunk][lane], scale);
        }
        if (is_inside(first, chunk, end)) write(row, column_of(first, chunk), values);
    }
}
