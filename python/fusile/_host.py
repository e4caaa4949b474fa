"""Files, text and settings, which are NumPy's own: they are the host's work in any case."""

from __future__ import annotations

import importlib
from collections.abc import Callable
from typing import Any

from ._fallback import on_host

__all__ = [
    "save", "savez", "savez_compressed", "savetxt", "load", "loadtxt", "genfromtxt", "fromfile",
    "fromiter", "fromstring", "frombuffer", "array2string", "array_repr", "array_str",
    "binary_repr", "base_repr", "format_float_positional", "format_float_scientific",
    "set_printoptions", "get_printoptions", "printoptions", "errstate", "seterr", "geterr",
]  # fmt: skip


def _from_numpy(name: str, doc: str) -> Callable[..., Any]:
    def function(*arguments: Any, **keywords: Any) -> Any:
        return on_host(getattr(importlib.import_module("numpy"), name), arguments, keywords)

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "fusile", f"{doc} It takes what `numpy.{name}` does."
    return function


save = _from_numpy("save", "Writes an array to a `.npy` file.")
savez = _from_numpy("savez", "Writes arrays to a `.npz` file.")
savez_compressed = _from_numpy("savez_compressed", "Writes arrays to a compressed `.npz` file.")
savetxt = _from_numpy("savetxt", "Writes a vector or a matrix as text.")
load = _from_numpy("load", "Reads a `.npy` file, or opens a `.npz` file, whose arrays are NumPy's.")
loadtxt = _from_numpy("loadtxt", "Reads a table of text.")
genfromtxt = _from_numpy("genfromtxt", "Reads a table of text that may lack values.")
fromfile = _from_numpy("fromfile", "Reads a file of raw elements.")
fromiter = _from_numpy("fromiter", "A vector of what an iterable gives.")
fromstring = _from_numpy("fromstring", "A vector of the numbers in a string.")
array2string = _from_numpy("array2string", "An array as text.")
array_repr = _from_numpy("array_repr", "An array's `repr`.")
array_str = _from_numpy("array_str", "An array's `str`.")
binary_repr = _from_numpy("binary_repr", "An integer's bits as text.")
base_repr = _from_numpy("base_repr", "An integer's digits in any base.")
format_float_positional = _from_numpy("format_float_positional", "A float as text, in full.")
format_float_scientific = _from_numpy("format_float_scientific", "A float as text, with a power.")
set_printoptions = _from_numpy("set_printoptions", "Sets how both libraries print arrays.")
get_printoptions = _from_numpy("get_printoptions", "How arrays are printed.")
printoptions = _from_numpy("printoptions", "`set_printoptions`, for a `with` block.")
geterr = _from_numpy("geterr", "What NumPy does about floating-point errors.")


def frombuffer(buffer: Any, dtype: Any = float, count: int = -1, offset: int = 0) -> Any:
    """A vector of the raw elements in `buffer`. It is a copy, and so read-only."""
    import numpy

    return on_host(numpy.frombuffer, (memoryview(buffer).toreadonly(), dtype, count, offset), {})


def _refuse_traps(name: str, settings: dict[str, Any]) -> None:
    for kind, action in settings.items():
        if action in ("raise", "call", "log"):
            raise NotImplementedError(
                f"{name}: Fusile's kernels do not detect floating-point errors, so {kind}="
                f"'{action}' cannot work. Check the results with isfinite."
            )


def errstate(**settings: Any) -> Any:
    """`numpy.errstate`, less the actions that need errors to be detected. Fusile never warns."""
    import numpy

    _refuse_traps("errstate", settings)
    return numpy.errstate(**settings)


def seterr(all: Any = None, **settings: Any) -> Any:
    """`errstate`, until further notice. It gives the old settings."""
    import numpy

    _refuse_traps("seterr", {"all": all, **settings})
    return numpy.seterr(all, **settings)
