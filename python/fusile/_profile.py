"""Where the time goes, and predicted times beside measured ones."""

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
    lines: str
    """The lines that asked for its work, such as `wave.py:3-5, 9`."""


class Profile:
    """What was done in a `profile` block, once it has ended. Print it for a report."""

    def __init__(self) -> None:
        self.events: list[ProfileEvent] = []
        self.times: dict[str, float] = {}
        """The seconds in each kind of work, such as `"planning"`."""
        self.compilations: list[str] = []
        """The line of each graph that was compiled, and why it had no plan already."""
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
        events, times, result.compilations, result._table, json = profiler.finish()
        result.times = dict(times)
        result.events = [ProfileEvent(*event) for event in events]
        if trace is not None:
            _core._replace_file(trace, functools.partial(_write, json))


def _write(text: str, descriptor: int) -> None:
    with open(descriptor, "w", encoding="utf-8", closefd=False) as file:
        file.write(text)
