"""Steps that scan. A float sum, or on a GPU a product, is taken only where no order rounds."""

import numpy as np
from support import DEVICE, is_inexact, parts

from .steps import is_bfloat, is_tame, kind, laid_out, require, step, viewed


@step(6)
def scan(p):
    x = viewed(p, p.pick(lambda x: x.ndim > 0 and not is_bfloat(x))[0])
    value, name = p.peek(x), p.rng.choice(["sum"] * 4 + ["prod", "min", "max"])
    require(value.ndim > 0)
    axis = p.rng.randrange(-value.ndim, value.ndim + p.chance(0.05))
    if name == "sum" and is_inexact(value.dtype):
        room = 2 ** (np.finfo(value.dtype).nmant - 4)
        require(is_tame(value, room) and np.abs(parts(value)).sum() <= room)
    require(name != "prod" or kind(value) != "c" and value.dtype != np.float16)
    if name == "prod" and kind(value) == "f" and DEVICE != "cpu" and value.size > 2:
        require(np.isin(np.abs(np.frexp(value[np.isfinite(value)])[0]), [0, 0.5]).all())
    require(kind(value) != "c" or not np.isnan(value).any())

    # Adding 0 hides which zero is the extreme, and the copy the layout of a longer result.
    plus_zero = " + 0" if is_inexact(value.dtype) else ""
    if name in ("min", "max"):
        result = f"(running(xp, '{name}', {x}, {axis}){plus_zero})"
    else:
        result = p.rng.choice(
            [
                f"{x}.cum{name}()",
                f"xp.cum{name}({x}, {axis})",
                f"xp.cumulative_{name}({x}, axis={axis})",
                f"xp.flip(xp.cum{name}(xp.flip({x}, {axis}), {axis}), {axis})",
                f"(xp.cumulative_{name}({x}, axis={axis}, include_initial=True){plus_zero}).copy()",
            ]
        )
    if name == "sum" and is_inexact(value.dtype) and value.size > 16:
        # The total of a whole run of negative zeros is positive.
        result = (
            f"({result} + 0)"
            if np.sum(np.signbit(parts(value)[parts(value) == 0])) >= 16
            else result
        )
    p.define(laid_out(result, value))
