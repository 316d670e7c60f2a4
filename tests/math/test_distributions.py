"""Each distribution against SciPy's, and sampling against its exact chances."""

import collections
import itertools
import pickle

import numpy as np
import pytest
from scipy import stats

import vkcompute as vc

N = 40_000
SIGNIFICANCE = 1e-4
# For each method: SciPy's distribution for its parameters, and sets of those.
DISTRIBUTIONS = {
    "beta": (stats.beta, [(2, 5), (0.1, 0.9), (3000, 1000)]),
    "binomial": (
        stats.binom,
        [(1, 0.3), (19, 0.5), (20, 0.5), (60, 0.8), (10**9, 4e-9), (10**8, 0.25)],
    ),
    "chisquare": (stats.chi2, [(1,), (7,)]),
    "exponential": (lambda scale: stats.expon(0, scale), [(3,)]),
    "f": (stats.f, [(3, 8)]),
    "gamma": (lambda shape, scale: stats.gamma(shape, 0, scale), [(0.2, 1), (1, 2), (1e6, 1)]),
    "geometric": (stats.geom, [(0.3,), (1e-5,)]),
    "gumbel": (stats.gumbel_r, [(1, 2)]),
    "laplace": (stats.laplace, [(1, 2)]),
    "logistic": (stats.logistic, [(1, 2)]),
    "lognormal": (lambda mean, sigma: stats.lognorm(sigma, 0, np.exp(mean)), [(1, 0.5)]),
    "negative_binomial": (stats.nbinom, [(3, 0.2)]),
    "pareto": (stats.lomax, [(2,)]),
    "poisson": (stats.poisson, [(0.1,), (9.9,), (10,), (33.7,), (1e9,)]),
    "power": (stats.powerlaw, [(3,)]),
    "rayleigh": (lambda scale: stats.rayleigh(0, scale), [(2,)]),
    "standard_cauchy": (stats.cauchy, [()]),
    "standard_exponential": (stats.expon, [()]),
    "standard_gamma": (stats.gamma, [(2.5,)]),
    "standard_t": (stats.t, [(1,), (9,)]),
    "triangular": (
        lambda a, b, c: stats.triang((b - a) / (c - a), a, c - a),
        [(-1, 0, 3), (0, 0, 1)],
    ),
    "wald": (lambda mean, scale: stats.invgauss(mean / scale, 0, scale), [(2, 3)]),
    "weibull": (stats.weibull_min, [(1.5,)]),
}
REJECTING = ["binomial", "gamma", "poisson"]


def assert_chances(observed, chances):
    assert stats.chisquare(observed, np.multiply(chances, sum(observed))).pvalue > SIGNIFICANCE


def assert_follows(values, reference):
    cuts = np.unique(reference.ppf([0.001, *np.linspace(0.02, 0.98, 25), 0.999]))
    cuts = cuts[reference.cdf(cuts) < 1]
    observed = np.bincount(np.searchsorted(cuts, values), minlength=cuts.size + 1)
    assert_chances(observed, np.diff(reference.cdf(cuts), prepend=0, append=1))


@pytest.mark.parametrize(
    "name",
    [
        pytest.param(n, marks=pytest.mark.tiers if n in REJECTING else pytest.mark.slow)
        for n in DISTRIBUTIONS
    ],
)
def test_distribution(name):
    reference, cases = DISTRIBUTIONS[name]
    counts = isinstance(reference, stats.rv_discrete)
    for parameters in cases:
        values = getattr(vc.random.default_rng(1), name)(*parameters, size=N).numpy()
        assert values.dtype == (np.int64 if counts else np.float32)
        assert_follows(values, reference(*parameters))


def test_ends_of_the_ranges():
    rng = vc.random.default_rng(0)
    assert rng.binomial([0, 7, 2**40 + 1], [0.5, 0, 1]).tolist() == [0, 0, 2**40 + 1]
    assert set((rng.poisson(1e12, N) % 2).tolist()) == {0, 1}
    assert not rng.poisson(0, N).any()
    assert not rng.gamma(0, size=N).any()
    assert rng.geometric(1).item() == 1


def test_permutations_are_equally_likely():
    rng = vc.random.default_rng(2)
    rows = rng.permuted(vc.tile(vc.arange(4), (6000, 1)), axis=1).tolist()
    counts = collections.Counter(map(tuple, rows))
    assert counts.keys() == set(itertools.permutations(range(4)))
    assert_chances(list(counts.values()), 1 / 24)


