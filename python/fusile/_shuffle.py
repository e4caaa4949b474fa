"""Makes NumPy's own generators shuffle Fusile's arrays rightly.

`shuffle` tests for an array in C, and has no protocol for any other. It takes the rest for lists,
and swaps their items by `x[i], x[j] = x[j], x[i]`, which duplicates rows when those are views. No
answer of the array's can prevent that, so this is the one place where Fusile changes NumPy: each
`shuffle` is wrapped, to hand it an alias of Fusile's array and anything else as it is.
"""

from __future__ import annotations

import functools
import gc
import warnings
from collections.abc import Callable
from typing import Any

import numpy.random

from . import _core


def _taking_ours(shuffle: Callable[..., None]) -> Callable[..., None]:
    @functools.wraps(shuffle)
    def wrapper(self: Any, x: Any, *arguments: Any, **keywords: Any) -> None:
        if type(x) is not _core.ndarray:
            return shuffle(self, x, *arguments, **keywords)
        is_on_gpu = x.device != "cpu"
        theirs = x.__array__(copy=is_on_gpu or None)
        shuffle(self, theirs, *arguments, **keywords)
        if is_on_gpu:
            x[...] = theirs

    return wrapper


def install() -> None:
    """Wraps the methods of both kinds of generator, and the function of the global stream."""
    for generator in (numpy.random.Generator, numpy.random.RandomState):
        (members,) = gc.get_referents(vars(generator))
        members["shuffle"] = _taking_ours(members["shuffle"])
        _core._class_modified(generator)
    numpy.random.shuffle = numpy.random.mtrand._rand.shuffle
    # A `shuffle` that was bound before now gives this warning, and then wrong rows.
    warnings.filterwarnings("error", "you are shuffling a 'ndarray' object", UserWarning)
