"""Predicted times beside measured ones."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from . import _core


class ProfileEvent(NamedTuple):
    """One run of one parallel loop, or one launch on `cuda` or `rocm`. Times are in seconds."""

    name: str
    iterations: int
    workers: int
    tasks: int
    predicted: float | None
    """A GPU has no prediction."""
    measured: float
    bound: str | None
    """`"memory"` or `"compute"`, as predicted."""
    device: str


class Profile:
    """The loops that ran in a `profile` block, once it has ended. Print it for a table."""

    def __init__(self) -> None:
        self.events: list[ProfileEvent] = []
        self._table = "the profile is not finished"

    def __repr__(self) -> str:
        return self._table


@contextmanager
def profile(trace: str | os.PathLike[str] | None = None) -> Iterator[Profile]:
    """Records the loops that any thread runs during the block. Pending work is not among them.

    With `trace`, also writes that file in Chrome's trace format, which Perfetto opens.
    """
    result, profiler = Profile(), _core._Profiler()
    try:
        yield result
    finally:
        events, result._table, json = profiler.finish()
        result.events = [ProfileEvent(*event) for event in events]
        if trace is not None:
            _core._replace_file(trace, functools.partial(_write, json))


def _write(text: str, descriptor: int) -> None:
    with open(descriptor, "w", encoding="utf-8", closefd=False) as file:
        file.write(text)
