"""Lines of NumPy code, which must give the same with `np` as NumPy and as vkcompute.

A line is statements that end in an expression. Its inputs are compared afterwards too.
"""

import numpy as np

_rng = np.random.default_rng(16)
_MATRIX = _rng.standard_normal((4, 6), np.float32)
INPUTS = {
    "m": _MATRIX,
    "q": _rng.standard_normal((4, 4), np.float32),
    "t": _rng.standard_normal((2, 3, 4), np.float32),
    "v": np.float32([0.5, -1.25, 3, 7.5, -4, 2.25]),
    "w": np.float32([0.25, 1, 0.5]),
    "s": np.float32([0.5, 1, 2.5, 3, 5, 8]),  # it rises
    "x": np.float32([0, -0.0, 1, -2.5, 27, 1e-30, -3e38, np.inf, -np.inf, np.nan]),
    "n": np.where([[0, 1, 0, 0, 1, 0], [0] * 6, [1] * 6, [1, 0, 0, 0, 0, 0]], np.nan, _MATRIX),
    "h": np.float16([0.5, -1.25, 3, 700.5, -4, 2.25]),
    "z": np.complex64([1 + 2j, -0.5j, 3, 2 - 1j]),
    "i": np.int64([3, 0, 5, 3, 1, 3]),
    "j": np.int32([[7, -12, 0, 18], [-5, 30, 4, 18], [7, -12, 0, 18]]),
    "k": np.int64([-(2**63), 2**62 + 1, 2**40 * 15, -(2**35) * 21, 0, 2**24 + 1]),
    "u": np.uint8([[0, 255, 17, 128], [51, 51, 200, 3]]),
    "b": np.array([True, False, False, True, True, False]),
    "e": np.zeros(0, np.float32),
}


def _lines(text):
    return [line.strip() for line in text.splitlines() if line.strip()]


