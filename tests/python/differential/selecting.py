"""The steps that sort, search, and index by arrays.

NumPy promises no layout for what an array of indices selects, so such a result is copied.
"""

import numpy as np
from support import is_inexact

from .steps import (
    casts_exactly,
    is_bfloat,
    is_tame,
    kind,
    laid_out,
    operator_for,
    partner,
    require,
    shaped,
    span,
    step,
    viewed,
)


def some_array(p, suits=lambda x: True):
    """An expression with at least one axis, and its NumPy value."""
    x = viewed(p, p.pick(lambda x: x.ndim > 0 and not is_bfloat(x) and suits(x))[0])
    require((value := p.peek(x)).ndim > 0)
    return x, value


def positions(p, shape, extent):
    """Indices along `extent`, now and then out of range: new ones, or ones made from a variable."""
    reach = max(extent, 1) + p.chance(0.03)
    source = shaped(p, shape, np.int64(0))
    if kind(p.peek(source)) != "i":
        source = f"xp.asarray(data({p.rng.randrange(50) * 2 + 1}, {tuple(shape)}, 'int64'))"
    indices = f"({source}.astype('int64') % {reach} - {p.rng.choice([0, 0, extent // 2])})"
    # Among duplicates, NumPy's last write is the last in memory.
    return f"{indices}.astype('{p.rng.choice(['int32', 'int64', 'int64', 'int64'])}', order='C')"


def mask(p, shape):
    source = shaped(p, shape, np.float64(0))
    return f"({source}.real {p.rng.choice(['>', '<', '!='])} {p.rng.choice([0, 1, 3])})"


def array_key(p, shape):
    """A key with a mask or with arrays of indices, among slices, integers and new axes."""
    block = [p.rng.choice([1, 2, 3, min(shape[0], 700)]) for _ in range(p.rng.choice([1, 1, 2]))]
    items, axis, first, masks = [], 0, p.rng.randrange(len(shape)), p.chance(0.4)
    while axis < len(shape) and (axis <= first or p.chance(0.7)):
        extent, used = shape[axis], 1
        if p.chance(0.08):
            items.append("None")
        if axis == first and masks:
            used = p.rng.randint(1, len(shape) - axis)
            items.append(mask(p, shape[axis : axis + used]))
        elif axis == first or (not masks and p.chance(0.3)):
            items.append(positions(p, [1 if p.chance(0.2) else n for n in block], extent))
        elif extent and p.chance(0.25):
            items.append(str(p.rng.randrange(-extent, extent)))
        else:
            items.append(p.rng.choice([":", span(p, extent, extent // 2)]))
        axis += used
    require(np.prod(block) * np.prod(shape) // max(shape[first], 1) <= 4 * p.most)
    return ", ".join(items)


@step(3)
def sort(p):
    x, value = some_array(p)
    axis = p.rng.randrange(-value.ndim, value.ndim)
    if p.chance(0.2):
        return p.run.step(f"{x}.sort({axis}, stable=True)")
    name = p.rng.choice(["sort", "argsort"])
    p.define(laid_out(f"xp.{name}({x}, axis={axis}, stable=True)", value))


@step(2)
def search(p):
    x, value = some_array(p, lambda x: kind(x) != "c")
    queries = shaped(p, value.shape[-1:], value)
    part = p.rng.choice(["indices", "inverse_indices", "counts"])
    side = p.rng.choice(["left", "right"])
    choices = [
        f"xp.searchsorted(xp.sort({x}, axis=None), {queries}, side='{side}')",
        f"xp.unique_all({x}).{part}.copy()",
        f"xp.nonzero({x})[{p.rng.randrange(value.ndim)}].copy()",
        f"xp.bincount({positions(p, value.shape[-1:], 9)} + 4, minlength=5)",
        f"xp.histogram({x}.astype('float64'), 7, (-3, 4))[0]",
    ]
    p.define(p.rng.choice(choices))


@step(2)
def take(p):
    x, value = some_array(p)
    axis = p.rng.randrange(value.ndim)
    extent, lines = value.shape[axis], list(value.shape)
    lines[axis] = p.rng.randint(1, 3)
    require(value.size > 0)
    choices = [
        f"xp.take({x}, {positions(p, [lines[axis]], extent)}, axis={axis})",
        f"xp.take_along_axis({x}, {positions(p, lines, extent)}, axis={axis}).copy()",
        f"xp.repeat({x}, {positions(p, [extent], 3)} + 1, axis={axis})",
        f"xp.repeat({x}, {lines[axis] - 1}, axis={axis})",
    ]
    p.define(p.rng.choice(choices))


@step(3)
def gather(p):
    x, value = some_array(p)
    p.define(f"{x}[{array_key(p, value.shape)}].copy()")


@step(4)
def scatter(p):
    x, value = some_array(p, lambda x: x.flags.writeable)
    require(value.flags.writeable)
    key = array_key(p, value.shape)
    if (chosen := p.peek(f"{x}[{key}]")) is None:
        return p.run.step(f"{x}[{key}] = 1")
    other = partner(p, chosen)
    elements = np.asarray(p.peek(other))
    require(casts_exactly(elements, value.dtype))
    # NumPy reads a source that overlaps the target as it writes, and follows its layout in memory.
    other = f"whole({other}.copy(), {x})" if elements.ndim else other
    if p.chance(0.3):
        require(elements.dtype == value.dtype)
        exact = (
            value.itemsize > 2
            and chosen.size < 9000
            and is_tame(value, 50)
            and is_tame(elements, 50)
        )
        require(not is_inexact(value.dtype) or exact)
        if elements.ndim == 1 and chosen.ndim > 1:
            # NumPy reads past the end of a vector that it should broadcast.
            other = f"xp.broadcast_to({other}, {chosen.shape})"
        return p.run.step(f"xp.add.at({x}, s_[{key}], {other})")
    require(elements.ndim > 0 or np.can_cast(elements.dtype, value.dtype))
    operator = operator_for(p, chosen, p.peek(other)) if p.chance(0.4) else ""
    p.run.step(f"{x}[{key}] {operator}= {other}")


@step(3)
def through_a_mask(p):
    x, value = some_array(p, lambda x: kind(x) in "if")
    m = mask(p, value.shape[: p.rng.choice([1, value.ndim, value.ndim])])
    if p.chance(0.5):
        require(m := p.name(m))
    selected = f"({x}[{m}] {p.rng.choice('+-*')} {p.rng.choice(['2', f'{x}[{m}]'])})"
    name = p.rng.choice(["sum", "min", "max", "any"])
    if p.chance(0.5):
        p.run.step(f"{x}[{m}] = {selected}")
    elif p.chance(0.5) or (name == "sum" and kind(value) == "f"):
        p.define(selected if p.peek(selected).ndim == 1 else f"{selected}.copy()")
    else:
        p.define(f"({selected}.{name}() + 0)")
