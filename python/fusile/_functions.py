"""The functions of the library's two tables: ufuncs and reductions, under all of NumPy's names.

Type checkers read `_functions.pyi`, which `tools/stub.py` writes from this module.
"""

from . import _core
from ._reductions import REDUCTIONS

_UFUNCS = {name: value for name, value in vars(_core).items() if isinstance(value, _core.ufunc)}

globals().update(_UFUNCS | REDUCTIONS)
__all__ = sorted(_UFUNCS | REDUCTIONS)
