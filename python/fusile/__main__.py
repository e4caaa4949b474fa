"""`python -m fusile [--profile] SCRIPT [ARGUMENT...]` runs a script with Fusile for `numpy`.

That holds in the script's own modules too. Installed libraries keep the real NumPy, and take
Fusile's arrays as they would anywhere.
"""

from __future__ import annotations

import argparse
import builtins
import contextlib
import importlib.util
import os
import runpy
import sys
from collections.abc import Mapping, Sequence
from types import ModuleType

import fusile

from ._origin import is_library, package

_import = builtins.__import__


def _redirected_import(
    name: str,
    globals: Mapping[str, object] | None = None,
    locals: Mapping[str, object] | None = None,
    fromlist: Sequence[str] | None = (),
    level: int = 0,
) -> ModuleType:
    module = _import(name, globals, locals, fromlist or (), level)
    importer = package((globals or {}).get("__name__"))
    # An extension module imports by a call that passes a list, and needs the real one.
    is_statement = not isinstance(fromlist, list)
    if level or package(name) != "numpy" or not is_statement:
        return module
    if importer in ("", "fusile", "numpy") or is_library(importer):
        return module
    ours = name.replace("numpy", "fusile", 1)
    with contextlib.suppress(ModuleNotFoundError):
        if not any(part.startswith("_") for part in ours.split(".")) and importlib.util.find_spec(
            ours
        ):
            return _import(ours, globals, locals, fromlist or ())
    return module if fromlist else fusile


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m fusile", description="Runs a script in which numpy means fusile."
    )
    parser.add_argument("--profile", action="store_true", help="then say where the time went")
    parser.add_argument("script")
    parser.add_argument("arguments", nargs=argparse.REMAINDER, help="the script's own")
    options = parser.parse_args()
    if not os.path.exists(options.script):
        parser.error(f"cannot find {options.script}")
    sys.argv = sys.argv[sys.argv.index(options.script, 1) :]
    if not sys.flags.safe_path:
        sys.path[0] = os.path.dirname(os.path.realpath(options.script))
    builtins.__import__ = _redirected_import
    with contextlib.ExitStack() as stack:
        if options.profile:
            stack.callback(lambda: print(report, file=sys.stderr))
            report = stack.enter_context(fusile.profile())
        runpy.run_path(options.script, run_name="__main__")


if __name__ == "__main__":
    main()
