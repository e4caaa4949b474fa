"""Random programs as functions, under `jit` and `vmap`.

A program is written for several *worlds* at once, which differ in their data, their floats and the
overlap of their arguments. A line is kept only if NumPy's bits are sure in all of them.
"""

import math
import re
import textwrap
import warnings

import fusile
import numpy as np
from fusile._testing import options
from support import assert_same

from . import products, scans, selecting, steps
from .program import Program
from .run import ERRORS, compiled, data, keeping_operands, running, whole
from .steps import STEPS, Unsuitable

NEW_ARRAY = re.compile(
    r"xp\.asarray\(data\((\d+), (\(.*?\)), '(\w+)'\)(?:, copy=True, order='(.)')?\)"
)
FLOAT = re.compile(r"(?<![\d.])(?:0\.5|0\.1|1\.75)(?!\d)")
FLOATS = ["0.5", "0.1", "1.75"]
# A mask as a key, and whatever else gives a shape that depends on data.
UNTRACEABLE = re.compile(r"unique_all|nonzero|bincount|\.real (>|<|!=) [013]\)|repeat\(.*\+ 1, ")
LEFT_OUT = [steps.approximate, steps.check, steps.drop, selecting.through_a_mask]
MODULES = [module.__name__ for module in (steps, products, scans, selecting)]
# How much each world adds to the data's seeds and multiplies the floats by, and if arrays overlap.
WORLDS = [(0, 1, False), (100, 1, False), (200, 4, False), (300, 2, True)]
SHARED = {"running": running, "s_": np.s_, "kept": lambda operand: operand, "whole": whole}


class Proposal(Exception):
    """The line that a step would run."""


class World(Program):
    """A program whose steps only propose their lines. Its new arrays are its arguments."""

    def __init__(self, seed, scale, offset, factor, overlaps):
        super().__init__(seed, scale)
        self.offset, self.overlaps, self.pools, self.arguments = offset, overlaps, {}, {}
        self.floats = [float(x) * factor for x in FLOATS]
        self.run.numpy |= {"argument": self.argument, "floats": self.floats}
        self.run.step = self.propose

    def make(self, key, pools, xp):
        seed, shape, dtype, order = key
        if not self.overlaps:
            return xp.array(data(seed + self.offset, shape, dtype), order=order)
        if dtype not in pools:
            pools[dtype] = xp.array(data(self.offset, (4 * self.most + 5,), dtype))
        if math.prod(shape) > 4 * self.most:
            raise Unsuitable
        return pools[dtype][seed % 5 :][: math.prod(shape)].reshape(shape, order=order)

    def argument(self, *key):
        if key not in self.arguments:
            self.arguments[key] = self.make(key, self.pools, np)
        return self.arguments[key]

    def fresh(self, xp):
        """Its arguments as they were at the start."""
        pools = {}
        return {key: self.make(key, pools, xp) for key in self.arguments}

    def peek(self, expression):
        return super().peek(parameterised(expression))

    def name(self, expression):
        if self.peek(expression) is None:
            raise Unsuitable
        self._names = iter(["NEW"])
        return super().name(expression)

    def propose(self, line):
        raise Proposal(parameterised(line))


def parameterised(source):
    source = NEW_ARRAY.sub(lambda x: f"argument({x[1]}, {x[2]}, '{x[3]}', '{x[4] or 'C'}')", source)
    return FLOAT.sub(lambda match: f"floats[{FLOATS.index(match[0])}]", source)


def proposal(world, step, state):
    world.rng.setstate(state)
    try:
        step(world)
    except Proposal as line:
        return str(line)
    except Unsuitable:
        return None


def write(seed, scale, length=16):
    """The worlds after NumPy has run the program, and its lines."""
    worlds, lines = [World(seed, scale, *world) for world in WORLDS], []
    first = worlds[0]
    suitable = [x for x in STEPS if x[0].__module__ in MODULES and x[0] not in LEFT_OUT]
    for attempt in range(40 * length):
        [step] = first.rng.choices(*zip(*suitable, strict=True)) if attempt else [steps.create]
        state = first.rng.getstate()
        line = proposal(first, step, state)
        if line is None or UNTRACEABLE.search(line):
            continue
        if any(proposal(world, step, state) != line for world in worlds[1:]):
            continue
        name = f"v{len(lines)}"
        source = keeping_operands(line.replace("NEW", name))
        errors = [fails(source, world) for world in worlds]
        if any(errors) != all(errors):
            # Some worlds have made a write that the others refused.
            return write(seed + 2**40, scale, length)
        if not any(errors):
            lines.append(source)
            for world in worlds if "NEW" in line else ():
                world.variables.append(name)
        if len(lines) == length:
            break
    return worlds, lines


def fails(source, world):
    try:
        exec(compiled(source, "exec"), world.run.numpy)
    except ERRORS:
        return True
    return False


def function_of(lines, results):
    """The function of a dict of arguments and a list of floats."""
    body = ["argument = lambda *key: given[key]", *lines, f"return [{', '.join(results)}]"]
    scope = SHARED | {"xp": fusile, "force": fusile.eval, "__name__": "program"}
    exec(f"def body(given, floats):\n{textwrap.indent(chr(10).join(body), '    ')}", scope)
    return scope["body"]


def compare(seed, worlds, lines):
    first = worlds[0]
    results = first.variables[seed % 3 :: 1 + seed % 2]
    body = function_of(lines, results)
    keys = [key for key in first.arguments if f"argument{key}" in "\n".join(lines)]
    replayed = fusile.jit(body)
    xp = np if seed // 2 % 2 else fusile
    for number, world in enumerate(worlds):
        given = world.fresh(xp)
        got = replayed({key: given[key] for key in keys}, world.floats)
        wanted = [world.run.numpy[name] for name in results] + [world.arguments[x] for x in keys]
        for name, ours, theirs in zip(
            results + keys, got + [given[x] for x in keys], wanted, strict=True
        ):
            require_same(ours, theirs, f"jit, world {number}, {name}")
        assert world.overlaps or len(replayed._traces) == 1, "it was traced again"

    def member(*arrays):
        given = {key: fusile.array(x, order=key[3]) for key, x in zip(keys, arrays, strict=True)}
        return body(given, first.floats) + [*given.values()]

    fresh = [world.fresh(np) for world in worlds[:2]]
    stacks = [fusile.array(np.stack([given[key] for given in fresh])) for key in keys]
    got = fusile.vmap(member, axis_size=2)(*stacks)
    for name, ours in zip(results + keys, got, strict=True):
        theirs = [(world.run.numpy | world.arguments)[name] for world in worlds[:2]]
        require_same(ours, np.stack(theirs), f"vmap, {name}")


def require_same(ours, theirs, what):
    try:
        assert_same(ours, theirs)
    except AssertionError as error:
        raise AssertionError(f"{what}: {error}") from None


def find_traced_disagreement(seed, scale, settings):
    """Writes and runs one program under these testing options, and reports on it if it fails."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        worlds, lines = write(seed, scale)
        try:
            with options(**settings):
                return compare(seed, worlds, lines)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic is not an `Exception`.
            program = re.sub(r"\bkept\(", "(", "\n".join(lines))
            return f"seed {seed}, {settings}: {type(error).__name__}: {error}\n\n{program}"
