"""Fields on staggered grids: write the mathematics, and get one kernel.

>>> from fusile.fields import Center, Face, Field, Grid, average, dx, dz
>>> grid = Grid(size=(16, 16, 8), x=(0, 1), y=(0, 1), z=(-1, 0))
>>> u = Field(grid, (Face, Center, Center), lambda x, y, z: 3 * z)
>>> strain = dx(u) ** 2 + dz(u) ** 2
>>> strain.location
(Center, Center, Center)
>>> average(strain, axes="xy").values[0, 0, :3]
array([4.5, 9. , 9. ])
"""

from ._boundary import Condition, Flux, Gradient, Mixed, NormalFlow, Outflow, Value
from ._calculus import (
    average,
    cumulative_integral,
    divergence,
    dot,
    dx,
    dy,
    dz,
    integral,
    laplacian,
    norm,
    vorticity,
)
from ._field import Field, Formula, Metric
from ._files import NetCDFReader, NetCDFWriter, ZarrReader, ZarrWriter, save_netcdf, save_zarr
from ._functions import (
    apply,
    atan2,
    cos,
    cosh,
    exp,
    from_arrays,
    kernel_function,
    log,
    log10,
    maximum,
    minimum,
    sin,
    sinh,
    sqrt,
    tan,
    tanh,
    where,
)
from ._grid import Bounded, Center, Face, Flat, Grid, Location, Periodic, Topology
from ._physics import (
    WENO,
    Centered,
    Scheme,
    Upwind,
    advection,
    coriolis,
    drag,
    vector_invariant,
)
from ._solvers import FreeSurface, Poisson, diffuse_vertically
from ._xarray import to_xarray

__all__ = [
    "Grid", "Topology", "Periodic", "Bounded", "Flat", "Location", "Center", "Face",
    "Field", "Formula", "Metric", "apply", "kernel_function", "from_arrays",
    "Condition", "Value", "Gradient", "Mixed", "Flux", "NormalFlow", "Outflow",
    "dx", "dy", "dz", "divergence", "vorticity", "laplacian",
    "Poisson", "FreeSurface", "diffuse_vertically",
    "advection", "vector_invariant", "coriolis", "drag", "Scheme", "Centered", "Upwind", "WENO",
    "average", "integral", "cumulative_integral", "dot", "norm",
    "sqrt", "exp", "log", "log10", "sin", "cos", "tan", "sinh", "cosh", "tanh",
    "atan2", "maximum", "minimum", "where",
    "save_netcdf", "NetCDFWriter", "NetCDFReader", "save_zarr", "ZarrWriter", "ZarrReader",
    "to_xarray",
]  # fmt: skip
