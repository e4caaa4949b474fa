"""Random kernels, against the same statements run one iteration at a time in plain Python."""

import itertools
import operator
import random

import fusile
import numpy as np
import pytest
from fusile._testing import options
from support import assert_same, computed

OPERATORS = [operator.add, operator.sub, operator.mul, operator.and_]


class Writer:
    """Makes up statements. They store to `own`, add to `sums`, and only read `data`."""

    def __init__(self, seed):
        self.rng = rng = random.Random(seed)
        self.extents = [rng.choice([1, 2, 5, 9, 19]) for _ in range(rng.choice([1, 1, 2]))]
        self.names = itertools.count()
        self.is_wild = rng.random() < 0.15
        self.body = self.block([("index", axis) for axis in range(len(self.extents))], 0)

    def value(self, scope, depth=0):
        rng, kind = self.rng, self.rng.randrange(10 if depth < 2 else 5)
        if kind < 4:
            return rng.choice(scope)
        if kind == 4:
            return rng.choice([("constant", rng.randrange(5)), ("scalar",)])
        if kind < 8:
            operands = self.value(scope, depth + 1), self.value(scope, depth + 1)
            return ("apply", rng.choice(OPERATORS), *operands)
        if kind == 8:
            return ("load", rng.choice(["data", "sums"]), [self.index(scope, 23, depth)])
        return ("load", "own", self.cell(scope, depth, rng.random() < 0.6))

    def index(self, scope, extent, depth=1):
        value = self.value(scope, depth + 1)
        if self.is_wild and extent > 5 and self.rng.random() < 0.3:
            return ("apply", operator.add, value, ("zero",))
        return ("apply", operator.mod, value, ("constant", extent))

    def cell(self, scope, depth, is_own):
        row = [
            ("index", axis) if is_own else self.index(scope, extent, depth)
            for axis, extent in enumerate(self.extents)
        ]
        return [*row, self.index(scope, 3, depth)]

    def guarded(self, scope):
        """An access under a test of its index, which may be off by one."""
        rng, value = self.rng, self.value(scope, 1)

        def near(middle):
            return ("constant", middle + rng.choice([0, 0, 0, 0, 0, 0, -1, 1]))

        shift = rng.randrange(-9, 9)
        tested, index = (("apply", operator.add, value, near(shift)) for _ in "ab")
        access = [("add", [index], ("constant", 1))]
        if rng.random() < 0.5:
            low, high = (
                ("apply", operator.ge, tested, near(0)),
                ("apply", operator.lt, tested, near(23)),
            )
            return ("if", ("apply", operator.and_, low, high), access, [])
        low, high = (
            ("apply", operator.le, tested, near(-1)),
            ("apply", operator.gt, tested, near(22)),
        )
        return ("if", ("apply", operator.or_, low, high), [], access)

    def block(self, scope, depth):
        rng, scope, statements = self.rng, list(scope), []
        for _ in range(rng.randrange(1, 5 if depth else 7)):
            kind, name = rng.randrange(9 if depth < 3 else 6), next(self.names)
            variables = [x for x in scope if x[0] == "local"]
            if rng.random() < 0.1:
                statements.append(self.guarded(scope))
            elif kind == 0 or kind < 3 and not variables:
                statements.append(("declare", name, self.value(scope)))
                scope.append(("local", name))
            elif kind < 3:
                statements.append(("set", rng.choice(variables)[1], self.value(scope)))
            elif kind < 5:
                statements.append(("store", self.cell(scope, 1, True), self.value(scope)))
            elif kind == 5:
                statements.append(("add", [self.index(scope, 23)], self.value(scope)))
            elif kind == 6:
                test = ("apply", operator.lt, self.value(scope), self.value(scope))
                statements.append(("if", test, *[self.block(scope, depth + 1) for _ in "ab"]))
            elif kind == 7:
                ends = [rng.choice([self.index(scope, 5), ("index", 0)]) for _ in "ab"]
                body = self.block([*scope, ("counter", name)], depth + 2)
                statements.append(("for", name, *ends, rng.choice([1, 1, 2, -1, -3]), body))
            else:
                statements.append(
                    ("while", name, self.index(scope, 4), self.block(scope, depth + 2))
                )
        return statements


