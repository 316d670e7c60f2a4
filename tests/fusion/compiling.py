"""What the tests of `vc.compile` share."""

import numpy as np

import vkcompute as vc

X = np.arange(6, dtype=np.float32).reshape(2, 3)


class Model:
    def __init__(self):
        self.layers = [{"bias": vc.asarray(X)}]

    def plain(self, x):
        return x + self.layers[0]["bias"].T.T

    @vc.compile
    def decorated(self, x):
        return self.plain(x)


def counted(function):
    """The compiled function, and a list with an entry for each time that it is traced."""
    traces = []

    def counting(*args, **kwargs):
        traces.append(None)
        return function(*args, **kwargs)

    return vc.compile(counting), traces
