"""The steps that random programs are made of.

Every variable must keep NumPy's very bits, so a step looks at NumPy's values first and declines
whatever the two libraries may round differently. Such operations appear in `approximate`, whose
results nothing else reads.
"""

import math

import ml_dtypes
import numpy as np
from support import DTYPES, is_inexact, parts

STEPS = []


class Unsuitable(Exception):
    """The step cannot be taken with the variables that there are."""


def step(weight):
    def register(function):
        STEPS.append((function, weight))
        return function

    return register


def require(condition):
    if not condition:
        raise Unsuitable


def kind(value):
    return np.asarray(value).dtype.kind


def is_bfloat(value):
    """NumPy's bfloat16 is an add-on, whose promotion and reductions are not NumPy's own."""
    return np.asarray(value).dtype.type is ml_dtypes.bfloat16


def spread(shape):
    """The size of `shape` with its empty axes left out, as a sum or a product may leave them."""
    return math.prod(extent or 1 for extent in shape)


def is_tame(value, largest):
    """Whether it holds only small multiples of 1/16, on which arithmetic is exact."""
    values = parts(value) * 16
    return bool(np.all((values == np.round(values)) & (np.abs(values) <= 16 * largest)))


def casts_exactly(value, dtype):
    """Whether NumPy defines the cast: one from float to integer must be in range."""
    dtype = np.dtype(dtype)
    if dtype.name == "bfloat16":  # ml_dtypes rounds twice, by way of float32.
        return np.asarray(value).dtype.itemsize <= 2 or is_tame(value, 1000)
    if dtype.kind not in "iu" or not is_inexact(np.asarray(value).dtype):
        return True
    real, limits = parts(value)[..., 0], np.iinfo(dtype)
    return bool(np.all((real >= limits.min) & (real < limits.max)))


def laid_out(expression, *operands):
    """NumPy's strides for an empty array are arbitrary, and so is a layout that follows them."""
    return f"{expression}.copy()" if any(np.size(x) == 0 for x in operands) else expression


# Pieces of expressions.


def new_array(p, shape, dtype):
    source = f"data({p.rng.randrange(50) * 2 + p.chance(0.3)}, {shape}, '{dtype}')"
    return f"xp.asarray({source}, copy=True, order='{p.rng.choice('CCCF')}')"


def span(p, extent, length):
    """A slice that takes `length` of `extent` elements."""
    if length == 0:
        return "0:0"
    step = p.rng.choice([by for by in (1, 1, 1, 2, 3) if (length - 1) * by < extent])
    first = p.rng.choice([0, p.rng.randrange(extent - (length - 1) * step)])
    last = first + (length - 1) * step
    if p.chance(0.25):
        return f"{last}:{first - 1 if first else ''}:-{step}"
    return f"{first}:{last + 1}" + (f":{step}" if step > 1 else "")