FUSED = _lines("""
    np.add(m, v, out=m) is m
    np.multiply(v, 2, m)
    np.divide(v, i, out=np.zeros_like(v), where=i != 0)
    np.add(u, u, dtype=np.int32), np.less(v, 0.6, dtype=bool)
    np.sqrt(s, out=i, casting="unsafe")
    np.negative(v[::-1], out=v)
    np.round(m, 2), np.round(m * 100, -1), np.round(j, 1)
    np.round(np.int32([15, 25, -15, -26, 14]), -1), np.round(u, -3)
    np.clip(v, a_min=0, a_max=None), np.clip(m, -1, 1, out=m)
    np.sum(m, 0, out=v), m.sum(1, where=b, initial=2), np.prod(v, where=b, initial=2)
    np.max(m, 1, where=b, initial=0), np.min(e, initial=3), np.any(b, where=~b), b.all(where=b)
    m.mean(1, where=b), np.var(m, 1, ddof=1, where=b), np.std(m, 0, np.float32, ddof=1)
    np.argmax(m, 0, i), np.matmul(q, m, out=m)
    np.fft.fft(z, out=z) is z, np.fft.irfft(z, out=v) is v
    np.sort(v, kind="stable"), v.argsort(kind="mergesort")
    np.concatenate([w, w], out=v), np.stack([i, i], dtype=np.float32)
    np.take(v, i * 3 - 4, mode="wrap"), v.take([-9, 2, 9], mode="clip")
    np.linspace(start=0, stop=7, num=4, retstep=True), np.linspace(-3, 100, 8, dtype=int)
    np.linspace(v, m, 3), np.linspace([0, 1], 9, 4, False, True), np.linspace(w, 2, 1), t.copy("F")
    np.meshgrid(v, w, sparse=True), np.meshgrid(v, w, copy=False)
    np.reshape(t, (4, -1), order="F"), t.reshape(6, 4, order="F"), np.tile(w, reps=2)
    np.float32(1.5) * h, np.int32(v), np.uint8([1, 2]), np.bool_(2), np.intp(3)

    t.ravel(), t.T.ravel(), t.T.ravel("K"), t.flatten("F"), np.ravel(j, "F")
    y = m.flatten(); y[0] = 9; y = q.ravel(); y[0] = 9; y = v[::2].ravel(); y[0] = 9; y
    t.transpose(), t.transpose(1, 0, 2), t.transpose((2, 0, 1)), v.transpose(0), t.swapaxes(0, -1)
    t[:1].squeeze(), v.clip(0, 1), m.dot(v), m.round(1), v.repeat(2), s.searchsorted(v), v.itemsize
    m.cumsum(), j.cumsum(0), w.cumprod(), np.cumprod(j, 1), np.cumsum(b), np.cumsum(v[0])
    q.diagonal(), q.trace(), m.compress([True, False, True], axis=0), (i % 2).choose([v, s])
    v.view(np.int32), k.view(np.uint16), u.view(np.int32), h.view(np.float32), z.view(np.float32)
    y = v.view(); y[0] = 1; m.sort(); q.fill(3); s.put([0, -1], [7, 8]); y
    m.flat[7], m.T.flat[2:9:3], len(m.flat)
    j.flat == 18, j.T.flat != j.flat, m.flat > 0
    y = m.T.flat; next(y), next(y), y.copy()
    q.flat[::5] = 1; m.T.flat[[1, 5]] = w[:2]; v.flat = [1, 2]; q

    np.deg2rad(v), np.rad2deg(h), np.fabs(j), np.rint(v), np.rint(u)
    np.exp2(x), np.exp2(i)
    np.cbrt(x), np.cbrt(h)
    np.float_power(j, 2), np.logaddexp2(x, x[::-1]), np.logaddexp2(x, x)
    np.fmax(x, x[::-1]), np.fmin(x, x[::-1]), np.fmax(j, 1), np.heaviside(x, 0.5)
    np.fmod(x, -2), np.fmod(v, np.inf), np.fmod(j, -7), np.fmod(u, 7), np.divmod(j, 7)
    np.gcd(k[1:], k[:-1]), np.gcd(j, 12), np.lcm(j, -8), np.lcm(u, 0)
    np.sinc(v), np.i0(np.float32([0, -0.5, 3, 9.9, 10.1, 30, 88]))
    np.isposinf(x), np.isneginf(x), np.nan_to_num(x), np.nan_to_num(i), np.nan_to_num(z / 0)
    np.nan_to_num(x, copy=False, nan=1, posinf=2, neginf=3)
    np.modf(x), np.frexp(x), np.frexp(h), np.ldexp(x, 3), np.ldexp(x[5], i * 40), np.spacing(v)
    np.isclose(x, x * 1.000001), np.isclose(x, x, equal_nan=True), np.isclose(v, s, 0.5, 2)
    np.isclose(k[2:], k[2:] + 1, 0, 0.5), np.isclose(u, u[::-1], atol=60), np.isclose(z, z + 1e-7j)
    np.allclose(v, v + 1e-7), np.allclose(m, v), np.allclose(e, e)
    np.array_equal(x, x), np.array_equal(x, x, True), np.array_equal(v, w), np.array_equiv(b, [b])
    np.bitwise_count(k), np.bitwise_count(j), np.packbits(b), np.packbits(j, 0, "little")
    np.unpackbits(u), np.unpackbits(u, 0, -3, "little"), np.unpackbits(u, 1, 35)

    np.shape(t), np.ndim([["a"]]), np.shape([v, v]), np.size(t), np.size(t, 1), np.isscalar(v[0]), np.isscalar(v)
    np.transpose(t, (1, 2, 0)), np.swapaxes(t, 1, 1), np.rollaxis(t, 2), np.rollaxis(t, 0, 3)
    np.atleast_1d(v[0]), np.atleast_2d(v, t), np.atleast_3d(v[0], v, m)
    np.fliplr(t), np.flipud(t), [np.rot90(t, turns, (2, 1)) for turns in range(-1, 4)]
    np.split(v, 3), np.split(m, [1, -2, 9], 1), np.array_split(v, 4), np.array_split(w, 5)
    np.hsplit(m, 2), np.hsplit(v, 2), np.vsplit(m, 2), np.dsplit(t, [1])
    np.diagonal(t, 1, 2, 1), np.diagonal(m, -1), np.diagonal(m, 9), np.trace(t, -1, 1, 2)
    np.lib.stride_tricks.sliding_window_view(m, (2, 3)).mean((2, 3))
    np.lib.stride_tricks.sliding_window_view(m[:, ::-1], (2, 3), (1, 1))[::2]
    np.lib.stride_tricks.as_strided(m[1:], (2, 3, 2), (24, 8, 4)), t.T.strides, [*np.ndenumerate(u)]
    np.shares_memory(v[::2], v[1::2]), np.may_share_memory(v[::2], v[1::2])
    np.shares_memory(m.T, m[::-1][1]), np.shares_memory(v, s), np.may_share_memory(v[:2], v[2:])
    np.hstack([v, w, 1]), np.hstack((m, q)), np.vstack([m, v]), np.dstack([v, s])
    np.column_stack([m.T, v]), np.append(m, [1, 2]), np.append(m, [v], 0)
    np.block([[q, m], [v, w, 1]]), np.block([[[w]], [[w]]]), np.block(v)
    np.resize(w, (2, 4)), np.resize(m, 5), np.resize(e, 2)
    np.delete(m, -2, 1), np.delete(m, [0, 9, 9]), np.delete(v, np.s_[::2]), np.delete(v, [])
    np.insert(v, 2, 9), np.insert(v, [6, -1, 0, 0], [1, 2, 3, 4]), np.insert(v, [1], w)
    np.insert(m, 1, q[0], 1), np.insert(m, 0, [v, s], 0), np.insert(v, i, s), np.insert(e, 0, 1)
    np.r_[v, 0, 1:4], np.r_[0:1:5j], np.r_[u[0], 1], np.c_[v, s], np.c_[m, q[0]]
    np.mgrid[0:3, 1:2:0.5], np.ogrid[-1:1:3j, :2], np.mgrid[:4], np.indices((2, 3))
    np.fromfunction(lambda r, c: r * 10 + c, (2, 3)), np.indices((2, 3), sparse=True)
    m[np.ix_([0, 2], i)], np.broadcast_shapes((2, 1), (3,)), np.promote_types("u1", np.int8)

    y = np.array(v); y[0] = 1; y = np.copy(s); y[0] = 1; np.array([v, s], np.int32, ndmin=3)
    y = np.array(v, copy=False); y[0] = 1; np.ascontiguousarray(m.T), np.asfortranarray(t)
    np.identity(3), np.tri(3, 4, -1), np.tri(2, dtype=int)
    np.diag(w), np.diag(i, -2), np.diag(m, 1), np.diagflat(u, 1), np.diag(x[-3:])
    np.vander(v, 3), np.vander(j[0], increasing=True), np.vander(w, 0)
    np.logspace(-2, 3, 6), np.logspace(0, 4, 4, False, 2), np.geomspace(-1e-3, -1e20, 5)
    np.frombuffer(b"abcd", np.uint8), np.fromiter(range(3), int), np.fromstring("1 2", sep=" ")
    np.apply_along_axis(lambda r: np.outer(r, w), 1, t[:, :, :1]), np.apply_along_axis(np.sum, 0, u)
    np.apply_over_axes(np.sum, t, [0, -1])
    np.piecewise(v, [v < 0, v > 2], [np.abs, 7, lambda y: y * 2]), np.piecewise(i, i > 2, [1.5])

    np.unravel_index(i * 4, (2, 3, 4)), np.unravel_index(7, (3, 4), "F")
    np.ravel_multi_index((i, i[::-1]), (6, 7)), np.ravel_multi_index(j[:2], (3, 4), ("wrap", "clip"), "F")
    np.diag_indices(3, 3), np.diag_indices_from(q), np.tril_indices(4, -1), np.triu_indices(3, 1, 5)
    np.tril_indices_from(m, 1), np.triu_indices_from(m.T, -1), np.triu_indices(2, 5)
    np.select([v < 0, v < 3], [m, 2], -1), np.choose(i, v), np.choose(i[:4, None], [v, 0, s], mode="wrap")
    np.copyto(m, v, where=b); np.copyto(u, 3); np.copyto(i, v, "unsafe")
    np.put(m.T, i * 3 - 1, w); np.put(v, [8, -9], 1, "wrap"); np.put(s, [], [])
    np.put_along_axis(m, np.argmax(m, 1, keepdims=True), 9, 1); np.put_along_axis(q, i, v, None)
    np.putmask(v, b, w[:2]); np.place(s, b, w[:2])
    np.fill_diagonal(m, w); np.fill_diagonal(t[:, :2, :2], 0); np.fill_diagonal(q[:, :1], 5, True)

    np.dot(v, s), np.dot(t, q), np.dot(m.T, t.mT), np.dot(2, v), np.dot(j, j.T), np.dot(z, z)
    np.outer(u, w), np.matvec(t, q[:2]), np.vecmat(z, q)
    np.polyval(w, m), np.polyval([2, -1, 3], j), np.polyadd(v, w), np.polysub(w, v)
    np.polyder(v, 2), np.polyder(i[:1]), np.polyint(w), np.polyint(i, 2, [1, 2])
    [np.convolve(v, q[0], mode) for mode in ("full", "same", "valid")], np.convolve(w, v, "same")
    np.correlate(v, w), np.correlate(q[0], v, "same"), np.correlate(z[:3], z, "full")
    np.convolve(i, [1, -1]), np.convolve(np.arange(3000) % 7 / 4, np.arange(70) % 3 / 2)
    np.unwrap(m * 4), np.unwrap(v, 6, period=4), np.unwrap(j, axis=0, period=10)
    np.bartlett(5), np.blackman(6), np.hamming(5), np.hanning(1), np.hanning(0), np.hanning(6)
    np.kaiser(7, 14), np.kaiser(4, 0)
    np.ediff1d(j, [1, 2], 0), np.trapezoid(m, s), np.trapezoid(j, dx=0.5, axis=0), np.trapezoid(m, m)
    np.gradient(m), np.gradient(i, 0.5, edge_order=2), np.gradient(w[:2])
    np.gradient(m, s, axis=1, edge_order=2), np.gradient(n, 2, i.cumsum() + np.arange(6))
    np.interp(np.append(x, s), s, v), np.interp(m * 4, s, i, -1, 9), np.interp(2, [1], [5])
    np.interp(m * 9, v, s, period=5), np.interp(w, s[:4], z)

    np.pad(m, 1), np.pad(j, ((0, 2), (1, 0)), constant_values=7), np.pad(e, 2), np.pad(v[0], 2)
    np.pad(m, (1, 2), constant_values=((1, 2), (3, 4))), np.pad(m, [[1], [2]], "empty").shape
    [np.pad(m, (2, 3), mode) for mode in ("edge", "reflect", "symmetric", "wrap")]
    [np.pad(m[:1, :3], (8, 7), mode) for mode in ("reflect", "symmetric", "wrap")]
    np.pad(m, (2, 1), "linear_ramp", end_values=(1, -1)), np.pad(i, 3, "linear_ramp")
    np.pad(m, 1, "maximum"), np.pad(i, 1, "mean", stat_length=(4, 2)), np.pad(v, 1, "median")

    np.ptp(m, 1), np.average(m), np.average(j, 0, w, True), np.average(m, weights=abs(m), keepdims=True)
    np.average(t, (2, 1), abs(t[0].T)), np.average(j, 1, returned=True)
    np.median(m), np.median(j, 0), np.median(n, 1, keepdims=True), np.median(t, (2, 0))
    np.median(x[4:8]), np.median(x[7:8]), np.median(h), np.median(e), np.nanmedian(n, 1)
    np.percentile(m, [0, 12.5, 50, 100], 1), np.percentile(u, 30), np.quantile(n, 0.3, 0, keepdims=True)
    np.quantile(t, [[0.1], [0.9]], (0, 2)), np.quantile(v, w), np.quantile(k, 0.9, method="higher")
    np.nanquantile(n, [0, 0.3, 1], 1), np.nanpercentile(n, 75, method="lower")
    np.nansum(n, 1), np.nanprod(n, 0), np.nancumsum(n), np.nancumprod(n, 1), np.nansum(j)
    np.nanmean(n, 1), np.nanvar(n, 0, ddof=1), np.nanstd(n, keepdims=True), np.nanmean(j)
    np.nanmax(n, 1), np.nanmin(n), np.nanmin(j, 0), np.nanargmax(n, 0), np.nanargmin(n)

    np.partition(v, 2)[2], v[np.argpartition(v, [1, -1])[1]], np.sort(v[v.argpartition(2)[:2]])
    v.partition(3); v.sort(); np.lexsort((v, i)), np.lexsort(j), np.lexsort([j, j // 8], 0)
    np.isin(j, [18, 0, 5]), np.isin(x, x[::3], invert=True), np.isin(k, k[1:] - 1), np.isin(v, e)
    np.digitize(v, s), np.digitize(s, s[::-1], True), np.digitize(u, [51, 128])
    np.histogram(m), np.histogram(u, 5), np.histogram(w[:1], 2), np.histogram(e, 2)
    np.histogram(x, 4, (-3, 1)), np.histogram(v, s, density=True), np.histogram(u, 256, [0, 256])
    np.histogram(v, [-4, 0, 3], weights=s), np.histogram(v, 3, weights=i)
    np.histogram(v, 3, (s.min(), s.max())), np.histogram_bin_edges(i, 4)
    np.histogram2d(v, s, (2, 3)), np.histogram2d(v, i, s, weights=s), np.histogramdd(m.T, 2, density=True)

    np.add.at(v, i, s); np.add.at(j, (i % 3, i % 4), 2); np.add.at(u, ([0, 0], [1, 1]), i[:2] - 99)
    np.add.at(m, (slice(None), [0, 0, -1]), w); np.subtract.at(q, [1, 1], q[0]); np.add.at(s, 1, 1)
    np.add.at(k, i, k[::-1].copy()); np.add.at(b, i, True); np.add.at(z, [1, 1], z[2:]); np.add.at(v, [], 1)
    np.add.at(v, np.arange(10) // 2, x); np.add.at(s, [0, 0], x[-3:-1]); np.add.at(h, i, 0.25)
    np.add.at(t, (i % 2, slice(None), i % 4), w); np.add.at(m.T[::-2], (i % 3, i % 4), v)
    np.minimum.at(t, (i % 2, slice(None), i % 4), w); t[[0, 1], :, [1, 3]] = w
    np.maximum.at(v, i, s); np.multiply.at(j, [0, 0], 2); np.logical_or.at(b, i, ~b)
    np.maximum.accumulate(v), np.minimum.accumulate(j, 1), np.add.accumulate(u), np.logical_and.accumulate(i)
    np.add.reduce(m), np.multiply.reduce(j, None), np.maximum.reduce([v, s]), np.logical_or.reduce(j, 1, keepdims=True)
    np.subtract.outer(u, w), np.add.reduceat(m, [0, 4, 1, 1], 1), np.maximum.reduceat(j, [0, 2])
    np.logaddexp.reduce(t, (0, 2), keepdims=True), np.logaddexp.reduce(e), np.logaddexp2.reduce(w)
    np.bitwise_and.reduce(u, 1), np.bitwise_or.reduce(i, where=b, initial=8), np.bitwise_xor.reduce(k), np.bitwise_and.reduce(u[:0])
    np.gcd.reduce(j[0]), np.lcm.reduce(i[2:]), np.hypot.reduce(j[1, :1]), np.logical_xor.reduce(j)
    np.fmax.reduce(n, 1), np.fmin.reduce(n, 1, where=b, initial=0), np.fmax.accumulate(n)
    np.logaddexp.accumulate(v), np.logical_xor.accumulate(i), np.bitwise_xor.accumulate(j, 1), np.gcd.accumulate(i[:0])
    [f((2, 3), np.int8, "F").strides for f in (np.zeros, np.ones, np.empty)], np.eye(N=2, M=3, dtype=bool)
""")

