"""Square matrix products, in the types that a GPU's matrix cores take."""

from __future__ import annotations

from functools import partial
from typing import Any

import numpy as np
from workloads import WORKLOADS, Workload


def product(xp: Any, a: Any, b: Any, dtype: str) -> Any:
    """`a @ b.T`, the layout in which the vendors' libraries are fastest."""
    if xp is np:  # It is fast only in float32 and float64, and the latter is exact for int8.
        wide = a.astype("float64") @ b.astype("float64").T
        return wide.astype("int32" if dtype == "int8" else a.dtype)
    if dtype != "int8":
        return a @ b.T
    if xp.__name__ == "fusile":
        return xp.matmul(a, b.T, dtype="int32")
    if xp.__name__ == "jax.numpy":
        return xp.matmul(a, b.T, preferred_element_type="int32")
    if "cupy" in xp.__name__:
        return a.astype("int32") @ b.T.astype("int32")
    import torch

    return torch._int_mm(a, b.T)


for size in (4096, 256, 8192):
    for dtype in ("float16", "float32", "int8"):
        inputs = (((size, size), dtype),) * 2
        program = partial(product, dtype=dtype)
        WORKLOADS[f"gemm_{dtype}_{size}"] = Workload("gemm", inputs, program, False, (-1, 1), None)
