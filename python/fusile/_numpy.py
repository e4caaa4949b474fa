"""Exchange with NumPy. It is imported on first use, so `import fusile` does not load NumPy."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray


def numpy_dtype(name: str) -> np.dtype[Any]:
    """NumPy's dtype for Fusile's of this name."""
    if name != "bfloat16":
        return np.dtype(name)
    try:
        import ml_dtypes
    except ImportError:
        raise TypeError(
            "NumPy has no bfloat16. Install ml_dtypes, or cast to float32 first."
        ) from None
    dtype: np.dtype[Any] = np.dtype(ml_dtypes.bfloat16)
    return dtype


def as_buffer(source: object) -> tuple[NDArray[Any], np.dtype[Any]]:
    """The bits of `source` in an array that the buffer protocol can describe, and their dtype."""
    array = np.asarray(source)
    if array.dtype.name == "bfloat16":
        return array.view(np.dtype(np.uint16).newbyteorder(array.dtype.byteorder)), array.dtype
    return array, array.dtype


def to_numpy(
    snapshot: object, name: str, dtype: DTypeLike | None, copy: bool | None
) -> NDArray[Any]:
    """`__array__`, for a snapshot whose dtype has this name."""
    array = np.asarray(snapshot)
    if name == "bfloat16":
        array = array.view(numpy_dtype(name))
    return np.asarray(array, dtype=dtype, copy=copy)
