"""Every elementwise function, on every dtype, against NumPy on the values where rules break."""

import itertools
import operator

import fusile
import ml_dtypes
import numpy as np
import pytest
from fusile._testing import options
from support import (
    DTYPES,
    FLUSHES,
    INTEGERS,
    NUMPY_DTYPES,
    assert_close,
    assert_same,
    computed,
    parts,
)

UFUNCS = {value.__name__ for value in vars(fusile).values() if isinstance(value, fusile.ufunc)}
# Formulas of other functions, which need no sweep of their own through the compiler.
COMPOSED = """
    cbrt deg2rad exp2 fabs float_power fmax fmin fmod heaviside logaddexp2 rad2deg rint
""".split()  # noqa: SIM905
FUNCTIONS = sorted(UFUNCS - set(COMPOSED))
UNARY = [name for name in FUNCTIONS if getattr(fusile, name).nin == 1] + ["real", "imag", "round"]
BINARY = [name for name in FUNCTIONS if name not in UNARY]

APPROXIMATE = {
    *("exp", "expm1", "log", "log1p", "log2", "log10", "pow", "hypot", "atan2", "logaddexp"),
    *("cbrt", "exp2", "float_power", "deg2rad", "rad2deg"),
    *(
        "sin",
        "cos",
        "tan",
        "asin",
        "acos",
        "atan",
        "sinh",
        "cosh",
        "tanh",
        "asinh",
        "acosh",
        "atanh",
    ),
}
APPROXIMATE_IF_COMPLEX = {"abs", "sign", "sqrt", "square", "reciprocal", "multiply", "divide"}
# Fusile's 3.5 ULP, and as much again for NumPy's own vector maths.
EPSILONS = 7


def special_values(dtype):
    dtype = np.dtype(dtype)
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        low, high, bits = np.iinfo(dtype).min, np.iinfo(dtype).max, 8 * dtype.itemsize
        values = [0, 1, 2, 3, 7, 100, bits - 1, bits, high - 1, high]
        return np.array(values + ([-1, -2, -9, low + 1, low] if low else []), dtype)
    if dtype.kind == "c":
        axis = [0.0, -0.0, 0.5, -0.75, 1.0, -1.0, 3.0, -20.0, np.inf, -np.inf, np.nan]
        return np.array([complex(re, im) for re in axis for im in axis], dtype)
    limits = ml_dtypes.finfo(dtype)
    extremes = [limits.smallest_normal, limits.eps, limits.max, np.inf]
    if not FLUSHES or dtype.name == "float16":
        extremes.append(limits.smallest_subnormal)
    positive = [0.0, 0.1, 0.5, 1.0, 1.5, 2.0, 2.5, 3.0, 10.0, 100.0, 1000.0, *map(float, extremes)]
    return np.array([*positive, *(-value for value in positive), np.nan]).astype(dtype)


def is_finite(*operands):
    return np.all([np.isfinite(parts(x)).all(axis=-1) for x in np.broadcast_arrays(*operands)], 0)


def numpy_result(name, *operands):
    """NumPy's result. Its bfloat16 is an add-on, so that is computed in float32 and rounded."""
    if name == "nextafter" or operands[0].dtype.name != "bfloat16":
        return getattr(np, name)(*operands)
    result = getattr(np, name)(*(x.astype(np.float32) for x in operands))
    return result if result.dtype == bool else result.astype("bfloat16")


def specified(name, *operands):
    """Where NumPy's result is its rule, not an accident of its C library or its instructions."""
    a, b = np.broadcast_arrays(operands[0], operands[-1])
    if name == "reciprocal" and a.dtype.kind in "biu":
        return a != 0
    if name in ("maximum", "minimum", "fmax", "fmin", "nextafter"):
        return (a != 0) | (b != 0)
    if name == "floor_divide":
        return ~np.isinf(a)  # NumPy gives NaN there, and the standard an infinity.
    if a.dtype.kind == "c" and name in ("sin", "sinh"):
        return np.isfinite(a.real) | np.isfinite(a.imag)  # Elsewhere C leaves a sign open.
    if a.dtype.kind == "c" and name in ("expm1", "log1p", "pow", "reciprocal"):
        # NumPy has textbook formulas for these, which ignore the standard's special cases.
        return is_finite(a, b, numpy_result(name, *operands))
    return np.ones(a.shape, bool)


