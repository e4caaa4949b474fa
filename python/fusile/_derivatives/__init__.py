"""Derivatives of ordinary array code, with JAX's arguments and `fuse`'s conventions."""

from ._controls import checkpoint, custom_vjp, stop_gradient
from ._modes import grad, hessian, jacobian, jvp, value_and_grad, vjp

__all__ = [
    "checkpoint", "custom_vjp", "grad", "hessian", "jacobian", "jvp", "stop_gradient",
    "value_and_grad", "vjp",
]  # fmt: skip