# The shapes of their results depend on the data, or their results are on the host.
EAGER_ONLY = _lines("""
    j.item(5), j.T.item(-2), j.item(1, 2), j.item((2, -1))
    np.where(m > 0), np.where([0, 2]), j.nonzero(), np.argwhere(j > 0), np.argwhere(v[0]), np.flatnonzero(j)
    np.compress(b, m, 1), np.extract(m > 0, m), np.delete(v, i), np.delete(m, b, 1), m[np.ix_([1], b)]
    np.mask_indices(3, np.triu, 1), np.trim_zeros(i[1:] % 3), np.trim_zeros(i * 0), np.trim_zeros(i[1:] % 3, "b")
    np.asarray_chkfinite(v), np.polymul(i[1:], w), np.add.reduceat(v, i), np.split(v, i[:2])
    np.poly(w), np.poly(i[:3]), np.poly(z), np.poly([2 + 1j, 3, 2 - 1j]), np.poly([[2, 1], [1, 3]])
    np.polydiv(v, w), np.polydiv([1, -6, 11, -6], [1, -1]), np.polydiv(w, v), np.polydiv(i, 2), np.polydiv([1, 0, 1, 5], [1, 0, 1])
    np.vectorize(lambda a, b=0: a if a > b else 0.1 * a)(w, b=v[:2, None]), np.vectorize(abs)(v[1])
    np.vectorize(lambda a: (int(a), 1 if a else 0.5))(w), np.vectorize(round, "d")(v), np.vectorize(abs, [int])(e)
    import math; math.floor(v[1]), math.ceil(v[1]), np.finfo(h.dtype).precision, float(np.finfo(h.dtype).resolution)
    y = np.poly1d(i[1:]); y(w), y.order, y.deriv(9).coeffs, y.integ().deriv(2).coeffs
    np.sort(np.poly1d([0, 1, -1, -6, 0]).roots).real, np.sort(np.roots([2, 0, 8]).imag), np.roots([3]).size
    np.unique(j), np.unique(j, True, True, True), np.unique(e, return_counts=True)
    np.unique(n, return_counts=True), np.unique(n, equal_nan=False), np.unique(i, axis=0)
    np.unique(j, True, True, True, 0), np.unique(j[:, [3, 0, 3, 1]], return_inverse=True, axis=-1)
    np.unique(np.vstack([n, n]), axis=0, return_counts=True)
    np.intersect1d(j, i, return_indices=True), np.union1d(j, i), np.setdiff1d(i, [0]), np.setxor1d(j, i)
    np.bincount(i), np.bincount(u[1], minlength=300), np.bincount(i, v), np.bincount(b), np.bincount(i[:0], minlength=2)
    [np.histogram_bin_edges(m, rule) for rule in ("auto", "fd", "rice", "scott", "sqrt", "sturges")]
    len(set(i)), {3: 'three'}[i[0]], {v[0]: 1}[0.5], v.flat.__setitem__(b, w)
    np.array2string(j, separator=","), np.array_str(v), np.array_repr(b), u.tobytes(), list(u.flat)
""")