def unflushed(name, want, divisor):
    """Where a device that flushes subnormals still gives NumPy's result, as the docs say."""
    if not FLUSHES or want.dtype.kind in "biu" or want.dtype.name == "float16":
        return np.ones(want.shape, bool)
    limits, sizes = ml_dtypes.finfo(want.dtype), np.abs(parts(want))
    is_kept = ~np.any((sizes > 0) & (sizes < float(limits.smallest_normal)), axis=-1)
    if name in ("remainder", "fmod", "floor_divide"):
        is_kept &= ~((divisor != 0) & (abs(divisor) <= limits.smallest_normal))
    if name.startswith("logaddexp"):  # It adds a term that may be subnormal.
        is_kept &= sizes[..., 0] >= float(limits.smallest_normal / limits.eps)
    return is_kept


def check(name, *operands):
    try:
        want = numpy_result(name, *operands)
    except TypeError:
        with pytest.raises(TypeError, match=name):
            getattr(fusile, name)(*map(computed, operands))
        return
    got = np.asarray(getattr(fusile, name)(*map(computed, operands)))
    assert got.shape == want.shape
    compared = specified(name, *operands) & unflushed(name, want, operands[-1])
    got, want = got[compared], want[compared]
    is_complex = any(x.dtype.kind == "c" for x in operands)
    if want.dtype.kind in "biu":
        assert_same(got, want)
    elif name == "pow" and is_complex:
        # The error of the logarithm is multiplied by the exponent, in both libraries.
        a, b = (x[compared].astype(complex) for x in np.broadcast_arrays(*operands))
        condition = 1 + np.nan_to_num(np.abs(b * np.log(a)), posinf=0)
        assert_close(got, want, EPSILONS, np.abs(want) * condition)
    elif name.startswith("logaddexp"):
        # Near zero the sum cancels, so the error is relative to the larger operand.
        larger = np.maximum(*(x.astype(float) for x in np.broadcast_arrays(*operands)))
        sizes = np.nan_to_num(np.abs([larger[compared], want.astype(float)]), posinf=0)
        assert_close(got, want, EPSILONS, sizes.max(axis=0))
    elif name in APPROXIMATE or (is_complex and name in APPROXIMATE_IF_COMPLEX):
        assert_close(got, want, EPSILONS)
        if not is_complex:
            zeros = (got == 0) & (want == 0)
            assert_same(got[zeros], want[zeros])
    else:
        assert_same(got, want)


@pytest.fixture(params=["always", "never"], ids=["immediate", "compiled"])
def either_path(request):
    with options(immediate=request.param):
        yield


def test_every_function_of_the_standard_is_there():
    beyond = {"bitwise_count", "gcd", "lcm", "ldexp"}
    assert len({*UNARY, *BINARY} - beyond) == 66  # All but `clip`, which is no ufunc.


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", UNARY)
def test_unary(name, dtype, either_path):
    check(name, special_values(dtype))


def pairs(name, left, right):
    a, b = special_values(left), special_values(right)
    if name == "pow" and np.result_type(a, b).kind in "iu":
        b = b[b >= 0]
    return a[:, None], b


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("name", BINARY)
def test_binary(name, dtype, either_path):
    check(name, *pairs(name, dtype, dtype))


@pytest.mark.cpu
@pytest.mark.parametrize("name", COMPOSED)
def test_composed(name):
    """Their parts are tested above, so here nothing needs compiling."""
    with options(immediate="always"):
        for dtype in ["bool", "int8", "uint16", "int64", "float16", "float32", "float64"]:
            is_unary = getattr(fusile, name).nin == 1
            check(name, *([special_values(dtype)] if is_unary else pairs(name, dtype, dtype)))


def outcome(function, *operands):
    try:
        return function(*operands).dtype.name
    except (TypeError, OverflowError, ValueError) as error:
        return next(k for k in (TypeError, OverflowError, ValueError) if isinstance(error, k))


@pytest.mark.parametrize("name", BINARY + [x for x in COMPOSED if getattr(fusile, x).nin == 2])
def test_promotion_of_every_pair(name):
    arrays = [np.ones(2, dtype) for dtype in NUMPY_DTYPES]
    strong = [np.float64(1), np.float32(1), np.int8(1), np.array(1), np.True_]
    weak = [True, 1, -1, 300, 2**63, 2**70, 1.5, 1e300, 1j]
    for a, b in itertools.product(arrays, arrays + strong + weak):
        if name.startswith("logical") and type(b) is int and b >= 2**63:
            continue  # NumPy converts it to int64 first.
        if "equal" in name or name in (
            "less",
            "greater",
        ):  # Fusile compares bools with any integer.
            a = a.astype("int8") if a.dtype == bool and type(b) is int else a
        for order in (1, -1):
            want = outcome(getattr(np, name), *(a, b)[::order])
            got = outcome(getattr(fusile, name), *(computed(a), b)[::order])
            assert got == want, (a.dtype, b, order)


