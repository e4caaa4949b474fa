"""What the tests of fields share."""

import numpy as np
from fusile.fields import Bounded, Center, Face, Field, Flat, Grid, Periodic, dx, dy, dz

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


def velocity(grid, **options):
    return [noise(grid, location, seed, **options) for seed, location in enumerate([FCC, CFC, CCF])]


def ring(cells):
    return Grid(cells, x=(0, cells), topology=(P, Flat, Flat))


def column(faces):
    return Grid(len(faces) - 1, z=faces, topology=(Flat, Flat, B))


def five_terms(u, v, w):
    return dx(u) ** 2 + dy(v) ** 2 + dz(w) ** 2 + dx(w) ** 2 + dy(w) ** 2
