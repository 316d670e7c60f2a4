#version 450
#extension GL_GOOGLE_include_directive : require
// Pools a grid of samples from each bin of each region of an image. How many samples a bin has is
// data. A team of threads shares a bin if it can have more than one thread may loop over.
#include "kernel.glsl"

const uint MEAN = 0, LARGEST_PIXEL = 1, LARGEST_TERM = 2;

layout(constant_id = 2) const uint TEAM = 1;
layout(constant_id = 3) const uint POOLING = MEAN;
layout(constant_id = 4) const bool CHANNELS_LAST = false;

layout(push_constant) uniform Parameters {
    uint outputs;
    uint channels;
    uint height;
    uint width;
    uint bin_rows;
    uint bin_columns;
    uint most_rows;
    uint most_columns;
};

float larger(const float a, const float b) { return is_nan(a) ? a : is_nan(b) ? b : max(a, b); }

#define TEAM_VALUE float
float combine(const uint how, const float a, const float b) {
    return how == MEAN ? a + b : larger(a, b);
}
#include "team.glsl"

// For each row of bins, and then each column: its start, size, number of samples, and image.
vec4 bins(const uint region, const uint bin, const uint field) { return vec4(0); }
float pixel(const uint image, const uint channel, const uint y, const uint x) { return 0; }
void finish(const uint element, const float result) {}

// The samples of a bin along one axis, but for most of those that miss the image.
struct Samples {
    float start;
    float spacing;
    float first;
    uint count;
};

Samples samples_of(const vec4 bin, const uint extent, const uint most) {
    const float spacing = bin.y / max(bin.z, 1);
    const float first = bin.z > most ? max(floor((-1 - bin.x) / spacing) - 1, 0) : 0;
    const float stop = bin.z > most ? min(ceil((extent - bin.x) / spacing) + 1, bin.z) : bin.z;
    const float count = is_finite(bin.x + bin.y) ? clamp(stop - first, 0, most) : 0;
    return Samples(bin.x, spacing, first, min(uint(count), most));
}

float position_of(const Samples samples, const uint number) {
    return samples.start + (samples.first + number + 0.5) * samples.spacing;
}

// A point within one pixel of the image takes the edge's value, and one further out is zero.
float sample_at(const uint image, const uint channel, const vec2 point) {
    const uvec2 last = uvec2(height, width) - 1;
    if (any(lessThan(point, vec2(-1))) || any(greaterThan(point, vec2(last + 1)))) return 0;
    const vec2 inside = clamp(point, vec2(0), vec2(last));
    const uvec2 low = min(uvec2(inside), last), high = min(low + 1, last);
    if (POOLING == LARGEST_PIXEL) return pixel(image, channel, low.x, low.y);
    const vec2 far = inside - vec2(low), near = 1 - far;
    const float upper = combine(POOLING, near.x * near.y * pixel(image, channel, low.x, low.y),
                                near.x * far.y * pixel(image, channel, low.x, high.y));
    const float lower = combine(POOLING, far.x * near.y * pixel(image, channel, high.x, low.y),
                                far.x * far.y * pixel(image, channel, high.x, high.y));
    return combine(POOLING, upper, lower);
}

void main() {
    const uint wanted = group_index() * (THREADS / TEAM) + gl_LocalInvocationIndex / TEAM;
    const uint element = min(wanted, outputs - 1), member = gl_LocalInvocationIndex % TEAM;
    const uint bin_count = bin_rows * bin_columns, region = element / (bin_count * channels);
    const uint channel = (CHANNELS_LAST ? element : element / bin_count) % channels;
    const uint bin = (CHANNELS_LAST ? element / channels : element) % bin_count;
    const vec4 row = bins(region, bin / bin_columns, 0);
    const vec4 column = bins(region, bin_rows + bin % bin_columns, 0);
    const Samples ys = samples_of(row, height, most_rows);
    const Samples xs = samples_of(column, width, most_columns);
    const uint count = wanted < outputs ? ys.count * xs.count : 0;

    const bool skips_none = count > 0 && ys.count == row.z && xs.count == column.z;
    float result = POOLING != MEAN && skips_none ? -INFINITY : 0;
    for (uint number = member; number < count; number += TEAM) {
        const vec2 point = {position_of(ys, number / xs.count), position_of(xs, number % xs.count)};
        result = combine(POOLING, result, sample_at(uint(row.w), channel, point));
    }
    result = team_combine(POOLING, result);
    if (POOLING == MEAN && count > 0) result /= row.z * column.z;
    if (wanted < outputs && member == 0) finish(element, result);
}
