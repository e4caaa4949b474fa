"""Users' kernels have derivatives, with their branches, loops and merges."""

import fusile
import numpy as np
import pytest
from fusile import TraceError, grad, jit
from kernels.test_programs import histogram, scale, tridiagonal

from .checks import check, noise


@fusile.kernel
def roots(k, out, most, x):
    i, j = k.parallel(x.shape)
    root = k.local(1 + abs(x[i, j]))
    with k.if_(x[i, j] > 0):
        with k.while_(lambda: abs(root.value**2 - x[i, j]) > 1e-14):
            root.value = (root.value + x[i, j] / root.value) / 2
        most.max(j, root.value)
    for m in k.range(j):
        root.value += x[i, m] * root.value
    out[i, j] += root.value


def solved(x, y):
    tridiagonal(x, np.zeros(x.shape), y[0], 5 + y[1], y[2])
    return x


def scaled(x, y):
    scale(x[::-1, 1:].T, y[:, :-1].T, x[0, 0])
    return x


def counted(x, y):
    histogram(x[0], y.argsort().ravel(), (x * y).ravel())
    return x


def rooted(x, y):
    roots(y, most := np.zeros(5), x)
    return y, most


@pytest.mark.parametrize("transform", [lambda f: f, jit], ids=["eager", "jit"])
@pytest.mark.parametrize("function", [solved, scaled, counted, rooted])
def test_kernels(function, transform):
    order = 2 if function is counted else 1
    check(
        function, noise((4, 5)), noise((4, 5), 1), order=order, transform=transform, tolerance=1e-7
    )


def test_a_merged_product_is_refused():
    @fusile.kernel
    def product(k, out, x):
        out.multiply(0, x[k.parallel(x.shape[0])])

    def function(x):
        product(out := np.ones(1), x)
        return out[0]

    with pytest.raises(TraceError, match="'product'.*custom_vjp"):
        grad(function)(np.ones(3))