def test_shuffling_keeps_slices_whole():
    rng, rows = vc.random.default_rng(3), np.arange(60).reshape(30, 2)
    for x in (vc.asarray(rows), rows.copy(), rows.tolist()):
        rng.shuffle(x)
        shuffled = np.asarray(x).tolist()
        assert shuffled != sorted(shuffled) == rows.tolist()
    assert sorted(rng.permutation(rows.T, 1).T.tolist()) == rows.tolist()


def test_choice():
    rng, chances = vc.random.default_rng(4), [0.5, 0, 0.125, 0.375]
    counts = np.bincount(rng.choice([0, 1, 2, 3], N, p=chances).numpy())
    assert counts[1] == 0
    assert_chances(counts[[0, 2, 3]], [0.5, 0.125, 0.375])
    pairs = collections.Counter(
        tuple(rng.choice(4, 2, False, chances).tolist()) for _ in range(600)
    )
    expected = [chances[a] * chances[b] / (1 - chances[a]) for a, b in pairs]
    assert_chances(list(pairs.values()), expected)
    assert rng.choice(vc.ones((5, 3)), (2, 4), axis=1).shape == (5, 2, 4)
    assert rng.choice(7).shape == ()


@pytest.mark.slow
@pytest.mark.parametrize("length", [2000, 65_023, 65_024, 10**15])
def test_choice_without_replacement(length):
    chosen = vc.random.default_rng(5).choice(length, 2000, replace=False).numpy()
    assert np.unique(chosen).size == 2000
    assert_follows(chosen[:1000], stats.uniform(0, length))


@pytest.mark.slow
def test_vectors():
    rng, chances = vc.random.default_rng(6), [0.1, 0.5, 0, 0.15, 0.25]
    counts = rng.multinomial(50, chances, 5000).numpy()
    assert (counts.sum(1) == 50).all() and not counts[:, 2].any()
    for outcome in (0, 1, 4):
        assert_follows(counts[:, outcome], stats.binom(50, chances[outcome]))
    shares = rng.dirichlet([0.5, 2, 3], 5000).numpy()
    np.testing.assert_allclose(shares.sum(1), 1, 1e-6)
    assert_follows(shares[:, 0], stats.beta(0.5, 5))
    cov = np.array([[4, 2, 1e-4], [2, 1, 5e-5], [1e-4, 5e-5, 1e-8]])  # singular, and ill scaled
    points = rng.multivariate_normal([1, 2, 0], cov, N).numpy()
    np.testing.assert_allclose(np.cov(points.T), cov, 0.05)
    np.testing.assert_allclose(points[:, 0] - 1, 2 * (points[:, 1] - 2), atol=1e-4)
    with pytest.warns(RuntimeWarning, match="semidefinite"):
        rng.multivariate_normal([0, 0, 0], np.ones((3, 3)) - 0.5 * np.eye(3))


def test_seeding_reaches_compiled_functions():
    draw = vc.compile(lambda: vc.random.rand(3) + vc.random.randn(3) + vc.random.randint(9))
    vc.random.seed(7)
    first = [draw().tolist() for _ in range(2)]
    vc.random.seed(7)
    assert [draw().tolist() for _ in range(2)] == first != first[::-1]
    own = pickle.loads(pickle.dumps(vc.random.RandomState(7)))
    assert (own.rand(3) + own.randn(3) + own.randint(9)).tolist() == first[0]


def test_children_differ_and_repeat():
    draws = [[rng.bytes(8) for rng in vc.random.default_rng(8).spawn(3)] for _ in range(2)]
    assert draws[0] == draws[1]
    assert len(set(draws[0])) == 3


@pytest.mark.parametrize(
    ("message", "call"),
    [
        ("scale must be zero or more", lambda rng: rng.exponential(-1)),
        ("p must be from 0 to 1", lambda rng: rng.binomial(3, np.nan)),
        ("must rise", lambda rng: rng.triangular(0, 2, 1)),
        ("too small", lambda rng: rng.poisson([1, 2], 1)),
        ("cannot draw 4 from 3", lambda rng: rng.choice(3, 4, replace=False)),
        ("cannot draw 1 from 0", lambda rng: rng.choice([])),
        ("sum to 1", lambda rng: rng.choice(2, p=[0.5, 0.6])),
        ("fewer than 2", lambda rng: rng.choice(2, 2, False, [1, 0])),
        ("more than 1", lambda rng: rng.multinomial(3, [0.7, 0.7, 0])),
        ("their number", lambda rng: rng.permutation(2.5)),
    ],
)
def test_refusals(message, call):
    with pytest.raises(ValueError, match=message):
        call(vc.random.default_rng(0))
