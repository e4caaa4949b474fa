"""The scheme of examples/gyre.py in plain array code, for NumPy and for JAX.

Whatever depends only on the grid is worked out once. `u` and `v` include their walls.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import numpy as np

RADIUS, ROTATION, GRAVITY = 6.371e6, 7.292115e-5, 9.80665


def cut(q: Any, axis: int, start: int, stop: int | None) -> Any:
    return q[(slice(None),) * axis + (slice(start, stop),)]


def pair(q: Any, axis: int) -> tuple[Any, Any]:
    return cut(q, axis, 0, -1), cut(q, axis, 1, None)


def delta(q: Any, axis: int) -> Any:
    low, high = pair(q, axis)
    return high - low


def mean(q: Any, axis: int) -> Any:
    low, high = pair(q, axis)
    return 0.5 * (low + high)


def widths(axis: int, count: int = 1) -> list[tuple[int, int]]:
    return [(count, count) if k == axis else (0, 0) for k in range(3)]


def around(q: Any, axis: int) -> tuple[Any, Any]:
    """The cells on both sides of each face. A wall has its cell on both."""
    return pair(np.pad(q, widths(axis), "edge"), axis)


def thinnest(water: Any, axis: int) -> Any:
    a, b = around(water, axis)
    return np.where((a == 0) | (b == 0), a + b, np.minimum(a, b))


def room(wet: Any, axis: int) -> Any:
    """How many wet cells in a row lie on both sides of each inner face, up to three."""
    wet, faces = np.pad(wet, widths(axis, 2)), wet.shape[axis] - 1
    both = [
        cut(wet, axis, 2 - k, 2 - k + faces) & cut(wet, axis, 3 + k, 3 + k + faces)
        for k in range(3)
    ]
    return np.cumprod(both, axis=0).sum(axis=0)


def python_scan(
    body: Callable[..., Any], carried: Any, stacks: Sequence[Any], reverse: bool = False
) -> Any:
    order = range(len(stacks[0]))[:: -1 if reverse else 1]
    results = {}
    for at in order:
        carried, results[at] = body(carried, [stack[at] for stack in stacks])
    return carried, [
        np.stack(x) for x in zip(*(results[at] for at in sorted(results)), strict=True)
    ]


class Ocean:
    """`model` is the example's module, and `ocean` its model, for the grid and the constants."""

    def __init__(
        self, xp: ModuleType, model: Any, ocean: Any, scan: Callable[..., Any] = python_scan
    ) -> None:
        self.xp, self.scan, self.model, self.nu = xp, scan, model, ocean.viscosity
        grid = ocean.T.grid
        x, y, z = (np.asarray(grid.nodes(axis, model["Face"])) for axis in "xyz")
        water = np.asarray(grid.water)
        wet, angle = water > 0, np.radians(x[1] - x[0])
        self.dy = RADIUS * np.radians(y[1] - y[0])

        faces = np.radians(y)[None, :, None]
        rows = mean(np.pad(faces, widths(1), "reflect", reflect_type="odd"), 1)
        self.dx_rows, self.dx_faces = (RADIUS * np.cos(p) * angle for p in (rows, faces))
        self.dx = self.dx_rows[:, 1:-1]
        self.area, self.area_faces = (
            RADIUS**2 * angle * delta(np.sin(p), 1) for p in (faces, rows)
        )
        self.dz = np.diff(z)
        self.dz_faces = mean(self.dz, 0)
        self.is_top = np.arange(len(self.dz)) == len(self.dz) - 1

        latitude = np.degrees(rows[:, 1:-1])
        self.air = 26 - 0.5 * (latitude - 15)
        self.wind = -0.1 / model["DENSITY"] * np.cos(2 * np.pi * (latitude - 15) / 40) * self.is_top

        def or_one(h: Any) -> Any:
            return np.where(h == 0, 1.0, h)

        self.wet, self.h = wet, or_one(water)
        self.f_over_h = 2 * ROTATION * np.sin(rows[:, 1:-1]) / self.h
        self.h_corners = or_one(thinnest(thinnest(water, 0), 1))
        self.sides, self.open, self.no_slip, self.smooth, self.floor = [], [], [], [], []
        for axis in (0, 1):
            rank = sum(x.astype(int) for x in around(wet, axis))
            self.sides.append(or_one(thinnest(water, axis)))
            self.open.append(cut(rank == 2, axis, 1, -1))
            self.no_slip.append(1.0 + np.not_equal(*around(rank, 1 - axis)))
            self.smooth.append(
                np.equal(*pair(rank, 2)) * model["VERTICAL_VISCOSITY"] / self.dz_faces
            )
            self.floor.append(
                np.pad(np.less(*pair(rank, 2)), [(0, 0), (0, 0), (1, 0)], constant_values=True)
            )
        self.heights = [h * self.dz for h in self.sides]
        self.depths = [
            (cut(h, k, 1, -1) * self.open[k]).sum(2, keepdims=True)
            for k, h in enumerate(self.heights)
        ]
        self.room = [room(wet, axis) for axis in range(3)]

        n = self.substeps = next(
            n for n in range(2, 10**5) if n + (n - 1) // 2 == ocean.surface.substeps
        )
        steps = np.arange(1, ocean.surface.substeps + 1)
        hann = np.cos(np.pi * (steps / n - 1)) ** 2 * (2 * steps > n)
        first = np.cumsum(hann[::-1] / hann.sum())[::-1] / n
        self.weights = first, np.cumsum(first[::-1])[::-1] / n

    def walled(self, inner: Any, axis: int) -> Any:
        return self.xp.pad(inner, widths(axis))

    def spacing(self, axis: int) -> Any:
        return self.dy if axis else self.dx

    def outflow(self, x: Any, y: Any) -> Any:
        return (delta(x, 0) * self.dy + delta(y * self.dx_faces, 1)) / self.area

    def upwelling(self, u: Any, v: Any) -> Any:
        sums = self.xp.cumsum(-self.outflow(u * self.heights[0], v * self.heights[1]), axis=2)
        return self.xp.pad(sums, [(0, 0), (0, 0), (1, 0)])

    def accelerations(self, u: Any, v: Any) -> list[Any]:
        xp, nu = self.xp, self.nu
        lift = self.upwelling(u, v) * self.area
        mirrored_u = xp.concatenate([-u[:, :1], u, -u[:, -1:]], axis=1)
        mirrored_v = xp.concatenate([-v[:1], v, -v[-1:]], axis=0)
        shears = delta(mirrored_u, 1) * self.no_slip[0], delta(mirrored_v, 0) * self.no_slip[1]
        circulation = shears[1] * self.dy - delta(mirrored_u * self.dx_rows, 1) * self.no_slip[0]
        spin = circulation / self.area_faces
        energy = 0.5 * (mean(u * u, 0) + mean(v * v, 1))
        across = [v * self.dx_faces, u * self.dy]

        rates = []
        for axis, q in enumerate((u, v)):
            other, spacing = 1 - axis, self.spacing(axis)

            def inner(x: Any, axis: int = axis) -> Any:
                return cut(x, axis, 1, -1)

            flow = mean(mean(across[axis], other), axis)
            turned = mean(mean(across[axis] * self.sides[other], other) * self.f_over_h, axis)
            area = inner(self.area_faces) if axis else self.area
            width = area / (inner(self.dx_faces) if axis else self.dy)
            rate = (flow * mean(inner(spin), other) * (-1) ** axis - delta(energy, axis)) / spacing
            rate = rate + turned * ((-1) ** axis / width)

            lengths = (
                [self.dy / self.dx, self.dx_faces / self.dy]
                if axis == 0
                else [self.dx / self.dy, self.dy / self.dx_faces]
            )
            sideways = delta(delta(q, axis) * self.h * lengths[0], axis)
            sideways = sideways + delta(inner(shears[axis] * self.h_corners * lengths[1]), other)
            rise = delta(q, 2)
            stress = delta(self.walled(inner(rise * self.smooth[axis]), 2), 2)
            stress = stress - inner(q * self.floor[axis]) * self.model["BOTTOM_DRAG"]
            carried = mean(self.walled(mean(lift[..., 1:-1], axis) * inner(rise), 2), 2)
            forces = (nu * sideways * self.dz - carried) / area + (
                stress if axis else stress + self.wind
            )
            rates.append((rate + forces / inner(self.heights[axis])) * self.open[axis])
        return rates

    def surface(self, eta: Any, old: Sequence[Any], pushes: Sequence[Any], dt: Any) -> Any:
        short = dt / self.substeps

        def convergence(x: Any, y: Any) -> Any:
            return self.outflow(self.walled(x, 0), self.walled(y, 1)) * -short

        forcing = convergence(*pushes) / self.substeps
        couplings = [
            -GRAVITY * short * depth / self.spacing(k) for k, depth in enumerate(self.depths)
        ]

        def substep(state: Any, weights: Any) -> Any:
            height, change, first, second = state
            change = (
                change
                + forcing
                + convergence(*(c * delta(height, k) for k, c in enumerate(couplings)))
            )
            return (
                height + change,
                change,
                first + weights[0] * height,
                second + weights[1] * height,
            ), ()

        return self.scan(substep, (eta, convergence(*old), 0 * eta, 0 * eta), self.weights)[0][2:]

    def weno(self, T: Any, flow: Any, axis: int) -> Any:
        """The flux through each inner face."""
        xp, faces, forward = self.xp, flow.shape[axis], flow > 0
        padded = xp.pad(T, widths(axis, 2))
        points = [cut(padded, axis, k, k + faces) for k in range(6)]
        q = [xp.where(forward, points[k], points[5 - k]) for k in range(5)]
        a, b, c, d = (q[k + 1] - q[k] for k in range(4))

        def blend(contrast: Any, least: Any, candidates: Any) -> Any:
            least = contrast * 1e-12 + least
            weights = [
                ideal * (1 + (contrast / (rough + least)) ** 2) for ideal, rough, _ in candidates
            ]
            terms = [weight * x for weight, (_, _, x) in zip(weights, candidates, strict=True)]
            return sum(terms[1:], terms[0]) / sum(weights[1:], weights[0])

        slopes, bends = (3 * b - a, b + c, 3 * c - d), (a - b, b - c, c - d)
        rough = [x**2 + 13 / 3 * y**2 for x, y in zip(slopes, bends, strict=True)]
        corrections = 5 * b - 2 * a, b + 2 * c, 4 * c - d
        fifth = (
            blend(
                abs(rough[0] - rough[2]),
                1e-37,
                list(zip((1, 6, 3), rough, corrections, strict=True)),
            )
            / 6
        )
        bb, cc = b * b, c * c
        median = xp.maximum(xp.minimum(xp.maximum(bb, cc), d * d), xp.minimum(bb, cc))
        third = (
            blend((bends[1] - bends[2]) ** 2, 1e-3 * median + 1e-37, [(1, bb, b), (2, cc, c)]) / 2
        )
        room = self.room[axis]
        return flow * (q[2] + xp.where(room >= 3, fifth, xp.where(room >= 2, third, 0)))

    def diffuse(self, T: Any, stretch: Any, dt: Any) -> Any:
        xp, model = self.xp, self.model
        kappa = xp.where(delta(T, 2) < 0, model["CONVECTIVE_DIFFUSIVITY"], model["DIFFUSIVITY"])
        couplings = self.walled(kappa * (dt / self.dz_faces) * self.wet[..., :-1], 2)
        masses = stretch * self.h * self.dz

        def down(state: Any, level: Any) -> Any:
            (kept, carried), (mass, below, above, load) = state, level
            surplus = mass + below * kept
            inverse = 1 / (surplus + above)
            carried = (load + below * carried) * inverse
            return (surplus * inverse, carried), (above * inverse, carried)

        def up(carried: Any, level: Any) -> Any:
            carried = level[1] + level[0] * carried
            return carried, (carried,)

        levels = [xp.moveaxis(x, 2, 0) for x in (masses, *pair(couplings, 2), masses * T)]
        zeros = xp.zeros(T.shape[:2])
        _, eliminated = self.scan(down, (zeros, zeros), levels)
        return xp.moveaxis(self.scan(up, zeros, eliminated, reverse=True)[1][0], 0, 2)

    def step(self, state: Sequence[Any], dt: Any, lead: Any) -> list[Any]:
        """The state is u, v, T, the elevation, the last two accelerations and the last T."""
        xp = self.xp
        u, v, T, eta, *earlier, earlier_T = state
        rates = self.accelerations(u, v)
        weights = (
            mean(T, 2) * (self.model["BUOYANCY_PER_KELVIN"] * self.dz_faces) * self.wet[..., :-1]
        )
        pressure = -xp.pad(
            xp.cumsum(weights[..., ::-1], axis=2)[..., ::-1], [(0, 0), (0, 0), (0, 1)]
        )

        def integral(q: Any, axis: int) -> Any:
            return (q * cut(self.heights[axis], axis, 1, -1)).sum(2, keepdims=True)

        velocity, old, pushes = [], [], []
        for axis, q in enumerate((u, v)):
            force = rates[axis] + lead * (rates[axis] - cut(earlier[axis], axis, 1, -1))
            change = dt * (force - delta(pressure, axis) / self.spacing(axis) * self.open[axis])
            q = cut(q, axis, 1, -1)
            (
                velocity.append(q + change),
                old.append(integral(q, axis)),
                pushes.append(integral(change, axis)),
            )
        means = self.surface(eta, old, pushes, dt)

        flows, carriers = [], []
        for axis, depth in enumerate(self.depths):
            first, second = (delta(x, axis) * (GRAVITY * dt / self.spacing(axis)) for x in means)
            flow = old[axis] + self.weights[1].sum() * pushes[axis] - depth * second
            shortfall = (flow - old[axis] - pushes[axis] + depth * first) / np.where(
                depth > 0, depth, 1
            )
            velocity[axis] = (velocity[axis] - first) * self.open[axis]
            carriers.append(self.walled((velocity[axis] + shortfall) * self.open[axis], axis))
            flows.append(self.walled(flow, axis))
        rise = -self.outflow(*flows)
        eta = eta + dt * rise

        ahead = T + lead * (T - earlier_T)
        areas = self.heights[0] * self.dy, self.heights[1] * self.dx_faces, self.area
        net = 0
        for axis, carrier in enumerate([*carriers, self.upwelling(*carriers)]):
            flux = self.weno(ahead, cut(carrier * areas[axis], axis, 1, -1), axis)
            net = net + delta(self.walled(flux, axis), axis)
        heights = self.h * self.dz
        gain = (1e-5 * (self.air - T) - rise * T) * self.is_top - net / self.area
        stretch = 1 + eta * self.is_top / heights
        new_T = self.diffuse((T + dt * gain / (heights * stretch)) * self.wet, stretch, dt)
        u, v, *rates = (self.walled(q, k % 2) for k, q in enumerate(velocity + rates))
        return [u, v, new_T, eta, *rates, T]
