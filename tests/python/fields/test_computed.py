"""Computed fields are always current, and are computed no more often than they must be."""

import pytest
from fusile import fields
from fusile.fields import Field, Value, dx, dz

from .common import CCC, CCF, assert_values, column, ring


def counted(field, calls):
    return fields.apply(lambda x: calls.append(1) or x, field)


def test_only_a_change_behind_it_recomputes():
    a, b, calls = Field(ring(2), CCC, [1, 2]), Field(ring(2), CCC, 10), []
    inner = counted(2 * a, calls).computed()
    outer = (inner + inner + b).computed()
    assert_values(outer, [14, 18])
    b.set(0)
    assert_values(outer, [4, 8])
    assert len(calls) == 1
    a.window(x=0).set(3)
    assert_values(outer + inner, [18, 12])
    assert len(calls) == 2


def test_a_boundary_datum_is_an_input():
    top = Field(column([0, 1, 2]), (None, None, None), 0)
    slope = dz(Field(top.grid, CCC, 0, boundary={"top": Value(top)})).computed()
    assert_values(slope, 0)
    top.set(1)
    assert_values(slope, [0, 0, 2])


def test_it_has_conditions_of_its_own():
    c = Field(column([0, 1, 2]), CCC, 1, boundary={"z": Value(0)})
    assert_values((c + 1).at(CCF), [1, 2, 1])
    assert_values((c + 1).computed().at(CCF), [2, 2, 2])
    assert_values((c + 1).computed(boundary={"z": Value(5)}).at(CCF), [5, 2, 5])


def test_it_may_write_over_its_operand():
    c, e, calls = Field(ring(3), CCC, [1, 2, 4]), Field(ring(3), CCC, 1), []
    first = counted(2 * c, calls).computed()
    second = (dx(dx(first)) + e).computed(into=first)
    for _ in range(2):
        assert_values(second, [9, 3, -9])
    assert len(calls) == 1
    e.set(0)
    assert_values(second, [8, 2, -10])
    assert_values(first, [2, 4, 8])
    for _ in range(2):
        assert_values(first - second, [-6, 2, 18])


def test_a_stored_field_can_be_scratch_unless_it_is_read():
    c, scratch = Field(ring(2), CCC, [1, 2]), Field(ring(2), CCC)
    double = (2 * c).computed(into=scratch)
    assert_values(double, [2, 4])
    assert_values(scratch, [2, 4])
    scratch.set(0)
    assert_values(double, [2, 4])
    with pytest.raises(ValueError, match="each result would feed the next"):
        (double + c).computed(into=c)
    with pytest.raises(ValueError, match="does not have the points of"):
        dx(c).computed(into=scratch)


def test_setting_reads_the_old_values_whole():
    c = Field(ring(3), CCC, [1, 2, 4])
    before = c.values
    c.set(c + dx(dx(c)))
    assert_values(c, [5, 3, -1])
    assert before.reshape(-1).tolist() == [1, 2, 4]
