#version 450
// What reductions and normalization need beside the element-wise operations.

float inverse_root(const float x) { return inversesqrt(x); }

// Each of these is one function, so that the kernels that call them share no intermediate value,
// which would have to be stored. A centre may be given as a rough value and a small correction.

float deviation(const float x, const float centre, const float correction) {
    precise const float difference = x - centre - correction;
    return difference;
}

float squared_deviation(const float x, const float centre, const float correction) {
    const float difference = deviation(x, centre, correction);
    precise const float square = difference * difference;
    return square;
}

float squared_deviation(const float x, const float centre) {
    precise const float square = (x - centre) * (x - centre);
    return square;
}

void main() {}
