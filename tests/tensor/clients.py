"""Other libraries' array API code, run on tensors and compared with its results on NumPy arrays.

This is a program, because SciPy reads `SCIPY_ARRAY_API` once, when it is first imported.
"""

import sys

import numpy as np

import vkcompute as vc


def einops_cases():
    from einops.array_api import pack, rearrange, reduce, repeat

    yield lambda x, _: rearrange([x, x], "n (a b) c -> b (n a c)", a=2)
    yield lambda x, _: reduce(x, "(a b) c -> a c", "max", b=2)
    yield lambda x, _: repeat(x, "a c -> a (c r)", r=2)
    yield lambda x, _: pack([x, x[:, 0]], "a *")[0]


def scipy_cases():
    from scipy import fft, integrate, special, stats

    yield lambda x, _: special.softmax(x, axis=1)
    yield lambda x, _: special.logsumexp(x, axis=1)
    yield lambda x, _: stats.zscore(x)
    yield lambda x, _: stats.skew(x)
    yield lambda x, _: stats.rankdata(x[:, 0])
    yield lambda x, _: fft.irfft2(fft.rfft2(x, norm="ortho") * 1j)
    yield lambda x, _: fft.fftshift(fft.ifft(x, n=5))
    yield lambda x, _: integrate.cumulative_trapezoid(x)


def sklearn_cases():
    from sklearn import metrics, model_selection, preprocessing, set_config

    set_config(array_api_dispatch=True)
    yield lambda x, _: preprocessing.StandardScaler().fit_transform(x)
    yield lambda x, _: preprocessing.MinMaxScaler().fit_transform(x)
    yield lambda _, labels: preprocessing.LabelEncoder().fit_transform(labels)
    yield lambda x, _: metrics.pairwise.rbf_kernel(x)
    yield lambda x, _: metrics.r2_score(x, x * 0.9, multioutput="raw_values")
    yield lambda x, _: model_selection.train_test_split(x, random_state=0)[0]
    yield from sklearn_estimators()


def sklearn_estimators():
    from sklearn.decomposition import PCA
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.linear_model import Ridge

    for solver in ("full", "covariance_eigh"):
        yield lambda x, _, solver=solver: PCA(2, svd_solver=solver).fit_transform(x)
    yield lambda x, _: Ridge(solver="svd").fit(x, x[:, 0] ** 2).predict(x)
    yield lambda x, labels: LinearDiscriminantAnalysis().fit(x, labels).predict_proba(x)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    arrays = rng.standard_normal((20, 4), np.float32), rng.choice([3, 10, -7], 20)
    for library in sys.argv[1:]:
        for case in globals()[f"{library}_cases"]():
            result = case(*map(vc.asarray, arrays))
            assert isinstance(result, vc.Tensor)
            np.testing.assert_allclose(result.numpy(), case(*arrays), rtol=1e-5, atol=1e-5)
        print(library, "agrees")
