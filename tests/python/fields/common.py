"""What the tests of fields share."""

import numpy as np
from fusile.fields import Bounded, Center, Face, Field, Flat, Grid, NormalFlow, Periodic, dx, dy, dz

C, F, P, B = Center, Face, Periodic, Bounded
CCC, FCC, CFC, CCF = (C, C, C), (F, C, C), (C, F, C), (C, C, F)


def values(field):
    return np.asarray(field.values)


def assert_values(field, want, tolerance=1e-12):
    """Along the axes that have more than one point."""
    got, want = values(field).squeeze(), np.squeeze(want)
    assert got.shape == want.shape or want.ndim == 0, (got.shape, want.shape)
    np.testing.assert_allclose(got, want, rtol=tolerance, atol=tolerance)


def noise(grid, location, seed=0, **options):
    shape = Field(grid, location, window=options.get("window")).shape
    return Field(grid, location, np.random.default_rng(seed).normal(size=shape), **options)


def velocity(grid, closed=False, **options):
    def component(axis, location):
        walls = (
            {"boundary": {"xyz"[axis]: NormalFlow(0)}}
            if closed and grid.topology[axis] is B
            else {}
        )
        return noise(grid, location, axis, **options, **walls)

    return [component(axis, location) for axis, location in enumerate([FCC, CFC, CCF])]


def island(sphere=False, **options):
    """A channel with a mountain that breaks the surface. In a box each column has area 1."""
    x, y = np.ogrid[:10, :9]
    floor = 7 * np.exp(-((x - 4.2) ** 2 + (y - 3.6) ** 2) / 5) - 4.9 + 0.4 * np.sin(x + 2 * y)
    levels, options = [-5, -3.5, -2, -1, 0], {"bottom": floor, **options}
    if sphere:
        return Grid.latitude_longitude((10, 9, 4), (0, 360), (5, 50), levels, radius=9, **options)
    return Grid((10, 9, 4), (0, 10), (0, 9), levels, (P, B, B), **options)


def ring(cells):
    return Grid(cells, x=(0, cells), topology=(P, Flat, Flat))


def column(faces):
    return Grid(len(faces) - 1, z=faces, topology=(Flat, Flat, B))


def five_terms(u, v, w):
    return dx(u) ** 2 + dy(v) ** 2 + dz(w) ** 2 + dx(w) ** 2 + dy(w) ** 2
