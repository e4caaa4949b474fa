"""Plans in words."""

from __future__ import annotations

from . import _core


class Explanation(str):
    """The text of a plan."""

    kernels: int
    """How many kernels the plan launches."""

    def __repr__(self) -> str:
        return str(self)


def explain(*arrays: _core.Array) -> Explanation:
    """How `eval` would compute the arrays: its kernels, and why each boundary is there."""
    text, kernels = _core._explain(arrays)
    plan = Explanation(text)
    plan.kernels = kernels
    return plan
