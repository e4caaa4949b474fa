"""Switches for Fusile's own tests. They affect the calling thread alone, and are not stable."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager

from ._core import _keep_scalars_lazy, _set_options
from ._core import _thread_stats as thread_stats

__all__ = ["lazy_scalars", "options", "thread_stats"]


@contextmanager
def options(
    immediate: str = "small",
    interpret: bool = False,
    cpu: str | None = None,
    miniature: bool = False,
    fence: str | None = None,
) -> Iterator[None]:
    """Runs a block under these options, which the runtime's `Config` describes."""
    old = _set_options(immediate, interpret, cpu, miniature, fence)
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
