"""Plans in words."""

from __future__ import annotations

from typing import Protocol

from . import _core


class NamesArray(Protocol):
    """What `eval` and `explain` take in place of an array, such as a field."""

    def __fusile_array__(self) -> _core.Array: ...


class Explanation(str):
    """The text of a plan."""

    kernels: int
    """How many kernels the plan launches."""

    details: str
    """The text, and then the compiler's own forms of the plan. Their format is not stable."""

    @classmethod
    def _of(cls, text: str, kernels: int, details: str) -> Explanation:
        plan = cls(text)
        plan.kernels, plan.details = kernels, details
        return plan

    def __repr__(self) -> str:
        return str(self)


def explain(*arrays: _core.Array | NamesArray) -> Explanation:
    """How `eval` would compute the arrays: its kernels, and why each boundary is there."""
    return Explanation._of(*_core._explain(arrays))
