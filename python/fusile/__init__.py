"""NumPy's arrays, with a fusing compiler behind them.

An operation only records what to do. When values are needed, Fusile fuses what was recorded into a
few kernels, compiles them and runs them on every core. The results are those of eager NumPy 2.

>>> import fusile
>>> x = fusile.linspace(0, 1, 1_000_000)
>>> print(f"{fusile.mean(fusile.sin(x) ** 2 + fusile.cos(x) ** 2):.3f}")
1.000
"""

import math as _math

from . import fft as fft
from ._core import *  # noqa: F403
from ._core import __version__ as __version__
from ._devices import DeviceReport as DeviceReport
from ._devices import EmittedKernel as EmittedKernel
from ._devices import devices as devices
from ._devices import emit as emit
from ._dtypes import can_cast as can_cast
from ._dtypes import finfo as finfo
from ._dtypes import iinfo as iinfo
from ._dtypes import isdtype as isdtype
from ._explain import Explanation as Explanation
from ._explain import explain as explain
from ._kernel import Kernel as Kernel
from ._kernel import KernelBody as KernelBody
from ._kernel import KernelLocal as KernelLocal
from ._kernel import KernelParameter as KernelParameter
from ._kernel import kernel as kernel
from ._pad import pad as pad
from ._profile import Profile as Profile
from ._profile import ProfileEvent as ProfileEvent
from ._profile import profile as profile
from ._unique import unique as unique
from ._unique import unique_all as unique_all
from ._unique import unique_counts as unique_counts
from ._unique import unique_inverse as unique_inverse
from ._unique import unique_values as unique_values

e = _math.e
inf = _math.inf
nan = _math.nan
pi = _math.pi
newaxis = None


def __getattr__(name: str) -> object:
    from importlib import import_module, util

    from ._fallback import missing

    if name.isidentifier() and util.find_spec(f"{__name__}.{name}"):
        return import_module(f"{__name__}.{name}")
    return missing("numpy", name)
