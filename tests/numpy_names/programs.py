"""Programs as NumPy's users write them. Each gets its `np`, and returns what it computed."""

import numpy

_rng = numpy.random.default_rng(5)
POINTS = numpy.concatenate([_rng.normal(center, 0.6, (100, 2)) for center in (0, 4, -4)])
IMAGE = _rng.normal(110, 20, (24, 32)).clip(0, 255).astype(numpy.uint8)
SERIES = numpy.cumsum(_rng.normal(size=200))


def k_means(np):
    points = np.array(POINTS)
    centers = points[[0, 1, -1]].copy()
    for _ in range(50):
        distances = np.sqrt(((points[:, np.newaxis, :] - centers) ** 2).sum(axis=2))
        labels = np.argmin(distances, axis=1)
        sums = np.zeros_like(centers)
        np.add.at(sums, labels, points)
        moved = sums / np.bincount(labels, minlength=3)[:, None]
        if np.allclose(moved, centers):
            break
        centers = moved
    again = np.array([points[labels == k].mean(axis=0) for k in range(3)])
    return centers, again, labels, np.unique(labels, return_counts=True)[1]


def blur(np):
    image = np.asarray(IMAGE).astype(float)
    taps = np.exp(-(np.arange(-2, 3) ** 2) / 2)
    kernel = np.outer(taps, taps)
    kernel /= kernel.sum()
    padded = np.pad(image, 2, mode="reflect")
    windows = np.lib.stride_tricks.sliding_window_view(padded, kernel.shape)
    shifted = np.zeros_like(image)
    for i, j in np.ndindex(*kernel.shape):
        shifted += kernel[i, j] * padded[i : i + 24, j : j + 32]
    rows = np.apply_along_axis(lambda row: np.convolve(row, taps, mode="same"), 1, image)
    return np.tensordot(windows, kernel, axes=2), shifted, rows, np.hypot(*np.gradient(shifted))


def histogram_equalisation(np):
    image = np.array(IMAGE)
    counts, edges = np.histogram(image.flatten(), bins=256, range=(0, 256))
    cdf = counts.cumsum()
    lowest = cdf[np.nonzero(cdf)[0][0]]
    table = np.clip((cdf - lowest) * 255 // (image.size - lowest), 0, 255).astype(np.uint8)
    smooth = np.interp(image.ravel(), edges[:-1], cdf / cdf[-1]).reshape(image.shape)
    return table[image], smooth, np.percentile(image, (2, 98))


def nearest_neighbours(np):
    points, classes = np.array(POINTS), np.repeat(np.arange(3), 100)
    train, test = np.delete(points, np.s_[::10], axis=0), points[::10]
    known = np.delete(classes, np.s_[::10])
    squares = np.sum(test**2, 1, keepdims=True) - 2 * np.dot(test, train.T) + np.sum(train**2, 1)
    votes = known[np.argpartition(squares, 5, axis=1)[:, :5]]
    guesses = np.array([np.bincount(row).argmax() for row in votes])
    confusion = np.zeros((3, 3), dtype=int)
    np.add.at(confusion, (classes[::10], guesses), 1)
    return guesses, confusion, np.trace(confusion) / confusion.sum()


def logistic_regression(np):
    x = np.hstack([np.ones((200, 1)), np.array(POINTS[:200])])
    y = np.r_[np.zeros(100), np.ones(100)]
    weights = np.zeros(x.shape[1])
    for _ in range(20):
        p = 1 / (1 + np.exp(-x.dot(weights)))
        weights -= 0.1 * x.T.dot(p - y) / len(y)
    return weights, -np.mean(y * np.log(p) + (1 - y) * np.log(1 - p))


def time_series(np):
    prices = 100 + np.array(SERIES)
    prices[[7, 50, 51]] = np.nan
    gaps = np.isnan(prices)
    spread = np.nanstd(prices, ddof=1)
    prices[gaps] = np.interp(np.flatnonzero(gaps), np.where(~gaps)[0], prices[~gaps])
    drawdown = 1 - prices / np.maximum.accumulate(prices)
    average = np.convolve(prices, np.ones(10) / 10, "valid")
    turns = np.argwhere(np.diff(np.sign(np.diff(average))) < 0).squeeze()
    return spread, drawdown.max(), turns, np.median(np.abs(prices - np.median(prices)))


def game_of_life(np):
    board = np.array(IMAGE) > 115
    for _ in range(4):
        around = sum(np.roll(board, (i, j), (0, 1)) for i in (-1, 0, 1) for j in (-1, 0, 1))
        board = np.logical_or(around == 3, board & (around == 4))
    return board, np.count_nonzero(board), np.packbits(board, axis=1)


def gravity(np):
    position, velocity = np.array(POINTS[::20]), np.zeros((15, 2))
    for _ in range(3):
        offsets = position[None] - position[:, None]
        distances = np.sqrt(np.square(offsets).sum(-1) + 0.1)
        np.fill_diagonal(distances, np.inf)
        velocity += 0.01 * (offsets * np.power(distances, -3)[..., None]).sum(axis=1)
        np.add(position, 0.01 * velocity, out=position)
    return position, np.degrees(np.arctan2(velocity[:, 1], velocity[:, 0]))


def mandelbrot(np):
    y, x = np.ogrid[-1:1:9j, -2:1:13j]
    c = x + 1j * y
    z, escape = np.zeros_like(c), np.full(c.shape, 6)
    for step in range(6):
        alive = np.abs(z) < 10
        z[alive] = z[alive] ** 2 + c[alive]
        escape[~alive & (escape == 6)] = step
    return (escape,)


def quantum_circuit(np):
    qubits = 10
    state = np.eye(1, 2**qubits, dtype=complex).reshape([2] * qubits)
    hadamard = np.array([[1, 1], [1, -1]]) / np.sqrt(2)
    controlled_not = np.eye(4)[[0, 1, 3, 2]].reshape(2, 2, 2, 2)
    state = np.tensordot(hadamard, state, (1, 0))
    for pair in ((0, 4), (4, 9)):
        state = np.moveaxis(np.tensordot(controlled_not, state, ((2, 3), pair)), (0, 1), pair)
    return state.ravel(), (abs(state) ** 2).sum(axis=tuple(range(1, qubits, 2)))


def hidden_markov_model(np):
    moves = np.log([[0.7, 0.3], [0.4, 0.6]])
    emissions = np.log([[0.5, 0.4, 0.1], [0.1, 0.3, 0.6]])
    seen = np.array([0, 1, 2, 2, 0])
    forward = np.empty((len(seen), 2))
    forward[0] = np.log([0.6, 0.4]) + emissions[:, seen[0]]
    for t in range(1, len(seen)):
        forward[t] = np.logaddexp.reduce(forward[t - 1][:, None] + moves) + emissions[:, seen[t]]
    return forward, np.logaddexp.reduce(forward[-1]), forward.argmax(axis=1)
