#version 450
#extension GL_GOOGLE_include_directive : require
// Loads and stores, named by their width in bits; `index` counts units of that width.
// The linker makes one copy of these, and of the buffer, for each binding.
#ifdef NARROW_STORAGE
#extension GL_EXT_shader_8bit_storage : require
#extension GL_EXT_shader_16bit_storage : require
#endif
#include "common.glsl"

layout(binding = 0) buffer Bits32 { uint bits32[]; };
layout(binding = 0) buffer Bits64 { uvec2 bits64[]; };
layout(binding = 0) buffer Bits128 { uvec4 bits128[]; };

#ifdef NARROW_STORAGE

layout(binding = 0) buffer Bits8 { uint8_t bits8[]; };
layout(binding = 0) buffer Bits16 { uint16_t bits16[]; };

uint load_8(const uint index) { return uint(bits8[index]); }
uint load_16(const uint index) { return uint(bits16[index]); }
void store_8(const uint index, const uint bits) { bits8[index] = uint8_t(bits); }
void store_16(const uint index, const uint bits) { bits16[index] = uint16_t(bits); }

#else

// Other threads may be writing the rest of the word.
void store_masked(const uint word, const uint mask, const uint bits) {
    atomicAnd(bits32[word], ~mask);
    atomicOr(bits32[word], bits & mask);
}

uint load_8(const uint index) { return bits32[index / 4] >> (index % 4 * 8) & 0xff; }
uint load_16(const uint index) { return bits32[index / 2] >> (index % 2 * 16) & 0xffff; }

void store_8(const uint index, const uint bits) {
    store_masked(index / 4, 0xffu << (index % 4 * 8), bits << (index % 4 * 8));
}

void store_16(const uint index, const uint bits) {
    store_masked(index / 2, 0xffffu << (index % 2 * 16), bits << (index % 2 * 16));
}

#endif

uint load_32(const uint index) { return bits32[index]; }
uvec2 load_64(const uint index) { return bits64[index]; }
uvec4 load_128(const uint index) { return bits128[index]; }
void store_32(const uint index, const uint bits) { bits32[index] = bits; }
void store_64(const uint index, const uvec2 bits) { bits64[index] = bits; }
void store_128(const uint index, const uvec4 bits) { bits128[index] = bits; }

// With a condition in front, a load gives zero and a store does nothing when it is false.
#define CONDITIONAL(T, load, store)                                                              \
    T load(const bool condition, const uint index) {                                             \
        T bits = T(0);                                                                           \
        if (condition) bits = load(index);                                                       \
        return bits;                                                                             \
    }                                                                                            \
    void store(const bool condition, const uint index, const T bits) {                           \
        if (condition) store(index, bits);                                                       \
    }

CONDITIONAL(uint, load_8, store_8)
CONDITIONAL(uint, load_16, store_16)
CONDITIONAL(uint, load_32, store_32)
CONDITIONAL(uvec2, load_64, store_64)
CONDITIONAL(uvec4, load_128, store_128)

// Stores only the first `count` bytes: the end of a row that is no whole number of vectors.
void store_bytes(const uint first, const uvec4 bits, const uint count) {
    uvec4 rest = bits;
    [[dont_unroll]] for (uint i = 0; i < count; i++) {
        store_8(first + i, rest.x & 0xff);
        rest = rest >> 8 | uvec4(rest.yzw, 0) << 24;
    }
}

#define PARTIAL(T, store, BYTES, widened)                                                        \
    void store(const uint index, const T bits, const uint count) {                               \
        if (count >= BYTES) store(index, bits);                                                  \
        else store_bytes(index * BYTES, widened, count);                                         \
    }

PARTIAL(uint, store_16, 2, uvec4(bits, 0, 0, 0))
PARTIAL(uint, store_32, 4, uvec4(bits, 0, 0, 0))
PARTIAL(uvec2, store_64, 8, uvec4(bits, 0, 0))
PARTIAL(uvec4, store_128, 16, bits)

void store_maximum(const bool condition, const uint index, const uint value) {
    if (condition) atomicMax(bits32[index], value);
}

void store_sum(const bool condition, const uint index, const uint value) {
    if (condition) atomicAdd(bits32[index], value);
}

// Whichever thread makes the low word wrap adds the carry.
void store_sum(const bool condition, const uint index, const uvec2 value) {
    if (condition) {
        const uint low = atomicAdd(bits32[2 * index], value.x) + value.x;
        const uint high = value.y + uint(low < value.x);
        if (high != 0) atomicAdd(bits32[2 * index + 1], high);
    }
}

void main() {}
