#version 450
#extension GL_GOOGLE_include_directive : require
// Convolution whose groups are too narrow for a matrix product, depthwise among them.
//
// A thread computes LANES outputs of PIXELS neighbours along a line, which is the last spatial
// axis. Their windows overlap, so one load serves several of them. A "row" is one line of taps.
#include "kernel.glsl"

layout(constant_id = 1) const uint LANES = 4;
// How many of a group's inputs one load has. Depthwise, each lane is a group, with its own input.
layout(constant_id = 2) const uint INPUT_LANES = 1;
layout(constant_id = 3) const bool DEPTHWISE = true;
layout(constant_id = 4) const uint PIXELS = 1;
// This many taps of a row share their loads. Neighbouring pixels' loads are STEP apart among those.
layout(constant_id = 5) const uint TAPS = 1;
layout(constant_id = 6) const uint STEP = 1;

layout(push_constant) uniform Parameters {
    uint blocks; // of PIXELS pixels; a line's last one may have fewer
    uint skipped_blocks; // of the first line, by an earlier dispatch
    uint line_length;
    uint rows;
    uint row_taps;
    uint dilation;
    uint load_spacing;
    uint channels; // outputs, of all groups
    uint group_inputs;
    uint group_outputs;
};

// `place` counts along the line from the start of the pixel's window, and reaches past its end.
vec4 read_image(const uint pixel, const uint row, const uint place, const uint channel) {
    return vec4(0);
}
vec4 read_weight(const uint row, const uint tap, const uint input_number, const uint channel) {
    return vec4(0);
}
void write(const uint pixel, const uint channel, const vec4 sums) {}

const uint LOADS = (PIXELS - 1) * STEP + TAPS;
vec4 sums[PIXELS];

void add_taps(
    const uint pixel, const uint channel, const uint row, const uint first_tap,
    const uint first_input
) {
    const uint source = DEPTHWISE ? channel : channel / group_outputs * group_inputs + first_input;
    vec4 loaded[LOADS];
    [[unroll]] for (uint i = 0; i < LOADS; i++) {
        loaded[i] = read_image(pixel, row, first_tap * dilation + i * load_spacing, source);
    }
    [[unroll]] for (uint tap = 0; tap < TAPS; tap++) {
        [[unroll]] for (uint lane = 0; lane < INPUT_LANES; lane++) {
            const vec4 weight = read_weight(row, first_tap + tap, first_input + lane, channel);
            [[unroll]] for (uint i = 0; i < PIXELS; i++) {
                const vec4 values = loaded[i * STEP + tap];
                sums[i] += weight * (DEPTHWISE ? values : vec4(values[lane]));
            }
        }
    }
}

void main() {
    const uint thread = group_index() * THREADS + gl_LocalInvocationIndex;
    const uint channel = thread % (channels / LANES) * LANES;
    if (thread / (channels / LANES) >= blocks) return;
    const uint block = thread / (channels / LANES) + skipped_blocks;
    const uint blocks_in_line = ceil_divide(line_length, PIXELS);
    const uint column = block % blocks_in_line * PIXELS;
    const uint pixel = block / blocks_in_line * line_length + column - skipped_blocks * PIXELS;

    [[unroll]] for (uint i = 0; i < PIXELS; i++) sums[i] = vec4(0);
    for (uint row = 0; row < rows; row++) {
        for (uint tap = 0; tap < row_taps; tap += TAPS) {
            for (uint first = 0; first < (DEPTHWISE ? 1 : group_inputs); first += INPUT_LANES) {
                add_taps(pixel, channel, row, tap, first);
            }
        }
    }
    [[unroll]] for (uint i = 0; i < PIXELS; i++) {
        if (column + i < line_length) write(pixel + i, channel, sums[i]);
    }
}
