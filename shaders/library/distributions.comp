#version 450
#extension GL_GOOGLE_include_directive : require
// Distributions that are drawn by rejection. Each attempt has a block of Philox to itself.
// A parameter that is out of range, or NaN, ends in a value too, and never in a longer loop.
#include "philox.glsl"

const uint ATTEMPTS = 40;  // each passes at least seven times in ten
const float SMALL_MEAN = 10.0;
const float HALF_LOG_TAU = 0.9189385332046727;

// Marsaglia and Tsang, "A simple method for generating gamma variables". The result is a
// logarithm, as the values of a small shape underflow.
precise float op_random_log_gamma(const Uint64 key, const Uint64 draw, const int index,
                                  const float shape) {
    const float d = (shape < 1.0 ? shape + 1.0 : shape) - 1.0 / 3.0, c = inversesqrt(9.0 * d);
    float log_cube = 0.0, boost = 0.0;
    [[dont_unroll]] for (uint attempt = 0; attempt < ATTEMPTS; attempt++) {
        const float x = normal_of(philox(key, draw, index, 2 * attempt)), t = c * x;
        const uvec4 words = philox(key, draw, index, 2 * attempt + 1);
        if (t <= -1.0) continue;
        log_cube = 3.0 * log_one_plus(t);
        boost = logarithm(open_unit(words.zw));
        const float bound = 0.5 * x * x + d * (log_cube - t * (3.0 + t * (3.0 + t)));
        if (logarithm(open_unit(words.xy)) < bound) break;
    }
    return logarithm(d) + log_cube + (shape < 1.0 ? divide(boost, shape) : 0.0);
}

// The logarithm of the chance of `k` in a Poisson distribution, by Stirling's series. The excess
// of `k` over the mean is given, so that nothing large cancels.
precise float log_chance(const float k, const float excess, const float mean) {
    if (k < 0.5) return -mean;
    const float series = (1.0 / 12.0 - 1.0 / (360.0 * k * k + 100.0)) / k;
    return excess - k * log_one_plus(excess / mean) - 0.5 * logarithm(k) - HALF_LOG_TAU - series;
}

// Adds up chances from that of zero. Each is the one before times (first - slope * k) / (k + 1).
float search_small(const uvec4 words, const float of_zero, const float first, const float slope) {
    float rest = open_unit(words.xy), chance = of_zero, k = 0.0;
    // Rounding can leave a rest that no tail covers.
    [[dont_unroll]] while (rest > chance && k < 64.0) {
        rest -= chance;
        chance *= (first - slope * k) / (k + 1.0);
        if (chance < 1e-9 && k > SMALL_MEAN) break;
        k += 1.0;
    }
    return k;
}

// Hormann, "The transformed rejection method for generating Poisson random variables". A count is
// its mean's whole part and an offset, as a float could not hold every large one.
precise float op_random_poisson_offset(const Uint64 key, const Uint64 draw, const int index,
                                       const float mean) {
    const float whole = floor(mean), fraction = mean - whole;
    if (!(mean >= SMALL_MEAN)) {
        return search_small(philox(key, draw, index, 0), exponential(-mean), mean, 0.0) - whole;
    }
    const float b = 0.931 + 2.53 * sqrt(mean), a = 0.02483 * b - 0.059;
    const float height = 1.1239 + 1.1328 / (b - 3.4);
    [[dont_unroll]] for (uint attempt = 0; attempt < ATTEMPTS; attempt++) {
        const uvec4 words = philox(key, draw, index, attempt);
        const float u = centered_unit(words.x), margin = 0.5 - abs(u);
        const float offset = floor((2.0 * a / margin + b) * u + fraction + 0.43);
        const float level = logarithm(open_unit(words.zw) * height / (a / (margin * margin) + b));
        const float k = whole + offset;
        if (k >= 0.0 && level <= log_chance(k, offset - fraction, mean)) return offset;
    }
    return 0.0;
}

// The logarithm of the chance of `k` in a binomial distribution, but for a constant.
precise float log_binomial(const float k, const float excess, const float n, const float mean) {
    return log_chance(k, excess, mean) + log_chance(n - k, -excess, n - mean);
}

// Hormann, "The generation of binomial random variates", for `p` up to a half. The offset is from
// the whole part of `n * p`.
precise float op_random_binomial_offset(const Uint64 key, const Uint64 draw, const int index,
                                        const float n, const float p) {
    const float mean = n * p, whole = floor(mean), fraction = mean - whole, odds = p / (1.0 - p);
    if (!(mean >= SMALL_MEAN)) {
        const float of_zero = exponential(n * log_one_plus(-p));
        return min(search_small(philox(key, draw, index, 0), of_zero, n * odds, odds), n) - whole;
    }
    const float deviation = sqrt(mean * (1.0 - p));
    const float b = 1.15 + 2.53 * deviation, a = 0.0248 * b + 0.01 * p - 0.0873;
    const float height = (2.83 + 5.1 / b) * deviation, mode = floor(fraction + p);
    const float peak = log_binomial(whole + mode, mode - fraction, n, mean);
    [[dont_unroll]] for (uint attempt = 0; attempt < ATTEMPTS; attempt++) {
        const uvec4 words = philox(key, draw, index, attempt);
        const float u = centered_unit(words.x), margin = 0.5 - abs(u);
        const float offset = floor((2.0 * a / margin + b) * u + fraction + 0.5), k = whole + offset;
        const float level = logarithm(open_unit(words.zw) * height / (a / (margin * margin) + b));
        if (k < 0.0 || k > n) continue;
        if (level <= log_binomial(k, offset - fraction, n, mean) - peak) return offset;
    }
    return 0.0;
}

void main() {}
