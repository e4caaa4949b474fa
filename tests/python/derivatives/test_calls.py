"""What the derivatives take and give, what a function may do meanwhile, and what is refused."""

import collections
import math

import fusile
import numpy as np
import pytest
import scipy.optimize
import scipy.special
from fusile import (
    TraceError,
    checkpoint,
    control,
    custom_vjp,
    grad,
    hessian,
    jacobian,
    jit,
    jvp,
    stop_gradient,
    value_and_grad,
    vjp,
    vmap,
)
from support import assert_close, assert_same

from .checks import check, noise

X = np.array([0.5, -1.0, 2.0])
Pair = collections.namedtuple("Pair", "first second")
both_ways = pytest.mark.parametrize("transform", [lambda f: f, jit], ids=["eager", "jit"])


@both_ways
def test_nests_argnums_and_aux(transform):
    def function(weights, n, scale, *, shift):
        total = (weights["a"] * weights["b"].first).sum() ** n * scale + shift
        return total, {"n": n, "seen": [2 * weights["a"]]}

    weights = {"b": Pair(2 * X, np.ones(2, "float32")), "a": X}
    derivative = transform(value_and_grad(function, (0, -1), has_aux=True))
    (value, aux), (of_weights, of_scale) = derivative(weights, 1, 3.0, shift=0.5)
    assert (value, aux["n"], of_scale) == (32.0, 1, 10.5) and type(of_scale) is np.float64
    assert list(of_weights) == ["b", "a"] and type(of_weights["a"]) is type(X)
    for got, want in [
        (of_weights["a"], 6 * X),
        (of_weights["b"].second, np.zeros(2, "f4")),
        (aux["seen"][0], 2 * X),
    ]:
        assert_same(got, want)


def test_fusiles_arrays_give_fusiles():
    x = fusile.array(X)
    for result in (
        grad(np.sum)(x),
        vjp(np.sum, x)[1](1.0)[0],
        jvp(np.sin, (x,), (X,))[1],
        hessian(np.prod)(x),
    ):
        assert type(result) is fusile.ndarray


@both_ways
def test_an_argument_is_not_the_same_array_by_another_route(transform):
    assert_same(transform(grad(lambda y: (y * X).sum()))(X), X)
    assert_same(transform(grad(lambda x, y: (x * y * y).sum()))(X, X), X * X)


def test_nested_derivatives_do_not_confuse_their_arguments():
    assert grad(lambda x: x * grad(lambda y: x + y)(1.0))(1.0) == 1
    assert grad(grad(grad(lambda x: x**5)))(2.0) == 240
    assert grad(lambda x: jvp(lambda y: x * y * y, (x,), (x,))[1])(2.0) == 24
    assert grad(lambda z: z**3, holomorphic=True)(1 + 1j) == 6j
    assert grad(lambda z: abs(z) ** 2)(3 + 4j) == pytest.approx(6 - 8j)


def test_jacobians_of_nests():
    def function(x, scale):
        return {"wide": np.outer(x, x) * scale, "one": x[0] * scale}

    got = jacobian(function, (0, 1))(X, 2.0)
    assert_same(
        got["wide"][0], 2 * (np.eye(3)[:, None] * X[:, None] + X[:, None, None] * np.eye(3)) + 0
    )
    assert_same(got["wide"][1], np.outer(X, X))
    assert (got["one"][0].tolist(), got["one"][1]) == ([2, 0, 0], 0.5)
    assert_same(jacobian(lambda x: x[:2] * x[2])(X), np.array([[2, 0, 0.5], [0, 2, -1]]))
    (xx, xs), (sx, ss) = hessian(lambda x, s: (x * x).sum() * s, (0, 1))(X, 3.0)
    assert (xx.tolist(), xs.tolist(), sx.tolist(), ss) == (
        (6 * np.eye(3)).tolist(),
        *[[1, -2, 4]] * 2,
        0,
    )


def test_python_may_branch_on_values(capsys):
    def root(a):
        x, steps = a.copy(), 0
        while abs(x * x - a).max() > 1e-14 and bool(x[0]):
            x[:] = (x + a / x) / 2
            steps += int(x[0] * 0 + 1) + round(x[0] * 0)
        print(f"{x[1]:.1f}", x[1], steps)
        return (
            x[: int(x.argmax()) + 1].sum()
            + x[np.flatnonzero(x > 2.5)].sum()
            + math.sin(stop_gradient(x[0]))
        )

    a = np.array([1.0, 4.0, 9.0])
    assert_close(grad(root)(a), np.array([1 / 2, 1 / 4, 1 / 3]), 50)
    assert capsys.readouterr().out == "2.0 2.0 6\n"
    assert_close(hessian(root)(a), -np.diag([1, 1, 2]) / (4 * a**1.5), 500, 1.0)


