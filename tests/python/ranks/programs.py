"""Random programs of fields, which must give the same bits on any number of ranks.

    mpiexec -n 6 python tests/python/ranks/programs.py COUNT [FIRST_SEED]

Each runs with no communicator, and on 1, 2, 3, 4 and 6 of the ranks.
"""

import contextlib
import itertools
import random
import sys

import fusile as xp
import numpy as np
from fusile import fields
from fusile.fields import Bounded, Center, Face, Field, Flat, Grid, Metric, Periodic

SCHEMES = [fields.Centered(2), fields.Centered(4), *map(fields.Upwind, (1, 3, 5))]
SCHEMES += map(fields.WENO, (3, 5, 7))
STEPS = 20
REFUSALS = (ValueError, IndexError, TypeError)
STATISTICS = ["sum", "mean", "prod", "min", "max", "all", "any"]


class Program:
    """The same seed makes the same choices, whatever the ranks."""

    def __init__(self, seed, comm):
        self.random, self.noise = random.Random(seed), np.random.default_rng(seed)
        self.data, self.chance_of_term = [], random.Random(seed)
        self.grid = self.make_grid(comm, random.Random(seed + 1))
        self.stored = [self.make_field() for _ in range(3)]
        self.flow = [self.make_field(axis) for axis in range(3)]
        axis = self.axis()
        self.stored += [*self.flow, self.filled([Center] * 3, window={axis: self.span(axis, 1)})]
        self.expressions = list(self.stored)

    def chance(self, probability):
        return self.random.random() < probability

    def make_grid(self, comm, cutter):
        pick, is_sphere = self.random.choice, self.chance(0.25)
        topology = [pick([Periodic, Bounded]), Bounded if is_sphere else pick([Periodic, Bounded])]
        topology.append(pick([Bounded, Bounded, Periodic, Flat]))
        size = [pick([6, 7, 11, 37, 70]), pick([3, 5, 6, 7, 35]), pick([1, 2, 4, 9])]
        if not is_sphere and self.chance(0.15):
            topology[1], size[1] = Flat, 1
        size[2] = 1 if topology[2] is Flat else size[2]
        ends = [(0, 3), (-1, 1), (-2, 0)]
        if is_sphere:
            ends[:2] = (0, 360 if topology[0] is Periodic else 50), pick([(-90, 90), (10, 60)])
        faces = [
            np.interp(np.linspace(0, 1, n + 1) ** 1.3, [0, 1], x) if self.chance(0.3) else x
            for n, x in zip(size, ends, strict=True)
        ]
        options = {"dtype": pick(["float64", "float64", "float32"])}
        if self.chance(0.4):
            floor = self.noise.uniform(-2.5, 0.2, size[:2])
            floor[: size[0] // 2] = floor[0, 0] = -3 if self.chance(0.5) else -1.7
            options |= {"bottom": floor, "partial_cells": self.chance(0.5)}
        if comm is not None:
            options |= {"comm": comm, "partition": partition(cutter, comm.size, size)}
        return (Grid.latitude_longitude if is_sphere else Grid)(size, *faces, topology, **options)

    def location(self, may_reduce=False):
        choices = [Center] * 3 + [Face] * 2 + [None] * may_reduce
        return tuple(self.random.choice(choices) for _ in range(3))

    def datum(self, axis, location):
        kind = self.random.randrange(4)
        if kind == 0:
            return lambda *position: 0.1 * sum(position)
        if kind == 1:
            self.data.append(
                self.filled([x if k != axis else None for k, x in enumerate(location)])
            )
            return self.data[-1]
        return 0.25

    def filled(self, location, **options):
        shape = Field(self.grid, location, window=options.get("window")).shape
        return Field(self.grid, location, self.noise.normal(size=shape), **options)

    def make_field(self, normal=None):
        location = self.location(True)
        if normal is not None:
            location = [Face if axis == normal else Center for axis in range(3)]
        boundary = {}
        for axis in range(3):
            if self.grid.topology[axis] is Bounded and location[axis] and self.chance(0.6):
                boundary["xyz"[axis]] = [self.condition(axis, location) for _ in range(2)]
        if self.chance(0.3):
            boundary["coast"] = fields.Value(0.5)
        return self.filled(location, boundary=boundary)

    def condition(self, axis, location):
        if location[axis] is Face:
            is_open = self.chance(0.4) and self.grid.size[axis] > 1
            return fields.Outflow() if is_open else fields.NormalFlow(self.datum(axis, location))
        if self.chance(0.2):
            return fields.Mixed(0.3, self.datum(axis, location))
        return self.random.choice([fields.Value, fields.Gradient, fields.Flux])(
            self.datum(axis, location)
        )

    def any(self):
        return self.random.choice(self.expressions[-3:] if self.chance(0.5) else self.expressions)

    def axis(self):
        return self.random.choice("xxyyz")

    def span(self, axis, margin):
        cells = self.grid.size["xyz".index(axis)]
        margin *= self.grid.topology["xyz".index(axis)] is not Flat
        start = self.random.randrange(-margin, cells)
        return range(start, self.random.randrange(start, cells + margin) + 1)

    def shifted(self, field, is_guarded):
        reach = self.random.choice([1, 1, 2, 4, 9])
        a, b = (self.random.randint(-reach, reach) for _ in "xy")

        def stencil(i, j, k, grid):
            far, near = field[i + a, j + b, k], field[i, j, k]
            nx, ny, _ = grid.size
            has_room = (i + a >= 0) & (i + a < nx) & (j + b >= 0) & (j + b < ny)
            return fields.where(has_room, far, near > 0) if is_guarded else far - near

        return fields.kernel_function(stencil, self.grid, field.location)

    def expression(self):
        a, b, axis, pick = self.any(), self.any(), self.axis(), self.random.choice
        axes = "".join(self.random.sample("xyz", self.random.randint(1, 3)))
        where = {"where": b > 0} if self.chance(0.2) else {}
        makers = [
            lambda: a + b,
            lambda: a * b - 0.5,
            lambda: a > b,
            lambda: fields.where(a > 0, b, fields.tanh(a)),
            lambda: a * pick([Metric.X, Metric.Dy, Metric.Volume, lambda *x: xp.sin(x[0])]),
            lambda: a.derivative(axis),
            lambda: a.difference(axis).derivative(self.axis()),
            lambda: a.at(self.location()),
            lambda: fields.laplacian(a),
            lambda: self.shifted(a, False),
            lambda: self.shifted(a, True),
            lambda: a.window(**{axis: self.span(axis, self.random.randrange(3))}),
            lambda: a.section(**{axis: self.span(axis, 1).start}),
            lambda: pick([fields.average, fields.integral])(a, axes, **where),
            lambda: getattr(a, pick(STATISTICS))(axes, **where),
            lambda: fields.cumulative_integral(a, axis, reverse=self.chance(0.5)),
            lambda: a.computed(),
            lambda: a.computed(boundary={axis: fields.Value(1)}),
            lambda: fields.advection(a, self.flow, pick(SCHEMES)),
            lambda: pick(fields.vector_invariant(self.flow, pick(SCHEMES))),
            lambda: fields.divergence(*self.flow),
            lambda: fields.vorticity(*self.flow[:2]),
            lambda: pick(self.stored).flux_tendency(),
            lambda: fields.from_arrays(lambda x: xp.flip(x), self.grid, a.location, a),
        ]
        return pick(makers)()

    def step(self):
        """A field to look at, and what to do first."""
        kind, target = self.random.randrange(10), self.random.choice(self.stored + self.data)
        source, axis = self.any(), self.axis()
        if kind == 0:
            return target, lambda: target.set(source)
        if kind == 1:
            window = target.window(**{axis: self.span(axis, 0)})
            return target, lambda: window.set(source)
        if kind == 2 and self.chance(0.4):
            return target, lambda: fields.diffuse_vertically(target, abs(source), 0.1)
        return source if kind < 4 else self.expression(), lambda: None

    def run(self, known=None):
        """The values after each step, or `None` if it is refused.

        Some are refused only by the ranks that have their points, so those that are `known` to be
        are left out.
        """
        for number in range(STEPS):
            try:
                field, action = self.step()
                if known is not None and known[number] is None:
                    raise ValueError
                action()
                values = np.asarray(field.values)
            except REFUSALS:
                yield None
                continue
            self.expressions.append(field)
            # The sign of a NaN is not defined, nor is that of the greater of two zeros.
            plain = np.where(np.isnan(values), np.nan, values + 0).astype(values.dtype)
            yield values.dtype.name, values.shape, plain.tobytes()

    def loss(self, scales, known):
        """A number that depends on every step that is `known` to be taken, and on `scales`."""
        for scale, field in zip(scales, self.stored, strict=True):
            field.set(field * scale)
        total = 0
        for entry in known:
            with contextlib.suppress(*REFUSALS):
                field, action = self.step()
            if entry is not None:
                action()
                self.expressions.append(field)
                is_tame = np.all(np.abs(np.frombuffer(entry[2], entry[0])) < 1e3)
                if is_tame and self.chance_of_term.random() < 0.4:
                    total = total + fields.tanh(field).sum().values.sum()
        return total + scales[0]


def partition(cutter, ranks, size):
    """Any that fits, with any widths. Half the time it is left to the grid."""
    shapes = itertools.product(range(1, size[0] + 1), range(1, size[1] + 1))
    shape = cutter.choice([shape for shape in shapes if shape[0] * shape[1] == ranks])
    cuts = [sorted(cutter.sample(range(1, n), k - 1)) for n, k in zip(size, shape, strict=False)]
    widths = [np.diff([0, *at, n]).tolist() for at, n in zip(cuts, size, strict=False)]
    return widths if cutter.random() < 0.5 else None


def campaign(seeds):
    """How many results were compared. The ranks that one job leaves idle run another."""
    from mpi4py import MPI

    world, results = MPI.COMM_WORLD, 0
    rounds = [[6], [4, 2], [3, 2, 1]] if world.size == 6 else [[world.size]]
    groups = [np.searchsorted(np.cumsum(sizes), world.rank, "right") for sizes in rounds]
    comms = [world.Split(int(group)) for group in groups]
    for first in range(0, len(seeds), world.size):
        batch = seeds[first : first + world.size]
        own = [list(Program(seed, None).run()) for seed in batch[world.rank : world.rank + 1]]
        for seed, [want] in zip(batch, world.allgather(own), strict=False):
            for comm in comms:
                for step, got in enumerate(Program(seed, comm).run(want)):
                    assert got == want[step], f"seed {seed}, step {step}, on {comm.size} ranks"
            results += sum(entry is not None for entry in want)
    return results


def gradient(seed, comm):
    """That of a random program, and its value."""
    known, program = list(Program(seed, None).run()), Program(seed, comm)
    value_and_grad = xp.value_and_grad(lambda scales: program.loss(scales, known))
    return np.hstack(value_and_grad(np.ones(len(program.stored), program.grid.dtype)))


if __name__ == "__main__":
    from mpi4py import MPI

    count, first = [*map(int, sys.argv[1:]), 0][:2]
    with np.errstate(all="ignore"):
        compared = campaign(range(first, first + count))
    if MPI.COMM_WORLD.rank == 0:
        print(f"{count} programs agree, in {compared} results")
