"""Whose code a module is: the user's own, or a library's."""

from __future__ import annotations

import functools
import os
import site
import sys
import sysconfig
from pathlib import Path


@functools.cache
def _library_folders() -> tuple[str, ...]:
    paths = sysconfig.get_paths()
    folders = [paths[name] for name in ("stdlib", "platstdlib", "purelib", "platlib")]
    folders += [*site.getsitepackages(), site.getusersitepackages()]
    return tuple(os.path.join(os.path.realpath(folder), "") for folder in folders)


def _has_install_record(place: Path) -> bool:
    """Whether an installer put it there, as `pip --target` and a cluster's modules do."""
    entry = os.fsencode(place.name)
    return any(
        line.startswith((entry + b"/", entry + b","))
        for record in place.parent.glob("*.dist-info/RECORD")
        for line in record.read_bytes().splitlines()
    )


def package(module_name: object) -> str:
    """The first part of a module's name."""
    return module_name.partition(".")[0] if isinstance(module_name, str) else ""


@functools.lru_cache(maxsize=1024)
def is_library(package_name: str) -> bool:
    """Whether it is Python's own, or was installed. A script, and what lies beside it, is not."""
    module = sys.modules.get(package_name)
    if package_name == "__main__" or module is None:
        return False
    places = getattr(module, "__path__", None) or [getattr(module, "__file__", None)]
    place = next(iter(places))
    if not isinstance(place, str):
        return package_name in sys.stdlib_module_names
    is_in_site = os.path.realpath(place).startswith(_library_folders())
    return is_in_site or _has_install_record(Path(place))
