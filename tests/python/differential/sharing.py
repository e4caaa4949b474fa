"""Steps that share memory with NumPy.

Its real arrays become variables like any other. So the other steps read them as operands, take
Fusile's views of them, write to them as their owner, and drop them.
"""

import contextlib

import numpy as np
from support import DEVICE

from . import selecting, steps
from .steps import Unsuitable, is_bfloat, require, step, viewed


def is_array(value):
    return isinstance(value, np.ndarray)


@step(3)
def numpys_own(p):
    made = f"data({p.rng.randrange(100)}, {p.shape()}, '{p.rng.choice(p.dtypes)}')"
    p.define(p.rng.choice([made, made, f"{made}.copy('F')"]))


@step(4)
def alias(p):
    x = viewed(p, p.pick(is_array)[0])
    require(is_array(p.peek(x)))
    p.define(p.rng.choice([f"xp.asarray({x})", f"xp.asarray({x})", f"xp.atleast_1d({x})"]))


@step(4)
def export(p):
    # That of a GPU's array is a copy.
    require(DEVICE == "cpu")
    x = viewed(p, p.pick(is_array)[0])
    require(is_array(value := p.peek(x)))
    exports = [f"numpy.asarray({x})"]
    if not is_bfloat(value):
        exports += [f"numpy.from_dlpack({x})", f"numpy.asarray(memoryview({x}))"]
    # NumPy's strides for an empty array are arbitrary, and so is a layout that follows them.
    require(value.size > 0)
    p.define(p.rng.choice(exports))


@step(3)
def fused(p):
    inner = [steps.assign, steps.update] * 2 + [steps.arithmetic, steps.view, steps.reduce]
    inner += [function for function, _ in steps.STEPS if function.__module__ == selecting.__name__]
    p.run.step("begin_fuse()")
    for _ in range(p.rng.randint(2, 7)):
        with contextlib.suppress(Unsuitable):
            p.rng.choice(inner)(p)
    p.run.step("end_fuse()")
