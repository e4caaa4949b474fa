"""The devices that there are, and code for those that there are not."""

from __future__ import annotations

from dataclasses import dataclass, field

from . import _core


@dataclass(frozen=True)
class DeviceReport:
    """One device, as `devices` lists it."""

    name: str
    """What `device=` and `to_device` take."""
    available: bool
    """Whether it can be used."""
    status: str
    """What it is and what it supports, or why it cannot be used."""

    def check(self) -> dict[str, str | None]:
        """Runs known-answer tests on a real GPU, and gives each one's fault or `None`."""
        return dict(_core._check(self.name)) if self.available else {}


def devices() -> list[DeviceReport]:
    """Looks at every device. A family that has none is listed once, with the reason."""
    return [DeviceReport(*fields) for fields in _core._devices()]


@dataclass(frozen=True)
class EmittedKernel:
    """One launch of a plan."""

    name: str
    """What it helps to compute."""
    code: bytes = field(repr=False)
    """PTX, a linked AMD code object, a SPIR-V module, or MSL source."""
    argument_bytes: int
    """The size of its whole argument block."""
    spilled_bytes: int
    """How much of that is too much to pass by value, and travels in a buffer."""
    arguments: list[str]
    """What each 8-byte slot of the block holds."""
    threads: int
    """The threads in each workgroup."""
    workgroups: int
    """How many workgroups are launched."""
    dynamic_shared_bytes: int
    """The workgroup memory that its launch must ask for."""


def emit(array: _core.Array, target: str) -> list[EmittedKernel]:
    """The kernels that would compute `array` on a GPU of `target`, which need not be there."""
    return [EmittedKernel(*fields) for fields in _core._emit(array, target)]