def evaluate(node, state):
    match node:
        case ("constant", value):
            return np.int64(value)
        case ("apply", function, a, b):
            return function(evaluate(a, state), evaluate(b, state))
        case ("load", name, indices):
            return state["load"](name, tuple(evaluate(x, state) for x in indices))
        case ("local", _):
            return state[node].value
    return state[node]


class Box:
    def __init__(self, value):
        self.value = value


def execute(block, state, k=None):
    """Records the statements with `k`, or without it carries them out."""
    for statement in block:
        match statement:
            case ("declare", name, value):
                state["local", name] = (k.local if k else Box)(evaluate(value, state))
            case ("set", name, value):
                state["local", name].value = evaluate(value, state)
            case ("store" | "add" as kind, indices, value):
                state[kind](tuple(evaluate(x, state) for x in indices), evaluate(value, state))
            case ("if", test, then, otherwise) if k:
                with k.if_(evaluate(test, state)):
                    execute(then, state, k)
                with k.else_():
                    execute(otherwise, state, k)
            case ("if", test, then, otherwise):
                execute(then if evaluate(test, state) else otherwise, state)
            case ("for", name, start, end, step, body):
                ends = evaluate(start, state), evaluate(end, state)
                for counter in (k.range if k else np.arange)(*ends, step):
                    state["counter", name] = counter
                    execute(body, state, k)
            case ("while", _, trips, body) if k:
                left = k.local(evaluate(trips, state))
                with k.while_(lambda left=left: left.value > 0):
                    execute(body, state, k)
                    left.value -= 1
            case ("while", _, trips, body):
                for _ in range(evaluate(trips, state)):
                    execute(body, state)


def checked(array, index):
    if not all(0 <= at < extent for at, extent in zip(index, array.shape, strict=True)):
        raise IndexError
    return index


def one_at_a_time(writer, old):
    new = {name: array.copy() for name, array in old.items()}
    for position in itertools.product(*map(range, writer.extents)):

        def load(name, index, position=position):
            version = new if name == "own" and index[:-1] == position else old
            return version[name][checked(old[name], index)]

        state = {("index", axis): np.int64(at) for axis, at in enumerate(position)}
        state |= {("scalar",): np.int64(3), ("zero",): np.int64(0), "load": load}
        state["store"] = lambda at, x: new["own"].__setitem__(checked(old["own"], at), x)
        state["add"] = lambda at, x: np.add.at(new["sums"], checked(old["sums"], at), x)
        execute(writer.body, state)
    return new


def compare(seed, **settings):
    writer, rng = Writer(seed), np.random.default_rng(seed)
    shapes = {"own": (*writer.extents, 3), "sums": 23, "data": 23}
    old = {name: rng.integers(0, 9, shape) for name, shape in shapes.items()}
    old["own"] = np.asarray(old["own"], order="CF"[seed % 2])

    @fusile.kernel
    def made_up(k, own, sums, data, scalar, zero):
        arrays = {"own": own, "sums": sums, "data": data}
        state = {("index", axis): at for axis, at in enumerate(k.parallel(own.shape[:-1]))}
        state |= {("scalar",): scalar, ("zero",): zero, "store": own.__setitem__, "add": sums.add}
        state["load"] = lambda name, index: arrays[name][index]
        execute(writer.body, state, k)

    got = {name: computed(array) for name, array in old.items()}
    with options(**settings):
        try:
            want = one_at_a_time(writer, old)
        except IndexError:
            want = old
            with pytest.raises(IndexError):
                made_up(*got.values(), 3, 0)
        else:
            made_up(*got.values(), 3, 0)
    for name in want:
        assert_same(got[name], want[name])


def sweep(seeds, compiled):
    for seed in seeds:
        cpu = ["x86-64-v4", "x86-64-v3", "aarch64"][seed % 3]
        fence = ["before", "after"][seed // 2 % 2]
        try:
            compare(seed, fence=fence) if compiled else compare(seed, interpret=True, cpu=cpu)
        except BaseException as error:
            error.add_note(f"seed {seed}")
            raise


def test_interpreted():
    sweep(range(120), compiled=False)


def test_compiled():
    sweep(range(300, 340), compiled=True)


@pytest.mark.long
@pytest.mark.cpu
def test_many_more():
    sweep(range(120, 300), compiled=False)
    sweep(range(340, 5000), compiled=False)
    sweep(range(5000, 5400), compiled=True)