def key(p, shape):
    items = []
    for extent in shape:
        if p.chance(0.08):
            items.append("None")
        if p.chance(0.2):
            items.append(str(p.rng.randrange(-extent, extent + p.chance(0.1)) if extent else 0))
        elif p.chance(0.35):
            items.append(p.rng.choice([":", ":", "::-1", "-1000000:1000000"]))
        else:
            lengths = [extent, extent - 1, extent - 2, extent // 2, p.rng.randint(0, extent)]
            items.append(span(p, extent, max(p.rng.choice(lengths), 0)))
    if p.chance(0.15):
        items = ["...", *items[p.rng.randint(0, len(items)) :]]
    return ", ".join(items) or "()"


def regrouped(p, size):
    """A random shape with `size` elements."""
    shape = [0, p.rng.randint(1, 3)] if size == 0 else []
    while size > 1 and len(shape) < 3 and p.chance(0.7):
        shape.append(p.rng.choice([d for d in range(1, min(size, 70) + 1) if size % d == 0]))
        size //= shape[-1]
    shape += [p.rng.choice([size, -1])] if size else []
    p.rng.shuffle(shape)
    return tuple(shape)


def axes(p, rank):
    """`None`, an axis, or a tuple of axes."""
    if rank == 0 or p.chance(0.2):
        return None
    if p.chance(0.6):
        return p.rng.randrange(-rank, rank)
    return tuple(p.rng.sample(range(rank), p.rng.randint(0, rank)))


def view_of(p, x):
    """One more view on the expression `x`. A reshape may be a copy."""
    value = p.peek(x)
    require(value is not None)
    shape, rank = value.shape, value.ndim
    choices = [f"{x}[{key(p, shape)}]"] * 5 + [
        f"{x}.T",
        f"xp.permute_dims({x}, {tuple(p.rng.sample(range(rank), rank))})",
        f"xp.flip({x}, {axes(p, rank)})",
        f"xp.reshape({x}, {regrouped(p, value.size)})",
        f"{x}.reshape({regrouped(p, value.size)})",
        p.rng.choice([f"{x}.ravel()", f"{x}.squeeze()", f"{x}.flatten()", f"{x}.copy('K')"]),
    ]
    if rank < 5:
        choices.append(f"xp.expand_dims({x}, {p.rng.randint(-rank - 1, rank)})")
    if rank >= 2:
        a, b = p.rng.sample(range(rank), 2)
        others = [f"{x}.diagonal({p.rng.randint(-2, 2)}, {a}, {b})", f"xp.moveaxis({x}, {a}, {b})"]
        choices += [f"{x}.mT", p.rng.choice(others)]
    if kind(value) == "c":
        choices += [f"{x}.real", f"{x}.imag"]
    if rank < 5 and p.chance(0.4):
        wider = [p.rng.randint(1, 4) if extent == 1 else extent for extent in (1, *shape)]
        choices.append(f"xp.broadcast_to({x}, {tuple(wider[p.chance(0.5) :])})")
    return p.rng.choice(choices)


def viewed(p, x):
    """The expression `x` under a few views, or none."""
    for _ in range(p.rng.choice([0, 0, 1, 1, 2, 3])):
        x = view_of(p, x)
    require(p.peek(x) is not None)
    return x


def shaped(p, shape, like):
    """An expression of exactly `shape`: part of a variable if one is large enough, or new data."""
    for name in p.rng.sample(p.variables, len(p.variables)):
        value = p.run.numpy[name]
        if value.ndim < len(shape) or value.size == 0 or is_bfloat(value) != is_bfloat(like):
            continue
        order = list(range(value.ndim))
        if p.chance(0.4):
            p.rng.shuffle(order)
            name = f"xp.permute_dims({name}, {tuple(order)})"
        extents = [value.shape[axis] for axis in order]
        fixed, kept = extents[: value.ndim - len(shape)], extents[value.ndim - len(shape) :]
        if all(have >= want for have, want in zip(kept, shape, strict=True)):
            items = [str(p.rng.randrange(extent)) for extent in fixed]
            items += [span(p, have, want) for have, want in zip(kept, shape, strict=True)]
            return (
                name
                if extents == list(shape) and p.chance(0.7)
                else f"{name}[{', '.join(items) or '()'}]"
            )
    dtypes = [dtype for dtype in p.dtypes if (dtype == "bfloat16") == is_bfloat(like)]
    return new_array(p, tuple(shape), p.rng.choice([*dtypes, like.dtype.name]))


def partner(p, value):
    """An operand that broadcasts to `value`'s shape."""
    if p.chance(0.3) and not is_bfloat(value):
        return p.rng.choice(["2", "3", "(-1)", "0", "100", "0.5", "(-1.75)", "0.1", "True", "2j"])
    shape = value.shape
    if p.chance(0.35):
        shape = [1 if p.chance(0.4) else extent for extent in shape][p.rng.randint(0, len(shape)) :]
    return shaped(p, shape, value)


def operator_for(p, a, b):
    """An operator that gives the same bits on these values in both libraries."""
    # NumPy's float64 is a Python float, so Python's own complex would do the arithmetic.
    require({type(a), type(b)} != {complex, np.float64})
    kinds = kind(a) + kind(b)
    if "c" in kinds:
        return p.rng.choice("+-*" if is_tame(a, 30) and is_tame(b, 30) else "+-")
    if is_bfloat(a):
        return p.rng.choice("+-*/")
    exact = ["&", "|", "^", "<<", ">>"] if "f" not in kinds or p.chance(0.05) else []
    floored = "%" if any(np.isinf(x).any() for x in (a, b) if kind(x) == "f") else "//"
    return p.rng.choice([*"+++--***/", floored, "%", *exact])


# The steps.


@step(2)
def create(p):
    shape, dtype = p.shape(), p.rng.choice(p.dtypes)
    formulas = [f"xp.zeros({shape}, '{dtype}')", f"xp.full({shape}, 3, '{dtype}')"]
    formulas.append(f"xp.arange({math.prod(shape)}).reshape({shape}) % 7")
    if len(shape) == 2:
        formulas.append(f"xp.eye({shape[0]}, {shape[1]}, {p.rng.randint(-1, 1)}, '{dtype}')")
    p.define(p.rng.choice(formulas) if p.chance(0.2) else new_array(p, shape, dtype))


@step(8)
def view(p):
    p.define(view_of(p, viewed(p, p.pick()[0])))


@step(10)
def arithmetic(p):
    a = viewed(p, p.pick()[0])
    for _ in range(p.rng.choice([1, 1, 2, 3])):
        require((value := p.peek(a)) is not None)
        b = partner(p, value)
        operator = operator_for(p, value, p.peek(b))
        a = f"({a} {operator} {b})" if p.chance(0.6) else f"({b} {operator} {a})"
    p.define(a)


@step(2)
def outer(p):
    (a, x), (b, y) = (p.pick(lambda x: 0 < x.ndim < 3 and not is_bfloat(x)) for _ in range(2))
    require(x.size * y.size <= 4 * p.most)
    p.define(f"{a}[..., {', '.join(['None'] * y.ndim)}] {operator_for(p, x, y)} {b}")


@step(4)
def function(p):
    x = viewed(p, p.pick(lambda x: not is_bfloat(x))[0])
    value = p.peek(x)
    names = ["negative", "conj", "isnan", "isfinite", "logical_not"]
    if kind(value) != "c":
        names += ["abs", "sqrt", "square", "floor", "ceil", "trunc", "sign"]
    p.define(f"xp.{p.rng.choice(names)}({x})")


@step(4)
def select(p):
    a = viewed(p, p.pick(lambda x: kind(x) in "biuf")[0])
    b, c = partner(p, p.peek(a)), partner(p, p.peek(a))
    require("c" not in kind(p.peek(b)) + kind(p.peek(c)))
    condition = f"{a} {p.rng.choice(['<', '<=', '>', '>=', '==', '!='])} {b}"
    # Adding 0 hides which zero NumPy takes for the greater.
    extremes = [f"xp.maximum({a}, {b}) + 0", f"xp.minimum({b}, {a}) + 0", f"xp.clip({a}, 1, 3)"]
    # NumPy's `where` wraps a number that is out of range.
    require(p.peek(f"{a} * {c}") is not None)
    p.define(p.rng.choice([condition, *extremes, *[f"xp.where({condition}, {a}, {c})"] * 3]))


@step(2)
def cast(p):
    x, dtype = viewed(p, p.pick()[0]), p.rng.choice(DTYPES + p.dtypes * 4)
    require(casts_exactly(p.peek(x), dtype))
    require(
        not (is_bfloat(p.peek(x)) or dtype == "bfloat16") or "c" not in kind(p.peek(x)) + dtype[0]
    )
    p.define(f"{x}.astype('{dtype}')")


@step(7)
def reduce(p):
    x = viewed(p, p.pick(lambda x: not is_bfloat(x))[0])
    value = p.peek(x)
    name = p.rng.choice(
        ["sum"] * 4 + ["prod", "mean", "min", "max", "argmin", "argmax", "all", "any"]
    )
    axis = axes(p, value.ndim)
    require(not (name.startswith("arg") and isinstance(axis, tuple)))
    if name == "mean" or (name == "sum" and is_inexact(value.dtype)):
        # Then no order of adding can round.
        room = 2 ** (np.finfo(value.dtype).nmant - 4) if is_inexact(value.dtype) else 2**48
        require(
            is_tame(value, room)
            and np.max(np.abs(parts(value)).sum(-1).sum(axis), initial=0) <= room
        )
        require(name == "sum" or kind(value) != "c")
    require(name != "prod" or not is_inexact(value.dtype))
    require(kind(value) != "c" or not np.isnan(value).any() or name in ("all", "any"))
    result = f"xp.{name}({x}, axis={axis}, keepdims={p.chance(0.4)})"
    if name in ("min", "max") and is_inexact(value.dtype):
        result = f"({result} + 0)"
    p.define(laid_out(result, value))


@step(3)
def join(p):
    x = viewed(p, p.pick()[0])
    value = p.peek(x)
    stacks = value.ndim == 0 or (value.ndim < 5 and p.chance(0.3))
    axis, pieces = p.rng.randrange(value.ndim + stacks), [x]
    for _ in range(p.rng.choice([0, 1, 1, 2, 4])):
        shape = list(value.shape)
        if not stacks:
            shape[axis] = p.rng.choice([0, 1, 2, shape[axis]])
        pieces.insert(p.rng.randint(0, len(pieces)), shaped(p, shape, value))
    joined = f"xp.{'stack' if stacks else 'concat'}([{', '.join(pieces)}], axis={axis})"
    p.define(laid_out(joined, *map(p.peek, pieces)))


@step(3)
def roll(p):
    x = viewed(p, p.pick()[0])
    axis = axes(p, p.peek(x).ndim)
    require(axis != ())
    shifts = tuple(p.rng.choice([1, -1, 2, -5, 64]) for _ in range(np.size(axis)))
    p.define(f"xp.roll({x}, {shifts if isinstance(axis, tuple) else shifts[0]}, {axis})")


@step(2)
def pad(p):
    x = viewed(p, p.pick(lambda x: 0 < x.ndim < 4)[0])
    value = p.peek(x)
    require(value.ndim > 0)
    widths = [tuple(p.rng.choices([0, 0, 1, 1, 2, 7], k=2)) for _ in value.shape]
    mode = p.rng.choice(["constant", "constant", "edge", "reflect", "symmetric", "wrap"])
    values = f", constant_values={p.rng.choice([0, 5, (1, 2)])}" if mode == "constant" else ""
    p.define(laid_out(f"xp.pad({x}, {widths}, '{mode}'{values})", value))


def target(p):
    """Some elements of a variable, as the left side of an assignment, and their NumPy value."""
    x = viewed(p, p.pick(lambda x: isinstance(x, np.ndarray))[0])
    require(isinstance(p.peek(x), np.ndarray))
    place = f"{x}[{key(p, p.peek(x).shape)}]"
    require((value := p.peek(place)) is not None)
    return place, value


@step(8)
def assign(p):
    place, value = target(p)
    source = partner(p, value)
    if p.chance(0.4) and not is_bfloat(value):
        other = partner(p, value)
        source = f"{source} {operator_for(p, p.peek(source), p.peek(other))} {other}"
    require((elements := p.peek(source)) is not None and casts_exactly(elements, value.dtype))
    # `ml_dtypes` takes only NumPy's own array with no axes for a number.
    require(not (is_bfloat(value) and isinstance(elements, np.ndarray) and elements.ndim == 0))
    if value.ndim == 1 and np.may_share_memory(value, elements):
        source = f"whole({source}, {place})"
    p.run.step(f"{place} = {source}")


@step(6)
def update(p):
    place, value = target(p) if p.chance(0.6) else p.pick()
    other = partner(p, value)
    operator = operator_for(p, value, p.peek(other))
    if isinstance(value, np.generic) and "[" in place:
        require((result := p.peek(f"{place} {operator} {other}")) is not None)
        require(result.dtype == value.dtype)
    # With two mistakes in one line, either error will do.
    require(not isinstance(value, np.ndarray) or value.flags.writeable or operator in "+*")
    p.run.step(f"{place} {operator}= {other}")


@step(3)
def approximate(p):
    x = viewed(p, p.pick(lambda x: x.dtype.name in ("float32", "float64"))[0])
    value = p.peek(x)
    require(value.size > 0 and np.all(np.abs(value) < 1e6))
    largest, axis = float(np.abs(value).max()), axes(p, value.ndim)
    # NumPy's own sums are not pairwise on every axis, so the error allowed grows with the count.
    count = value.size // np.size(np.sum(value, axis))
    expression, epsilons, scale = p.rng.choice(
        [
            (f"xp.{p.rng.choice(['sin', 'cos', 'exp', 'tanh', 'atan', 'log1p'])}({x})", 8, None),
            (f"xp.sum({x}, axis={axis})", count, largest * count),
            (f"xp.mean(xp.sin({x}), axis={axis})", count + 8, 1.0),
            (f"xp.var({x}, axis={axis})", 4 * count + 8, 4 * largest**2),
        ]
    )
    p.final_checks.append(f"check_close({p.name(expression)}, {epsilons}, {scale})")


@step(3)
def evaluate(p):
    names = p.rng.sample(p.variables, min(len(p.variables), p.rng.randint(1, 3)))
    p.run.step(f"force({', '.join(names)})")


@step(3)
def check(p):
    p.run.step(f"check({viewed(p, p.pick()[0])})")


@step(9)
def drop(p):
    require(len(p.variables) > 2)
    p.run.step(f"del {p.variables.pop(p.rng.randrange(len(p.variables) - 1))}")
