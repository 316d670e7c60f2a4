#version 450
#extension GL_GOOGLE_include_directive : require
// From a user's indices, of any integer type, to positions that gather and scatter can test.
#include "common.glsl"

const uint NOWHERE = 0xffffffffu;  // out of range for every axis

// A negative index counts from the end.
uint wrap_index(const Int64 index, const uint extent) {
    uint carry = 0;
    uint low = uint(index.x);
    if (index.y < 0) low = uaddCarry(low, extent, carry);
    return uint(index.y) + carry == 0 && low < extent ? low : NOWHERE;
}

uint wrap_index(const int index, const uint extent) {
    return wrap_index(Int64(index, index >> 31), extent);
}

uint wrap_index(const uint index, const uint extent) { return index < extent ? index : NOWHERE; }

uint wrap_index(const Uint64 index, const uint extent) {
    return index.y == 0 ? wrap_index(index.x, extent) : NOWHERE;
}

// Folds the index of one more axis into a position.
uint advance_position(const uint position, const uint index, const int stride) {
    return position == NOWHERE || index == NOWHERE ? NOWHERE : position + index * uint(stride);
}

uint position_if(const bool keep, const uint position) { return keep ? position : NOWHERE; }

void main() {}
