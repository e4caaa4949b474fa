"""The scheme of examples/shear_layer.py in plain array code, for NumPy and for JAX.

x and y are periodic, and z has solid walls. `w` has one more level than the rest.
"""

from __future__ import annotations

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np

STAGES = [(0, 1 / 3), (-5 / 9, 15 / 16), (-153 / 128, 8 / 15)]


class Flow:
    def __init__(
        self,
        xp: ModuleType,
        fourier: ModuleType,
        cosine: ModuleType,
        size: Sequence[int],
        spacing: Sequence[float],
        viscosity: float,
    ) -> None:
        self.xp, self.fourier, self.cosine, self.viscosity = xp, fourier, cosine, viscosity
        self.inverse = [1 / step for step in spacing]
        nx, ny, nz = size
        angles = np.ix_(np.arange(nx) / nx, np.arange(ny // 2 + 1) / ny, np.arange(nz) / (2 * nz))
        sines = zip(angles, self.inverse, strict=True)
        eigenvalues = sum((2 * np.sin(np.pi * angle) * inverse) ** 2 for angle, inverse in sines)
        eigenvalues[0, 0, 0] = np.inf
        self.gains = xp.asarray(-1 / eigenvalues)

    def pair(self, q: Any, axis: int, to_faces: bool) -> tuple[Any, Any]:
        """The neighbours below and above each point. In z, the walls' faces are left out."""
        if axis == 2:
            return q[..., :-1], q[..., 1:]
        return (self.xp.roll(q, 1, axis), q) if to_faces else (q, self.xp.roll(q, -1, axis))

    def derivative(self, q: Any, axis: int, to_faces: bool) -> Any:
        low, high = self.pair(q, axis, to_faces)
        return (high - low) * self.inverse[axis]

    def walled(self, inner: Any) -> Any:
        return self.xp.pad(inner, [(0, 0), (0, 0), (1, 1)])

    def transport(self, q: Any, own: int, velocity: Sequence[Any]) -> Any:
        """The tendency of `q`, which lies on the faces along the axis `own`, if that is one."""
        total = None
        for axis, carrier in enumerate(velocity):
            to_faces = axis != own
            low, high = self.pair(q[..., 1:-1] if own == 2 != axis else q, axis, to_faces)
            twice = low + high
            if axis == 2 != own:
                carrier = carrier[..., 1:-1]
            if axis == own:
                carried = 0.25 * twice * twice
            elif own == 3:
                carried = 0.5 * carrier * twice
            else:
                below, above = self.pair(carrier, own, True)
                carried = 0.25 * (below + above) * twice
            flux = (self.viscosity * self.inverse[axis]) * (high - low) - carried
            term = self.derivative(
                self.walled(flux) if axis == 2 != own else flux, axis, not to_faces
            )
            total = term if total is None else total + term
        return total

    def project(self, u: Any, v: Any, w: Any) -> list[Any]:
        along = [self.derivative(q, axis, False) for axis, q in enumerate((u, v, w))]
        modes = self.fourier.rfftn(self.cosine.dct(along[0] + along[1] + along[2]), axes=(0, 1))
        p = self.cosine.idct(self.fourier.irfftn(modes * self.gains, u.shape[:2], axes=(0, 1)))
        px, py, pz = (self.derivative(p, axis, True) for axis in range(3))
        return [u - px, v - py, w - self.walled(pz)]

    def step(self, state: Sequence[Any], dt: float) -> Sequence[Any]:
        increments: list[Any] = []
        for kept, added in STAGES:
            rates = [self.transport(q, own, state[:3]) for own, q in enumerate(state)]
            rates[2] = self.walled(rates[2] + 0.5 * (state[3][..., :-1] + state[3][..., 1:]))
            if kept:
                rates = [kept * old + new for old, new in zip(increments, rates, strict=True)]
            increments = rates
            u, v, w, b = (q + added * dt * rate for q, rate in zip(state, rates, strict=True))
            state = [*self.project(u, v, w), b]
        return state