def test_python_may_branch_on_loops_and_decompositions():
    def function(a):
        values, vectors = np.linalg.eigh(a)
        power = control.fori_loop(0, 3, lambda _, x: x @ a, a) if values[0] < 0 else a
        return power.sum() if vectors[0, 0] ** 2 < 2 and power[0, 0] > 0 else 0 * power[0, 0]

    check(function, noise((3, 3)) + noise((3, 3)).T)


@both_ways
def test_writes_land_as_in_an_ordinary_call(transform):
    class Model:
        def __init__(self):
            self.u, self.work, self.history = np.zeros(3), np.zeros(3), []

        def loss(self, x, out):
            self.work[:] = x * x
            self.u = self.u + self.work
            out[1:] = self.u[1:]
            self.history.append(self.u.sum())
            x *= 2
            return (self.u * x).sum()

    ours, theirs = Model(), Model()
    derivative = transform(value_and_grad(ours.loss))
    for call in 1, 2:
        given, wanted = ([X.copy(), np.zeros(3)] for _ in range(2))
        value, slopes = derivative(*given)
        assert value == theirs.loss(*wanted) and ours.history == theirs.history
        for got, want in zip(
            [*given, ours.u, ours.work, slopes],
            [*wanted, theirs.u, theirs.work, (4 + 2 * call) * X * X],
            strict=True,
        ):
            assert_same(got, want)


def test_an_argument_keeps_its_layout():
    def function(x):
        x.reshape(-1)[0] = 0
        return (x.ravel("K") * np.arange(1, 7)).sum()

    assert grad(function)(np.ones((2, 3), order="F")).tolist() == [[1, 3, 5], [2, 4, 6]]


def test_a_pullback_keeps_its_point():
    x, weights = noise(20_000), noise(20_000, 1)
    want = 2 * x * weights
    _, pull = vjp(lambda y: (y * y * weights).sum(), x)
    x[:], weights[:] = 0, 0
    for scale in 1.0, 2.0:
        assert_close(pull(scale)[0], scale * want, 4)


@pytest.mark.parametrize(
    "escape",
    [
        float,
        math.exp,
        complex,
        lambda x: x.item(),
        lambda x: x[None].tolist()[0],
        hash,
        lambda x: x[None].__array__()[0],
        lambda x: scipy.special.jv(2, x),
        lambda x: np.frexp(x[None])[0][0],
        lambda x: x[None].view("int64")[0] * 1.0,
        lambda x: len(x[None].tobytes()) * 1.0,
    ],
)
@pytest.mark.filterwarnings("ignore::fusile.FallbackWarning")
def test_no_derivative_is_lost_in_silence(escape):
    with pytest.raises(TraceError, match=r"stop_gradient.*custom_vjp") as caught:
        grad(lambda x: escape(2 * x[0]))(X)
    assert "test_calls.py:" in str(caught.value)
    with pytest.raises(TraceError, match="stop_gradient"):
        grad(lambda x: grad(lambda y: y * escape(x[0]))(1.0))(X)


@both_ways
def test_stop_gradient(transform):
    def function(x):
        return (x * stop_gradient({"a": x * x})["a"]).sum()

    assert_same(transform(grad(function))(X), X * X)
    assert not transform(hessian(function))(X).any()
    assert stop_gradient(X) is X


@pytest.mark.parametrize(
    ("error", "words", "call"),
    [
        (TypeError, "int64. Pass a float", lambda: grad(np.sin)(1)),
        (TypeError, r"not the shape \(3,\)", lambda: grad(np.sin)(X)),
        (TypeError, "not a tuple", lambda: grad(lambda x: (x, x))(1.0)),
        (TypeError, "returns int64", lambda: grad(np.argmax)(X)),
        (TypeError, "holomorphic", lambda: grad(lambda x: 1j * x)(1.0)),
        (TypeError, "holomorphic", lambda: jacobian(np.conj)(1j * X)),
        (TypeError, "there are 1 arguments", lambda: grad(np.sum, 1)(X)),
        (ValueError, "twice", lambda: grad(np.dot, (0, -2))(X, X)),
        (TypeError, "must return a pair", lambda: grad(np.sum, has_aux=True)(X)),
        (TypeError, "respect to a str", lambda: grad(len)("text")),
        (TypeError, "needs a function", lambda: grad(X)),
        (ValueError, r"the shape \[2\]", lambda: jvp(np.sin, (X,), (X[:2],))),
        (TypeError, "a tuple of primals", lambda: jvp(np.sin, X, X)),
        (ValueError, r"the shape \[\]", lambda: vjp(np.sin, X)[1](1.0)),
        (IndexError, "out of range", lambda: grad(lambda x: x[x.argmax() + 1])(X)),
        (
            np.linalg.LinAlgError,
            "Singular",
            lambda: grad(lambda a: np.linalg.inv(a).sum())(np.ones((2, 2))),
        ),
        (
            TraceError,
            "Pass a copy",
            lambda: grad(lambda x, y: x.__imul__(y).sum())(*[X.copy()] * 2),
        ),
        (TraceError, "decide no branch", lambda: jit(grad(lambda x: x if x > 0 else -x))(1.0)),
    ],
)
def test_errors(error, words, call):
    with pytest.raises(error, match=words):
        call()


