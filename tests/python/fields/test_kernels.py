"""Expressions become few kernels, however long they are."""

import fusile
import numpy as np
import pytest
from fusile.fields import Field, Grid, average, dx, dy, dz, integral
from support import counting

from .common import CCC, B, P, assert_values, five_terms, ring, values, velocity

TARGETS = ["spirv", "msl", "sm_80", "sm_90", "gfx908", "gfx90a", "gfx942"]


@pytest.mark.cpu
@pytest.mark.parametrize("topology", [(P, P, B), (P, P, P), (B, B, B)])
@pytest.mark.parametrize("size", [(4, 6, 8), (16, 16, 16), (64, 48, 32), (192, 192, 192)])
@pytest.mark.usefixtures("all_compiled")
def test_five_terms_are_one_small_kernel(size, topology):
    grid = Grid(size, extent=(1, 2, 3), topology=topology, dtype="float32")
    locations = [field.location for field in velocity(ring(1))]
    strain = five_terms(*(Field(grid, location, k) for k, location in enumerate(locations))).values
    assert fusile.explain(strain).kernels == 1
    for target in TARGETS if size == (64, 48, 32) else TARGETS[:1]:
        (kernel,) = fusile.emit(strain, target)
        assert kernel.argument_bytes <= 256


@pytest.mark.parametrize("size", [(5, 4, 6), pytest.param((40, 33, 50), marks=pytest.mark.heavy)])
@pytest.mark.usefixtures("all_compiled")
def test_five_terms_are_right(size):
    fields = velocity(Grid(size, extent=size))
    u, v, w = map(values, fields)
    want = (np.roll(u, -1, 0) - u) ** 2 + (np.roll(v, -1, 1) - v) ** 2 + np.diff(w) ** 2
    for axis in (0, 1):
        shear = (w - np.roll(w, 1, axis)) ** 2
        shear = shear + np.roll(shear, -1, axis)
        want += (shear[..., 1:] + shear[..., :-1]) / 4
    with counting() as work:
        assert_values(five_terms(*fields), want)
    assert work.launches == 1


def test_a_reduction_stores_none_of_its_operand():
    u, v, w = velocity(Grid((24, 24, 24), extent=(1, 1, 1)))
    for reduced in [average(dz(w) ** 2 * u, "xy"), integral(dx(u) * dy(v), where=dz(w) > 0)]:
        with counting() as work:
            fusile.eval(reduced.values)
        assert 0 < work.allocated_bytes < u.values.nbytes / 2


def launches_of_a_sum(terms):
    fields = velocity(Grid((6, 5, 4), extent=(1, 1, 1)))
    kinds = [d(field) ** 2 for field in fields for d in (dx, dy, dz)]
    each = [values(kinds[0] * 0 + kind) for kind in kinds]
    total, want = kinds[0], each[0]
    for n in range(1, terms):
        total = total + (dx, dy, dz)[n % 3]((1 + n / terms) * fields[n // 3 % 3]) ** 2
        want = want + (1 + n / terms) ** 2 * each[n % 9]
    with counting() as work:
        assert_values(total, want)
    return work.launches


def test_a_sum_of_50_terms():
    assert launches_of_a_sum(50) <= 10


@pytest.mark.heavy
def test_a_sum_of_500_terms():
    assert launches_of_a_sum(500) <= 100


@pytest.mark.cpu
def test_depth_does_not_overflow_the_stack():
    c = total = Field(ring(2), CCC, 1)
    for _ in range(50_000):
        total = total - c
    assert_values(total.at(CCC), -49_999)
