"""Switches for Fusile's own tests. They affect the calling thread alone, and are not stable."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ._core import _keep_scalars_lazy, _set_options
from ._core import _thread_stats as thread_stats
from ._core import _wait_for_compiler as wait_for_compiler

__all__ = ["lazy_scalars", "options", "thread_stats", "wait_for_compiler"]


@contextmanager
def options(
    immediate: str = "small",
    interpret: bool = False,
    cpu: str | None = None,
    miniature: bool = False,
    fence: str | None = None,
    tier: str | None = None,
) -> Iterator[None]:
    """Runs a block under these options, which the runtime's `Config` describes."""
    old = _set_options(immediate, interpret, cpu, miniature, fence, tier)
    try:
        yield
    finally:
        _set_options(*old)


@contextmanager
def lazy_scalars() -> Iterator[None]:
    """Runs a block in which reductions to one number stay pending, as they do under `fuse`."""
    old = _keep_scalars_lazy(True)
    try:
        yield
    finally:
        _keep_scalars_lazy(old)