# NumPy raises, and we must raise the same kind of error.
REFUSED = _lines("""
    np.add(v, v, out=i)
    np.add(m, m, out=v)
    np.add(v, v, axis=0)
    np.sum(m, 0, out=w)
    np.max(v, where=b)
    np.var(v, ddof=1, correction=1)
    np.sort(v, kind="bubble")
    np.take(v, i, mode="nearest")
    np.where(b, v)
    w.view(np.int64)
    hash(w)
    np.ldexp(v, v)
    np.gcd(v, v)
    np.packbits(v)
    np.unpackbits(i)
    np.rot90(v)
    np.split(v, 4)
    np.array_split(v, 0)
    np.vsplit(v, 2)
    np.lib.stride_tricks.sliding_window_view(v, 7)
    np.lib.stride_tricks.sliding_window_view(v, 3)[...] = 0
    np.lib.stride_tricks.sliding_window_view(v, 3)[[0, 1]] = 0
    np.block([[v], v])
    np.delete(v, 6)
    np.insert(v, 7, 0)
    np.insert(v, i + 2, 0)
    np.diag(t)
    np.geomspace(0, 1)
    np.asarray_chkfinite(x)
    np.unravel_index(6, (2, 3))
    np.ravel_multi_index(([-1], [0]), (2, 3))
    np.select([v], [v])
    np.put(v, 6, 0)
    np.put(v, i + 1, 0)
    np.put(v, i - 7, 0)
    np.copyto(i, v)
    np.putmask(v, b[1:], 0)
    np.fill_diagonal(t, 0)
    np.dot(m, m)
    np.convolve(v, e)
    np.convolve(m, v)
    np.gradient(v, w)
    np.gradient(v[:1])
    np.interp(v, s, w)
    np.pad(v, -1)
    np.pad(v, 1.5)
    np.pad(m, [(1, 1)] * 3)
    np.pad(e, 1, "edge")
    np.pad(v, 1, "edge", constant_values=1)
    np.average(v, weights=v * 0)
    np.average(m, weights=v)
    np.percentile(v, 101)
    np.quantile(v, s)
    np.quantile(v, 0.5, method="cubic")
    np.nanargmax(n, 1)
    np.partition(v, 6)
    np.bincount(j[0])
    np.bincount(v)
    np.bincount(i, w)
    np.digitize(v, v)
    np.histogram(x)
    np.histogram(v, v)
    np.histogram(v, 0)
    np.histogram(v, 2, (1, 0))
    np.add.at(v, [6], 1)
    np.add.at(v, i + 1, 1)
    np.maximum.at(v, i + 1, 1)
    np.add.reduceat(v, [6])
    np.fmax.reduce(e)
    np.lcm.reduce(i, where=b)
    np.bitwise_or.reduce(v)
    np.vectorize(abs)(e)
    np.poly(m)
    np.zeros(2, order="K")
""")
