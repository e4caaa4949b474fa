"""NumPy's arrays, with a fusing compiler behind them.

An operation only records what to do. When values are needed, Fusile fuses what was recorded into a
few kernels, compiles them and runs them on every core. The results are those of eager NumPy 2.

>>> import fusile
>>> x = fusile.linspace(0, 1, 1_000_000)
>>> print(f"{fusile.mean(fusile.sin(x) ** 2 + fusile.cos(x) ** 2):.3f}")
1.000
"""

import importlib as _importlib
import importlib.util as _importlib_util
import math as _math
from typing import TYPE_CHECKING as _TYPE_CHECKING
from typing import Any as _Any

from ._core import *  # noqa: F403
from ._core import __version__ as __version__

# isort: split
# These come second, since they give some of the native functions the rest of NumPy's keywords.
from . import _fallback, _methods, _shuffle, _ufuncs  # noqa: F401
from . import control as control
from . import fft as fft
from . import lib as lib
from ._creation import *  # noqa: F403
from ._derivatives import checkpoint as checkpoint
from ._derivatives import custom_vjp as custom_vjp
from ._derivatives import grad as grad
from ._derivatives import hessian as hessian
from ._derivatives import jacobian as jacobian
from ._derivatives import jvp as jvp
from ._derivatives import stop_gradient as stop_gradient
from ._derivatives import value_and_grad as value_and_grad
from ._derivatives import vjp as vjp
from ._devices import DeviceReport as DeviceReport
from ._devices import EmittedKernel as EmittedKernel
from ._devices import devices as devices
from ._devices import emit as emit
from ._dtypes import *  # noqa: F403
from ._elementwise import *  # noqa: F403
from ._explain import Explanation as Explanation
from ._explain import explain as explain
from ._fallback import FallbackWarning as FallbackWarning
from ._functions import *  # noqa: F403
from ._fuse import fuse as fuse
from ._grids import *  # noqa: F403
from ._host import *  # noqa: F403
from ._indexing import *  # noqa: F403
from ._inspection import __array_namespace_info__ as __array_namespace_info__
from ._jit import jit as jit
from ._jit._export import export as export
from ._joining import *  # noqa: F403
from ._kernel import Kernel as Kernel
from ._kernel import KernelBody as KernelBody
from ._kernel import KernelLocal as KernelLocal
from ._kernel import KernelParameter as KernelParameter
from ._kernel import kernel as kernel
from ._matrices import *  # noqa: F403
from ._pad import pad as pad
from ._profile import Profile as Profile
from ._profile import ProfileEvent as ProfileEvent
from ._profile import profile as profile
from ._samples import *  # noqa: F403
from ._scans import *  # noqa: F403
from ._shapes import *  # noqa: F403
from ._sorting import *  # noqa: F403
from ._statistics import *  # noqa: F403
from ._unique import unique as unique
from ._unique import unique_all as unique_all
from ._unique import unique_counts as unique_counts
from ._unique import unique_inverse as unique_inverse
from ._unique import unique_values as unique_values
from ._vmap import vmap as vmap

if _TYPE_CHECKING:
    from . import linalg as linalg
    from . import random as random
    from . import special as special
    from . import testing as testing

__array_api_version__ = "2025.12"

e = _math.e
euler_gamma = 0.5772156649015329
inf = _math.inf
nan = _math.nan
pi = _math.pi
newaxis = None

_methods.install()
_shuffle.install()


def _starred() -> list[str]:
    """What `from fusile import *` binds: all but `eval`, which would hide Python's own."""
    ours = {name for name in globals() if not name.startswith("_")} - {"eval", "fields"}
    return sorted(ours | {"bfloat16", "linalg", "random", "special", "testing"})


def __dir__() -> list[str]:
    return sorted({*globals(), *_starred()})


def __getattr__(name: str) -> _Any:
    """A submodule, which is imported on first use, or else what NumPy has of this name."""
    if name == "__all__":
        return _starred()
    if name == "bfloat16":
        return _importlib.import_module("ml_dtypes").bfloat16
    if name.isidentifier() and _importlib_util.find_spec(f"{__name__}.{name}"):
        return _importlib.import_module(f"{__name__}.{name}")
    return _fallback.missing("numpy", name)
