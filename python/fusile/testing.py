"""NumPy's `testing`, whose assertions here take Fusile's arrays as NumPy's, from any device."""

import functools as _functools
from typing import Any as _Any

import numpy.testing as _numpy_testing

from ._fallback import on_host as _on_host


def __getattr__(name: str) -> _Any:
    if name.startswith("_"):
        raise AttributeError(f"module 'fusile.testing' has no attribute '{name}'")
    found = getattr(_numpy_testing, name)
    if not name.startswith("assert_") or name.startswith(
        ("assert_raises", "assert_warns", "assert_no_")
    ):
        return found
    return _functools.wraps(found)(lambda *given, **named: _on_host(found, given, named))
