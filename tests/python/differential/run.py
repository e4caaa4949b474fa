"""Runs lines of Python against both libraries, and shrinks a program on which they disagree.

In a line, `xp` is the library, and these are defined:

- `data(seed, shape, dtype)`: a NumPy array of random elements
- `running(xp, name, array, axis)`: its running minimum or maximum
- `s_[...]`: the key between the brackets
- `force(*arrays)`: evaluates them
- `whole(array, target)`: the array, but a copy if the target is NumPy's, since that overwrites what
  it has yet to read when it assigns between overlapping one-axis views with unequal steps
- `numpy`: NumPy itself, whose arrays and exports are mixed in
- `check(array)`: its elements must have NumPy's bits
- `check_close(array, epsilons, scale)`: they must be near NumPy's

Fusile runs the lines from `begin_fuse()` to `end_fuse()` as the body of one fused function.
"""

import ast
import collections
import functools
import re
import warnings

import fusile
import numpy as np
from fusile._testing import options
from support import FLUSHES, assert_close, assert_same

from .fused import call_fused

ERRORS = (IndexError, OverflowError, TypeError, ValueError)


class Disagreement(AssertionError):
    """Fusile did not do as NumPy did."""


def data(seed, shape, dtype):
    """For an even seed, small multiples of 1/2, whose sums are exact. For an odd one, anything."""
    return _data(seed, shape, dtype).copy()


@functools.lru_cache(16)
def _data(seed, shape, dtype):
    import numpy as np  # In a fused function, the module's own `np` would make Fusile's arrays.

    rng, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind == "c":
        result = np.empty(shape, dtype)
        result.real, result.imag = _data(seed, shape, "f8"), _data(seed + 2, shape, "f8")
        return result
    if dtype.kind in "biu":
        low, high = (0, 2) if dtype.kind == "b" else (-(2**63), 2**63) if seed % 2 else (-9, 10)
        return np.asarray(rng.integers(low, high, shape)).astype(dtype)
    if seed % 2 == 0:
        return np.asarray(rng.integers(-9, 10, shape) / 2).astype(dtype)
    tiny = [1e-9, -1e-9] if FLUSHES else [1e-40, 1e-310]
    special = rng.choice([np.nan, np.inf, -np.inf, 0.0, -0.0, *tiny, 1e30], shape)
    rare = rng.random(shape) < rng.choice([0, 0, 0.001, 0.2])
    return np.where(rare, special, rng.normal(0, 3, shape)).astype(dtype)


def running(xp, name, x, axis):
    """The running minimum or maximum, which NumPy has only as a ufunc's method."""
    if xp is np:
        return {"min": np.minimum, "max": np.maximum}[name].accumulate(x, axis)
    return getattr(xp, f"cumulative_{name}")(x, axis=axis)


@functools.lru_cache(256)
def compiled(source, mode):
    return compile(source, "<program>", mode)


def whole(array, target):
    return array if type(target) is fusile.ndarray else array.__array__().copy()


_OPERANDS = collections.deque(maxlen=8)


def kept(operand):
    if type(operand) is np.ndarray and operand.base is None:
        _OPERANDS.append(operand)
    return operand


def keeping_operands(line):
    """`line` with each of NumPy's operands `kept`. On some platforms NumPy writes a result into a
    large operand that nothing refers to, and the result then has that operand's layout."""
    if not re.search(r" [-+*/%&|^<>@]+ ", line):
        return line
    tree = ast.parse(line)
    for node in ast.walk(tree):
        if isinstance(node, ast.BinOp):
            node.left, node.right = (
                ast.Call(ast.Name("kept", ast.Load()), [x], []) for x in (node.left, node.right)
            )
    return ast.unparse(tree)


