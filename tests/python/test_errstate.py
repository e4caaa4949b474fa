"""While `errstate` traps, a floating-point error is raised by the line that causes it."""

import fusile
import numpy as np
import pytest
from support import assert_same, computed, counting

BLOW_UPS = [
    "1 / x",
    "x / x",
    "x // 0",
    "xp.log(x)",
    "np.log(x)",
    "xp.sqrt(x - 1)",
    "xp.exp(x + 1000)",
    "xp.divide(1, x, out=x)",
    "x.__itruediv__(0)",
    "(x + 1e307).sum()",
    "xp.cumprod(x + 1e300)",
    "(x + 1e300).astype('float32')",
    "x.astype('float32').__setitem__(..., x + 1e300)",
    "xp.multiply.reduce(x + 1e300)",
    "xp.std(x + xp.inf)",
    "divmod(x, 0)",
]


@pytest.mark.parametrize("errstate", [fusile.errstate, np.errstate])
@pytest.mark.parametrize("line", BLOW_UPS)
def test_the_line_that_blows_up_raises(line, errstate):
    x = computed(np.arange(100.0))
    with errstate(all="raise"), pytest.raises(FloatingPointError):
        eval(line, {"xp": fusile, "np": np, "x": x})


def test_what_is_sound_gives_fusiles_arrays_as_ever():
    x = computed(np.arange(100.0) % 5)
    with fusile.errstate(all="raise"):
        x[1:] += fusile.sinc(x[:-1] * 0)
        results = x * 2, fusile.argsort(x), fusile.sort(x, descending=True), fusile.top_k(x, 1)[0]
    assert {(type(result), result.device) for result in results} == {(fusile.ndarray, x.device)}
    assert_same(results[1], np.argsort(np.array(x), stable=True))
    assert results[0].max() == 10 and results[2][0] == results[3][0] == 5


def test_each_kind_has_its_own_action_and_laziness_returns_afterwards():
    x, calls = computed(np.arange(100.0)), []
    with fusile.errstate(divide="call", invalid="ignore", call=lambda kind, _: calls.append(kind)):
        quotients = 1 / x, x / x
    with counting() as work:
        later = 1 / x
    assert calls == ["divide by zero"] and work.launches == 0
    assert_same(later, quotients[0])


def test_the_callers_errstate_reaches_a_fused_function():
    with np.errstate(divide="raise"), pytest.raises(FloatingPointError):
        fusile.fuse(lambda u: 1 / u)(np.zeros(100))


def test_a_kernel_can_be_traced_under_it():
    @fusile.kernel
    def halve(k, out):
        i = k.parallel(out.shape[0])
        out[i] = fusile.abs(out[i]) / 2

    x = fusile.ones(5)
    with fusile.errstate(all="raise"):
        halve(x)
    assert x.sum() == 2.5
