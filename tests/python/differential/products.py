"""Steps that multiply matrices. Their floats are small and whole, so no order of adding rounds."""

import numpy as np
from support import is_inexact, parts

from .steps import is_bfloat, require, shaped, spread, step, viewed


def factor(p):
    x = viewed(p, p.pick(lambda x: x.ndim > 0 and not is_bfloat(x))[0])
    require(0 < p.peek(x).ndim < 5)
    return x, p.peek(x)


def define_product(p, expression, a, b, count):
    """Defines `expression`, which sums `count` products of `a` and `b`, if that is exact."""
    require(np.size(a) * np.size(b) <= 100 * p.most * max(count, 1))
    dtype = np.result_type(a, b)
    if is_inexact(dtype):
        both = [parts(a) * 2, parts(b) * 2]
        require(all(np.all(x == np.round(x)) for x in both))
        largest = np.prod([np.abs(x).max(initial=1) for x in both])
        require(2 * count * largest <= 2 ** max(np.finfo(dtype).nmant, 23))
    # Adding 0 hides the sign of a zero, and the copy a layout that follows the operands'.
    p.define(f"({expression}{' + 0' if is_inexact(dtype) else ''}).copy()")


@step(5)
def matmul(p):
    x, value = factor(p)
    stack = [1 if p.chance(0.3) else extent for extent in value.shape[:-2]][p.rng.randint(0, 2) :]
    on_left = p.chance(0.6)
    inner = value.shape[-1 if on_left or value.ndim == 1 else -2] + p.chance(0.02)
    free = min(p.rng.choice(p.extents), 2 * p.most // max(inner * np.prod(stack, dtype=int), 1))
    matrix = [inner, int(free)][:: 1 if on_left else -1]
    y = shaped(p, [inner] if p.chance(0.2) else [*stack, *matrix], value)
    expression = f"{x} @ {y}" if on_left else f"{y} @ {x}"
    # The result's size is judged here, before NumPy makes it.
    columns = free if p.peek(y).ndim > 1 else 1
    require(spread([*value.shape, columns]) // max(inner, 1) <= 4 * p.most)
    define_product(p, expression, value, p.peek(y), inner)


@step(3)
def contract(p):
    x, value = factor(p)
    ours = p.rng.sample(range(value.ndim), p.rng.randint(1, value.ndim))
    summed = [value.shape[axis] for axis in ours]
    y = shaped(p, [*summed, p.rng.choice([1, 2, 5, 11])], value)
    left, pairs = "abcd"[: value.ndim], list(range(len(ours)))
    right = "".join(left[axis] for axis in ours) + "z"
    result = "".join(p.rng.sample(left + "z", p.rng.randint(0, value.ndim + 1)))
    choices = [
        f"xp.tensordot({x}, {y}, ({ours}, {pairs}))",
        f"xp.dot({x}, {y})",
        f"xp.vecdot({x}, {x}, axis={ours[0]})",
    ]
    # NumPy's einsum rounds halves at every step.
    if np.result_type(value, p.peek(y)) != np.float16:
        choices += [f"xp.einsum('{left},{right}->{result}', {x}, {y})"] * 3
    expression = p.rng.choice(choices)
    other = value if "vecdot" in expression else p.peek(y)
    require(value.size * other.size <= 100 * p.most**1.2)
    if expression.startswith("xp.dot"):
        require(spread(value.shape + other.shape) // spread(value.shape[-1:]) ** 2 <= 4 * p.most)
    define_product(p, expression, value, other, 11 * value.size)
