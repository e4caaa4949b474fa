"""Refuses a kernel whose plain Python variables carry values from one block to another.

A loop's or a branch's block runs once, to be recorded, so a variable that it changes would have one
value however often the block ran. When a block ends, each variable that it changed is replaced by a
`Stale`, which raises if it is used. To find those that a loop reads before it assigns them, the
function is called again, and they are replaced as the loop begins. A temporary is assigned before
it is read, so it never meets its `Stale`.
"""

from __future__ import annotations

import contextlib
import itertools
import sys
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

from . import _core
from ._variables import Name, Variable, variables_of


class Stale:
    """Stands for the value of a variable that a block has changed."""

    def __init__(self, watch: Watch, name: str, value: object) -> None:
        self._watch, self._name, self._value = watch, name, value

    def _refuse(self, *arguments: object, **keywords: object) -> NoReturn:
        self._watch.refusal = ValueError(
            f"{self._watch.kernel}: `{self._name}` is changed inside a loop or a branch, and read "
            "after it or in the next iteration. A plain Python variable changes only once, while "
            "the kernel is recorded. To carry a value, keep it in a local: make it with "
            "`k.local(...)`, and read and assign its `.value`."
        )
        raise self._watch.refusal

    def __getattr__(self, name: str) -> Any:
        # Adding to a list does not read it.
        return getattr(self._value, name) if name == "append" else self._refuse()


_ARITHMETIC = [
    "add", "sub", "mul", "matmul", "truediv", "floordiv", "mod", "divmod", "pow", "lshift",
    "rshift", "and", "or", "xor",
]  # fmt: skip
_OTHER_USES = [
    "lt", "le", "eq", "ne", "gt", "ge", "hash", "neg", "pos", "abs", "invert", "round", "bool",
    "int", "float", "complex", "index", "len", "iter", "next", "contains", "getitem", "setitem",
    "call", "array",
]  # fmt: skip
for _use in [*_ARITHMETIC, *(f"r{name}" for name in _ARITHMETIC), *_OTHER_USES]:
    setattr(Stale, f"__{_use}__", Stale._refuse)


class Watch:
    """Follows the variables of a kernel's function through the calls that record it."""

    def __init__(self, kernel: str) -> None:
        self.kernel = kernel
        self.refusal: ValueError | None = None
        # For each loop, by its place among the blocks, the variables that it changes.
        self._changed_by_loop: dict[int, set[Name]] = {}

    def checked(self, record: Callable[[], _core._Kernel]) -> _core._Kernel:
        """What `record` returns, unless a variable carries a value."""
        kernel = self._call(record)
        if any(self._changed_by_loop.values()):
            self._call(record)
        return kernel

    def _call(self, record: Callable[[], _core._Kernel]) -> _core._Kernel:
        self._blocks = itertools.count()
        self._replaced: list[tuple[Variable, Stale]] = []
        try:
            return record()
        finally:
            # Some of the variables, such as globals, outlive the call.
            for variable, stale in self._replaced:
                with contextlib.suppress(LookupError, AttributeError):
                    if variable.read() is stale:
                        variable.write(stale._value)
            # Whatever used the variable may have caught the error, or raised another.
            if self.refusal is not None:
                raise self.refusal from None

    def begin_block(self, *, is_loop: bool) -> Callable[[], None]:
        """Notes the variables as a block begins, and returns what to call when it ends."""
        number, frames = next(self._blocks), _frames_of_kernel()
        if changed_last_time := self._changed_by_loop.get(number):
            self._make_stale(variables_of(frames), changed_last_time)
        before = variables_of(frames)

        def end_block() -> None:
            after = variables_of(frames)
            both = before.keys() & after.keys()
            changed = {name for name in both if before[name].state != after[name].state}
            self._make_stale(after, changed)
            if is_loop:
                self._changed_by_loop[number] = changed

        return end_block

    def _make_stale(self, variables: dict[Name, Variable], names: set[Name]) -> None:
        for name, variable in variables.items():
            if name in names and type(value := variable.read()) is not Stale:
                stale = Stale(self, name[1], value)
                variable.write(stale)
                self._replaced.append((variable, stale))


def _frames_of_kernel() -> list[FrameType]:
    """The frames of the kernel's function and of the helpers that it is in, outermost first."""
    frames = []
    frame: FrameType | None = sys._getframe()
    while frame is not None and frame.f_code is not Watch._call.__code__:
        if frame.f_globals.get("__name__") not in (__name__, "fusile._kernel", "contextlib"):
            frames.append(frame)
        frame = frame.f_back
    return frames[::-1] if frame is not None else []
