// Combining one value from each of TEAM neighbouring threads. All of them get the result.
//
// Before including this, declare the constant TEAM, a power of two that divides THREADS; define
// TEAM_VALUE as a scalar or vector type; and write `TEAM_VALUE combine(uint how, TEAM_VALUE a,
// TEAM_VALUE b)`, which must be commutative. Every thread of the group must call `team_combine`.
// With SUBGROUPS defined, the shader must enable GL_KHR_shader_subgroup_shuffle.

// How many neighbouring threads are sure to share a subgroup; 1 without subgroup operations.
layout(constant_id = 1) const uint SHUFFLE_WIDTH = 1;

shared TEAM_VALUE team_partials[THREADS / SHUFFLE_WIDTH];

TEAM_VALUE shuffle_combine(const uint how, TEAM_VALUE value, const uint width) {
#ifdef SUBGROUPS
    [[unroll]] for (uint distance = 1; distance < width; distance *= 2) {
        value = combine(how, value, subgroupShuffleXor(value, distance));
    }
#endif
    return value;
}

TEAM_VALUE team_combine(const uint how, TEAM_VALUE value) {
    value = shuffle_combine(how, value, min(TEAM, SHUFFLE_WIDTH));
    if (TEAM <= SHUFFLE_WIDTH) return value;

    const uint member = gl_LocalInvocationIndex % TEAM;
    const uint first = (gl_LocalInvocationIndex - member) / SHUFFLE_WIDTH;
    const uint partials = TEAM / SHUFFLE_WIDTH;
    barrier(); // an earlier call may still be reading
    if (member % SHUFFLE_WIDTH == 0) team_partials[first + member / SHUFFLE_WIDTH] = value;
    barrier();
    [[unroll]] for (uint left = partials / 2; left >= SHUFFLE_WIDTH; left /= 2) {
        if (member < left) {
            const uint own = first + member;
            team_partials[own] = combine(how, team_partials[own], team_partials[own + left]);
        }
        barrier();
    }
    const uint width = min(partials, SHUFFLE_WIDTH);
    return shuffle_combine(how, team_partials[first + member % width], width);
}