def test_a_failure_leaves_no_trace():
    work = np.zeros(3)

    def function(x):
        work[:] = x
        raise KeyError

    with pytest.raises(KeyError):
        grad(function)(X)
    assert not work.any() and grad(np.sin)(0.0) == 1


@custom_vjp
def clipped(x, bound):
    return x


clipped.defvjp(
    lambda x, bound: (clipped(x, bound), bound), lambda bound, g: (np.clip(g, -bound, bound), None)
)


@both_ways
def test_custom_vjp(transform):
    def function(x):
        return (clipped(x, 1.5) ** 2).sum()

    def looped(x):
        return control.fori_loop(0, 2, lambda _, y: 3 * clipped(y, bound=1.0), x).sum()

    want = np.array([1.0, -1.5, 1.5])
    assert transform(function)(X) == 5.25
    assert_same(transform(grad(function))(X), want)
    assert_same(transform(vmap(grad(function)))(X), want)
    assert_same(transform(grad(lambda x: vmap(function)(x).sum()))(X), want)
    assert_same(transform(grad(looped))(X), np.ones(3))


def test_custom_vjp_may_call_any_library_and_nests():
    def power(n, x):
        return scipy.special.eval_legendre(n, x.__array__())

    legendre = custom_vjp(power, nondiff_argnums=[0])

    def backward(n, x, cotangent):
        return (cotangent * n * (x * legendre(n, x) - legendre(n - 1, x)) / (x * x - 1),)

    legendre.defvjp(lambda n, x: (legendre(n, x), x), backward)
    x = np.array([0.5, 0.1, 2.0])
    assert_close(grad(lambda x: legendre(3, x).sum())(x), 7.5 * x * x - 1.5, 50)
    assert_close(hessian(lambda x: legendre(3, x).sum())(x), np.diag(15 * x), 500, 1.0)
    assert_close(jvp(lambda x: legendre(2, x), (x,), (x,))[1], 3 * x * x, 50)


def test_wrong_rules():
    def with_rule(backward, x):
        function = custom_vjp(lambda y: y * x)
        if backward:
            function.defvjp(lambda y: (y * x, None), backward)
        return function

    for error, words, backward in [
        (TraceError, "defvjp", None),
        (TypeError, "a tuple of 1", lambda _, g: g),
        (ValueError, "the shape", lambda _, g: (g[:1],)),
        (ZeroDivisionError, "zero", lambda _, g: 1 / 0),
    ]:
        with pytest.raises(error, match=words):
            grad(lambda y, rule=backward: with_rule(rule, 2.0)(y).sum())(X)
    with pytest.raises(TraceError, match="no argument"):
        grad(lambda x: with_rule(lambda _, g: (g,), x)(x).sum())(X)


@both_ways
@pytest.mark.parametrize("wrap", [checkpoint, lambda step: step], ids=["checkpoint", "plain"])
def test_long_python_loops(transform, wrap):
    @wrap
    def step(u, rate):
        u[1:-1] += rate * np.tanh(u[2:] - 2 * u[1:-1] + u[:-2])
        u[0] = u[1] / u.std()

    def function(u, rate):
        for _ in range(60):
            step(u, rate)
        return u

    check(function, noise(9), np.array(0.2), transform=transform, tolerance=1e-6)


@pytest.mark.cpu
@pytest.mark.filterwarnings("ignore:.*(Hessian|gradient) information")
@pytest.mark.parametrize(
    "method",
    [
        "CG",
        "BFGS",
        "Newton-CG",
        "L-BFGS-B",
        "TNC",
        "SLSQP",
        "dogleg",
        "trust-ncg",
        "trust-krylov",
        "trust-exact",
        "trust-constr",
        "Nelder-Mead",
        "Powell",
        "COBYLA",
        "COBYQA",
    ],
)
def test_scipy_minimises(method):
    def bowl(x):
        return np.cosh(x - X).sum() + (x[0] - x[1] - 1.5) ** 2

    found = scipy.optimize.minimize(
        value_and_grad(bowl), np.zeros(3), jac=True, hess=hessian(bowl), method=method
    )
    np.testing.assert_allclose(found.x, X, atol=2e-3)
