#version 450
// The Accumulate family: each function gives an accumulator's new value. `pixel` is a uint8.

const int LARGEST_INT16 = 32767;

// Nothing negative is ever added, so only the upper bound can be passed.
int op_accumulate(const int total, const uint pixel) {
    return min(total + int(pixel), LARGEST_INT16);
}

int op_accumulate_squared(const int total, const uint pixel, const uint shift) {
    return op_accumulate(total, (pixel * pixel) >> shift);
}

// floor(average + alpha * (pixel - average)), where alpha is weight / 2**31. In float32 the sum can
// land just under a whole number and lose 1, so this is fixed point, in two halves of 16 bits.
uint op_accumulate_weighted(const uint average, const uint pixel, const uint weight) {
    const int difference = int(pixel) - int(average);
    const int high = difference * int(weight >> 16);
    const int low = difference * int(weight & 0xffff);
    return uint(int(average) + ((high + (low >> 16)) >> 15));
}

void main() {}
