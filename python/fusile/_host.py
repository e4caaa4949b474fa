"""Files, text and settings, which are NumPy's own: they are the host's work in any case."""

from __future__ import annotations

import os
from collections.abc import Callable
from typing import Any

import numpy
from numpy import errstate, geterr, seterr

from . import _core
from ._fallback import on_host

__all__ = [
    "save", "savez", "savez_compressed", "savetxt", "load", "loadtxt", "genfromtxt", "fromfile",
    "fromiter", "fromstring", "frombuffer", "array2string", "array_repr", "array_str",
    "binary_repr", "base_repr", "format_float_positional", "format_float_scientific",
    "set_printoptions", "get_printoptions", "printoptions", "errstate", "seterr", "geterr",
]  # fmt: skip

# NumPy compresses text that is saved under these, and needs the name for that.
_COMPRESSED = (".gz", ".bz2", ".xz", ".lzma")


def _named(function: Callable[..., Any], name: str, doc: str) -> Callable[..., Any]:
    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "fusile", f"{doc} It takes what `numpy.{name}` does."
    return function


def _from_numpy(name: str, doc: str) -> Callable[..., Any]:
    theirs = getattr(numpy, name)
    return _named(lambda *arguments, **keywords: on_host(theirs, arguments, keywords), name, doc)


def _saver(name: str, suffix: str, doc: str) -> Callable[..., Any]:
    """NumPy's function, but a failure leaves the old file. With no `suffix` it writes text."""
    theirs, keyword = getattr(numpy, name), "file" if suffix else "fname"

    def save(*arguments: Any, **keywords: Any) -> None:
        file, *rest = arguments or [keywords.pop(keyword, None)]
        path = os.fspath(file) if isinstance(file, str | os.PathLike) else None
        if not isinstance(path, str) or not suffix and path.endswith(_COMPRESSED):
            on_host(theirs, (file, *rest), keywords)
            return

        def write(descriptor: int) -> None:
            mode, encoding = ("wb", None) if suffix else ("w", keywords.get("encoding"))
            with open(descriptor, mode, encoding=encoding, closefd=False) as new:
                on_host(theirs, (new, *rest), keywords)

        _core._replace_file(path if path.endswith(suffix) else path + suffix, write)

    return _named(save, name, doc)


save = _saver("save", ".npy", "Writes an array to a `.npy` file.")
savez = _saver("savez", ".npz", "Writes arrays to a `.npz` file.")
savez_compressed = _saver("savez_compressed", ".npz", "Writes arrays to a compressed `.npz` file.")
savetxt = _saver("savetxt", "", "Writes a vector or a matrix as text.")
load = _from_numpy("load", "Reads a `.npy` file, or opens a `.npz` file, whose arrays are NumPy's.")
loadtxt = _from_numpy("loadtxt", "Reads a table of text.")
genfromtxt = _from_numpy("genfromtxt", "Reads a table of text that may lack values.")
fromfile = _from_numpy("fromfile", "Reads a file of raw elements.")
frombuffer = _from_numpy("frombuffer", "A vector of the raw elements in a buffer, which it shares.")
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
