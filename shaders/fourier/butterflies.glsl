// Fourier transforms of a few points in one thread's registers. Every argument is a constant, so
// the loops unroll and the roots are worked out by the compiler.
#include "roots_of_unity.glsl"

const uint LARGEST_RADIX = 16;
Complex points[LARGEST_RADIX];

// z * exp(-2 pi i * k / 16), for k below 8.
Complex turned_by_sixteenths(const Complex z, const uint k) {
    const float cosine = k % 4 == 1 ? 0.9238795325 : k % 4 == 2 ? 0.7071067812 : 0.3826834324;
    const float sine = k % 4 == 3 ? 0.9238795325 : k % 4 == 2 ? 0.7071067812 : 0.3826834324;
    const Complex within_quarter = k % 4 == 0 ? z : turned(z, Complex(cosine, -sine));
    return k < 4 ? within_quarter : Complex(within_quarter.y, -within_quarter.x);
}

// Stockham's method again, in steps of two.
void power_of_two_butterfly(const uint radix) {
    [[unroll]] for (uint done = 1; done < radix; done *= 2) {
        Complex next[LARGEST_RADIX];
        [[unroll]] for (uint pair = 0; pair < radix / 2; pair++) {
            const uint k = pair % done;
            const Complex odd = turned_by_sixteenths(points[pair + radix / 2], k * 8 / done);
            next[2 * pair - k] = points[pair] + odd;
            next[2 * pair - k + done] = points[pair] - odd;
        }
        [[unroll]] for (uint i = 0; i < radix; i++) points[i] = next[i];
    }
}

// The sums of the definition. Points i and radix - i share a cosine and a sine.
void odd_butterfly(const uint radix) {
    const Complex first = points[0];
    Complex roots[LARGEST_RADIX], sums[LARGEST_RADIX / 2], differences[LARGEST_RADIX / 2];
    roots[0] = Complex(1, 0);
    [[unroll]] for (uint i = 1; i <= radix / 2; i++) {
        roots[i] = root_of_unity(i, radix);
        roots[radix - i] = conjugate(roots[i]);
        sums[i] = points[i] + points[radix - i];
        differences[i] = points[i] - points[radix - i];
        points[0] += sums[i];
    }
    [[unroll]] for (uint k = 1; k <= radix / 2; k++) {
        Complex even = first + roots[k].x * sums[1], odd = roots[k].y * differences[1];
        [[unroll]] for (uint i = 2; i <= radix / 2; i++) {
            even += roots[i * k % radix].x * sums[i];
            odd += roots[i * k % radix].y * differences[i];
        }
        points[k] = even + Complex(-odd.y, odd.x);
        points[radix - k] = even - Complex(-odd.y, odd.x);
    }
}

void butterfly(const uint radix) {
    if (radix % 2 == 0) power_of_two_butterfly(radix);
    else odd_butterfly(radix);
}

// Turns each point i by exp(-2 pi i * i * k / n). Each root is a product of at most two that are
// computed in full, so errors do not build up.
void twiddle(const uint radix, const uint k, const uint n) {
    Complex fine[4], coarse;
    [[unroll]] for (uint i = 1; i < radix; i++) {
        if (i < 4) fine[i] = root_of_unity(i * k, n);
        if (i % 4 == 0) coarse = root_of_unity(i * k, n);
        const Complex root = i < 4 ? fine[i] : i % 4 == 0 ? coarse : turned(coarse, fine[i % 4]);
        points[i] = turned(points[i], root);
    }
}
