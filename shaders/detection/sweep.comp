#version 450
#extension GL_GOOGLE_include_directive : require
// Greedy suppression, by one group: in turn, each item that is still kept drops the later ones
// that it conflicts with.
#include "kernel.glsl"

layout(constant_id = 1) const uint MOST_ITEMS = 1;

layout(push_constant) uniform Parameters { uint items; };

bool is_candidate(const uint item) { return false; }
bool conflict(const uint earlier, const uint later) { return false; }
void finish(const uint item, const bool is_kept) {}

shared bool kept[MOST_ITEMS];

void main() {
    const uint thread = gl_LocalInvocationIndex;
    const uint count = group_index() == 0 ? items : 0;
    for (uint item = thread; item < count; item += THREADS) kept[item] = is_candidate(item);
    for (uint item = 0; item < count; item++) {
        barrier();
        if (!kept[item]) continue;
        for (uint later = item + 1 + thread; later < count; later += THREADS) {
            if (conflict(item, later)) kept[later] = false;
        }
    }
    for (uint item = thread; item < count; item += THREADS) finish(item, kept[item]);
}
