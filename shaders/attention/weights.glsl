// The weights of a softmax, relative to the largest score so far.

// The largest score starts finite, so that masked scores weigh zero rather than NaN.
const float NO_SCORE = -LARGEST_FLOAT;

float weight_of(const float score, const float largest) {
    precise const float exponent = (score - largest) * LOG2_E;
    return exp2(exponent);
}

// A query that sees no key gives zeros.
vec4 averaged(const vec4 sums, const float total) {
    return floatBitsToUint(total) == 0 ? vec4(0) : sums / total;
}
