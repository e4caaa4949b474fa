"""A program as it is being written: its variables, and random choices that suit them."""

import contextlib
import itertools
import math
import random
import warnings

import numpy as np
from fusile._testing import options
from support import DTYPES, FLUSHES

from .run import ERRORS, Disagreement, Run, compiled, script, shrink
from .steps import STEPS, Unsuitable, create, spread

# The extents to draw from, and the fewest and most elements of a new array.
SCALES = {
    "tiny": ([0, 1, 1, 2, 2, 2, 3, 3, 3, 4, 4, 5], 0, 60),
    "odd": ([1, 2, 3, 4, 7, 8, 9, 16, 17, 31, 33, 64, 67, 130], 17, 6_000),
    "threaded": ([2, 3, 8, 37, 64, 129, 256, 515, 1024, 4099, 70_001, 300_007], 100_000, 600_000),
}


class Program:
    def __init__(self, seed, scale, before_each=None):
        self.rng = random.Random(f"{seed} {scale}")
        self.extents, self.fewest, self.most = SCALES[scale]
        # A few dtypes, so that operands often meet without a cast.
        self.dtypes = self.rng.sample(DTYPES, 2) + [self.rng.choice(["float32", "float64"])]
        self.run = Run(before_each, may_be_large=scale != "tiny")
        self.variables = []
        self.final_checks = []
        self._names = (f"v{number}" for number in itertools.count())

    def chance(self, probability):
        return self.rng.random() < probability

    def shape(self):
        while True:
            shape = tuple(
                self.rng.choices(self.extents, k=self.rng.choice([0, 1, 2, 2, 2, 3, 3, 4]))
            )
            if self.fewest <= math.prod(shape) <= self.most:
                return shape

    def pick(self, suits=lambda value: True):
        """A variable's name and NumPy value. Recent ones are likelier, so that chains grow."""
        names = [name for name in self.variables if suits(self.run.numpy[name])]
        if not names:
            raise Unsuitable
        name = self.rng.choice(names[-2:] if self.chance(0.5) else names)
        return name, self.run.numpy[name]

    def peek(self, expression):
        """What NumPy makes of `expression`, or `None` if that is an error."""
        with warnings.catch_warnings(), np.errstate(under="raise" if FLUSHES else "ignore"):
            warnings.simplefilter("ignore")
            try:
                return eval(compiled(expression, "eval"), self.run.numpy)
            except (*ERRORS, ZeroDivisionError):
                return None
            except (MemoryError, FloatingPointError):
                raise Unsuitable from None

    def name(self, expression):
        """Binds `expression` to a new name, and returns that unless it was an error."""
        if spread(np.shape(self.peek(expression))) > 4 * self.most:
            raise Unsuitable
        name = next(self._names)
        self.run.step(f"{name} = {expression}")
        return name if name in self.run.numpy else None

    def define(self, expression):
        """Adds a variable that later steps may use. It must have NumPy's very bits."""
        if name := self.name(expression):
            self.variables.append(name)

    def write(self, length):
        with contextlib.suppress(Unsuitable):
            create(self)
        steps, weights = zip(*STEPS, strict=True)
        while len(self.run.lines) < length:
            try:
                self.rng.choices(steps, weights)[0](self)
            except Unsuitable:
                continue
        checks = [f"check({name})" for name in self.variables] + self.final_checks
        self.rng.shuffle(checks)
        if self.chance(0.5):
            self.run.step(f"force({', '.join(self.variables)})")
        for check in checks:
            self.run.step(check)


def find_disagreement(seed, scale, settings, before_each=None):
    """Writes and runs one program under these testing options, and reports on it if it fails."""
    program = Program(seed, scale, before_each)
    try:
        with options(**settings):
            return program.write(length=30)
    except Disagreement as error:
        return f"seed {seed}: {error}\n\n{script(shrink(program.run.lines, settings), settings)}"