@pytest.mark.parametrize("name", ["equal", "not_equal", "less", "less_equal", "greater"])
def test_integers_compare_exactly(name, both_paths):
    for signed in ["int8", "int64"]:
        check(name, *pairs(name, signed, "uint64"))
        check(name, *pairs(name, "uint64", signed))
    values = special_values("uint8")
    for number in [-1, 256, 2**64, -(2**200), 2**200]:
        assert_same(
            getattr(fusile, name)(computed(values), number), getattr(np, name)(values, number)
        )
        assert_same(
            getattr(fusile, name)(number, computed(values)), getattr(np, name)(number, values)
        )


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source, either_path, recwarn):
    values = special_values(source)
    for target in DTYPES:
        got = computed(values).astype(target)
        if target in INTEGERS and values.dtype.kind not in "biu":
            low, high = np.iinfo(target).min, np.iinfo(target).max
            reals = np.clip(np.nan_to_num(parts(values)[:, 0]), -1e30, 1e30)
            want = np.array([min(max(int(x), low), high) for x in reals], target)
        elif "bfloat16" in (source, target) and target != "bool":
            want = (
                (values if target[0] == "c" else values.real)
                .astype("c16" if target[0] == "c" else "f8")
                .astype(target)
            )
        else:
            want = values.astype(target)
        assert_same(got, want)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
@pytest.mark.subnormal
def test_powers_and_quotients_by_scalars(dtype, either_path):
    x = special_values(dtype)
    for exponent in [-1, 0, 0.5, 1, 2, 2.0]:
        assert_same(computed(x) ** exponent, x**exponent)
    for exponent in [3, 4, 5, -2, 1.5]:
        assert_close(
            computed(x) ** exponent, (x.astype(np.longdouble) ** exponent).astype(dtype), 3.5
        )
    edges = [0, 1, 15, 24, 126, 127, 149, 1022, 1023]
    for power in [*edges, *(-edge for edge in edges), -1074]:
        for divisor in [2.0**power, -(2.0**power), 3 * 2.0 ** (power - 1)]:
            assert_same(computed(x) / divisor, x / divisor)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.subnormal
def test_whole_and_half_powers_from_underflow_to_overflow(dtype):
    limits, rng = np.finfo(dtype), np.random.default_rng(0)
    for exponent in [n / 2 for n in range(-32, 33) if n not in (0, 1)]:
        results = np.exp2(
            rng.uniform(limits.minexp - 60, limits.maxexp + 9, 500), dtype=np.longdouble
        )
        edge = (np.longdouble(limits.max) ** (1 / np.longdouble(exponent))).astype(dtype)
        beside = edge * (1 + np.arange(-4, 5, dtype=dtype) * limits.eps / 2)
        x = np.concatenate([(results ** (1 / exponent)).astype(dtype), beside])
        x = np.concatenate([x, -x, special_values(dtype)])
        got, want = computed(x) ** exponent, (x.astype(np.longdouble) ** exponent).astype(dtype)
        # Infinity is the next number after the greatest.
        clipped = [np.clip(np.asarray(each), limits.min, limits.max) for each in (got, want)]
        assert_close(*clipped, 3)
        assert_same(np.signbit(np.asarray(got))[want == 0], np.signbit(want)[want == 0])