class Run:
    def __init__(self, before_each=None, may_be_large=True):
        self.lines = []
        self.may_be_large = may_be_large
        self.before_each = before_each
        self.body = None
        wanted = []
        self.numpy = {
            "xp": np,
            "data": data,
            "running": running,
            "s_": np.s_,
            "force": lambda *arrays: None,
            "end_fuse": lambda: None,
            "numpy": np,
            "kept": kept,
            "whole": whole,
            "check": lambda x: wanted.append(np.array(x)),
            "check_close": lambda x, epsilons, scale: wanted.append(np.array(x)),
        }
        self.fusile = {
            "xp": fusile,
            "data": data,
            "running": running,
            "s_": np.s_,
            "force": fusile.eval,
            "numpy": np,
            "kept": kept,
            "whole": whole,
            "check": lambda x: assert_same(x, wanted.pop()),
            "check_close": lambda x, *tolerance: assert_close(x, wanted.pop(), *tolerance),
        }

    def step(self, line):
        """Runs `line` in both, which must raise the same error or none."""
        self.lines.append(line)
        if self.before_each:
            self.before_each(line)
        if line == "begin_fuse()":
            self.body = self.body or []
            return
        with warnings.catch_warnings(), np.errstate(all="ignore"):
            warnings.simplefilter("ignore")
            source, expected = keeping_operands(line) if self.may_be_large else line, ()
            try:
                exec(compiled(source, "exec"), self.numpy)
            except ERRORS as error:
                expected = next(kind for kind in ERRORS if isinstance(error, kind))
            try:
                self._follow(source, expected)
            except KeyboardInterrupt:
                raise
            except BaseException as error:  # A panic is not an `Exception`.
                raise Disagreement(f"{line}\n  {type(error).__name__}: {error}") from None

    def _follow(self, line, expected):
        if line == "end_fuse()":
            steps, self.body = self.body or [], None
            call_fused(steps, self.fusile)
        elif self.body is not None:
            return self.body.append((line, expected))
        else:
            steps = [(line, expected)]
            try:
                exec(compiled(line, "exec"), self.fusile)
            except expected:
                return
            if expected:
                raise AssertionError(f"NumPy raised {expected.__name__}")
        for line, expected in steps:
            if not expected and (target := re.match(r"(v\d+) \S*= ", line)):
                assert_same_form(self.fusile[target[1]], self.numpy[target[1]])


@functools.lru_cache(typed=True)
def name_of(dtype):
    return str(dtype)


def assert_same_form(got, want):
    """Compares all that can be seen without evaluating, and that decides between view and copy."""

    def form(x):
        strides = [by for by, extent in zip(x.strides, x.shape, strict=True) if extent > 1]
        kind = "array" if isinstance(x, np.ndarray) else "scalar"
        return kind, name_of(x.dtype), x.shape, x.size and strides

    assert type(got) is not fusile.Array or got.device != "cpu", "a scalar is not NumPy's"
    got, want = form(got), form(want)
    if got != want:
        raise AssertionError(f"got {got}, want {want}")


def replay(program, **settings):
    """Runs the lines of `program` under these testing options."""
    run = Run()
    with options(**settings):
        for line in program.strip().splitlines():
            run.step(line)


def shrink(lines, settings):
    """Fewer lines that still disagree at the last."""

    def disagrees(lines):
        try:
            replay("\n".join(lines), **settings)
        except Disagreement as error:
            return str(error).startswith(lines[-1] + "\n")
        except NameError:
            pass
        return False

    return without_needless(forcing_fewer(lines, disagrees), disagrees)


def forcing_fewer(lines, fails):
    """`lines`, less each name in a closing `force` that it still `fails` without."""
    if not (call := re.fullmatch(r"force\((.*)\)", lines[-1])):
        return lines

    def forcing(names):
        return [*lines[:-1], f"force({', '.join(names)})"]

    names = call[1].split(", ")
    for name in list(names):
        if fails(forcing(fewer := [other for other in names if other != name])):
            names = fewer
    return forcing(names)


def without_needless(lines, fails):
    """`lines`, less each one before the last that it still `fails` without."""
    for _ in range(2):
        for at in reversed(range(len(lines) - 1)):
            if fails(fewer := lines[:at] + lines[at + 1 :]):
                lines = fewer
    return lines


def script(lines, settings):
    """A program that repeats the run, from the tests' directory."""
    arguments = "".join(f", {name}={value!r}" for name, value in settings.items())
    body = "\n".join(lines)
    return f'from differential import replay\n\nreplay("""\n{body}\n"""{arguments})'
