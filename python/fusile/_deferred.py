"""Stands for an array that is put together only when it is used."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy

_BINARY = "add sub mul truediv floordiv mod divmod pow matmul and or xor lshift rshift"
_OTHERS = (
    "lt le gt ge eq ne neg pos abs invert bool int float complex index round getitem setitem iter "
    "contains str repr format copy deepcopy reduce_ex dlpack dlpack_device array_namespace"
)


class DeferredArray:
    """It acts as the array that `resolve` gives. Its shape and its dtype need no such call."""

    shape: tuple[int, ...]
    dtype: Any

    def resolve(self) -> Any:
        raise NotImplementedError

    @property
    def ndim(self) -> int:
        return len(self.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def __len__(self) -> int:
        return self.shape[0]

    def __getattr__(self, name: str) -> Any:
        # Libraries look for protocols under such names, and a look must not resolve it.
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.resolve(), name)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return numpy.asarray(self.resolve(), dtype, copy=copy)

    def __array_ufunc__(self, ufunc: Any, method: str, *inputs: Any, **keywords: Any) -> Any:
        return self.__array_function__(getattr(ufunc, method), (), inputs, keywords)

    def __array_function__(self, function: Any, _: Any, arguments: Any, keywords: Any) -> Any:
        return function(*_all_resolved(arguments), **_all_resolved(keywords))


def _all_resolved(nest: Any) -> Any:
    if type(nest) is dict:
        return {key: _all_resolved(value) for key, value in nest.items()}
    return type(nest)(map(_all_resolved, nest)) if type(nest) in (list, tuple) else resolved(nest)


def resolved(value: Any) -> Any:
    """`value`, or the array that it stands for."""
    return value.resolve() if isinstance(value, DeferredArray) else value


def _forwarded(name: str) -> Callable[..., Any]:
    def method(self: DeferredArray, *arguments: Any, **keywords: Any) -> Any:
        return getattr(self.resolve(), name)(*map(resolved, arguments), **keywords)

    return method


for _name in [*_BINARY.split(), *(f"r{name}" for name in _BINARY.split()), *_OTHERS.split()]:
    setattr(DeferredArray, f"__{_name}__", _forwarded(f"__{_name}__"))