@pytest.mark.subnormal
def test_whole_powers_are_exact_down_to_the_least_subnormal():
    x = np.array([2.0**-179, 3 * 2.0**-179, 10, -7, 2.0**170])
    assert_same(computed(x) ** 6, np.array([2.0**-1074, 729 * 2.0**-1074, 1e6, 7**6, 2.0**1020]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_integer_powers_wrap(dtype, both_paths):
    x = special_values(dtype)
    for exponent in range(7):
        assert_same(computed(x) ** exponent, x**exponent)


def integers_of_every_size(dtype):
    """The special values, multiples of a few factors, and the Fibonacci numbers that fit."""
    rng, bits = np.random.default_rng(0), np.iinfo(dtype).bits
    random = rng.integers(0, 2**64, 40, dtype="uint64") >> rng.integers(0, 64, 40, dtype="uint64")
    fibonacci = [1, 2]
    while sum(fibonacci[-2:]) < 2 ** (bits - 1):
        fibonacci.append(sum(fibonacci[-2:]))
    parts = [special_values(dtype), random, random // 360 * 360, np.array(fibonacci[-2:])]
    return np.concatenate([part.astype(dtype) for part in parts])


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", ["gcd", "lcm"])
def test_common_divisors_and_multiples(name, dtype):
    x = integers_of_every_size(dtype)
    result = getattr(fusile, name)(computed(x)[:, None] + 0, x) ^ 1
    assert fusile.explain(result).kernels == 1
    assert_same(result, getattr(np, name)(x[:, None], x) ^ 1)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16", "float32", "float64"])
@pytest.mark.subnormal
def test_ldexp_rounds_once_from_underflow_to_overflow(dtype, all_compiled):
    limits, rng = ml_dtypes.finfo(dtype), np.random.default_rng(0)
    span, digits = limits.maxexp - limits.minexp + limits.nmant, limits.nmant + 1
    # Odd significands, ties and their neighbours, in every binade and landing near both ends.
    significands = rng.integers(0, 2**digits, 600) >> rng.integers(0, digits, 600) | 1
    starts = rng.integers(limits.minexp - limits.nmant, limits.maxexp - digits + 1, 600)
    ends = rng.choice([limits.minexp - 2 * digits, limits.maxexp - digits - 2], 600)
    x = np.ldexp(significands * rng.choice([-1.0, 1.0], 600), starts).astype(dtype)
    exponents = ends + rng.integers(0, 2 * digits, 600) - starts
    extremes = [0, 1, span - 1, span, span + 1, 3 * span, 2**31, 2**62, 2**63 - 1]
    grid = np.meshgrid(special_values(dtype), [*extremes, *(-n - 1 for n in extremes)])
    x, exponents = np.append(x, grid[0]), np.append(exponents, grid[1])
    got = fusile.ldexp(computed(x), computed(exponents))
    assert fusile.explain(got).kernels == 1
    assert_same(got, np.ldexp(x.astype(float), exponents).astype(dtype))


@pytest.mark.parametrize("dtype", ["bool", *INTEGERS])
def test_ldexp_takes_exponents_of_any_width(dtype):
    check("ldexp", np.float32([[0.75], [-3e-20], [0]]), special_values(dtype))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_bitwise_count(dtype):
    x = integers_of_every_size(dtype)
    with options(immediate="never"):
        counts = fusile.bitwise_count(~computed(x)) + 1
        assert fusile.explain(counts).kernels == 1
        assert_same(counts, np.bitwise_count(~x) + 1)
    assert_same(fusile.bitwise_count(computed(x), dtype="uint8"), np.bitwise_count(x))


OPERATORS = [
    "add",
    "sub",
    "mul",
    "truediv",
    "floordiv",
    "mod",
    "pow",
    "and_",
    "or_",
    "xor",
    "lshift",
    "rshift",
]


@pytest.mark.parametrize("name", [*OPERATORS, "lt", "le", "gt", "ge", "eq", "ne"])
def test_operators_take_anything_on_either_side(name):
    apply, a, b = getattr(operator, name), np.array([7, 2, 5], "int16"), np.array([1, 2, 3], "int8")
    for other in [b, b.tolist(), 3, np.int64(3), computed(b)]:
        plain = np.asarray(other) if isinstance(other, fusile.Array) else other
        for order in (1, -1):
            got = apply(*(computed(a), other)[::order])
            assert isinstance(got, fusile.ndarray)
            assert_same(got, apply(*(a, plain)[::order]))


def test_unary_operators_and_divmod():
    a = np.array([-7, 0, 5])
    for apply in [operator.neg, operator.pos, abs, operator.invert]:
        assert_same(apply(computed(a)), apply(a))
    assert_same(fusile.stack(divmod(computed(a), 3)), np.stack(divmod(a, 3)))
    assert_same(fusile.stack(divmod(9, computed(a + 8))), np.stack(divmod(9, a + 8)))


def test_an_operand_that_asks_for_its_turn_gets_it():
    class Other:
        def __radd__(self, array):
            return "mine"

    for wish in [{"__array_ufunc__": None}, {"__array_priority__": 10}]:
        assert fusile.ones(2) + type("Asking", (Other,), wish)() == "mine"
    assert (fusile.ones(2, device="cpu") + Other()).tolist() == ["mine", "mine"]
    with pytest.raises(TypeError):
        fusile.ones(2) * "text"


@pytest.mark.parametrize("dtype", ["uint8", "int64", "float32"])
def test_clip(dtype, both_paths):
    x = special_values(dtype)
    bounds = [(1, 3), (None, 2), (2, None), (None, None), (3, 1), (1.5, 2**70), (-(2**70), 5)]
    for low, high in [*bounds, (np.nan, 1), (np.array([[1], [2]], "int16"), 7)]:
        assert_same(fusile.clip(computed(x), low, high), np.clip(x, low, high))


def test_where_broadcasts_and_promotes(both_paths):
    condition, a = np.array([[0.0], [np.nan], [2.0]]), np.array([1, 2], "int8")
    for b in [3, 0.5, np.float32(2), np.array([[1j]])]:
        assert_same(fusile.where(computed(condition), computed(a), b), np.where(condition, a, b))
    assert_same(fusile.where(True, 1, 2.0), np.where(True, 1, 2.0))
