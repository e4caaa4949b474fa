"""Writes the type stub of the functions that come from the library's tables.

    python tools/stub.py

It describes the package that is installed, so build that first. A test fails while it is stale.
"""

import inspect
import textwrap
from pathlib import Path
from typing import Any

from fusile import _functions, ufunc

STUB = Path(__file__).parents[1] / "python/fusile/_functions.pyi"

HEADER = '''"""Every ufunc and reduction, as `tools/stub.py` writes them from the tables."""

# fmt: off
from typing import Any

from ._core import ndarray as _ndarray
from ._core import ufunc as _ufunc
'''


def docstring(text: str, indent: str) -> str:
    return textwrap.fill(f'"""{text}"""', 100, initial_indent=indent, subsequent_indent=indent)


def declaration(name: str, function: Any) -> str:
    if name != function.__name__:
        return f"{name} = {function.__name__}"
    if isinstance(function, ufunc):
        return f"{name}: _ufunc\n{docstring(function.__doc__, '')}"
    words = str(inspect.signature(function)).strip("()").split(", ")
    parameters = [
        x if x == "*" else x.split("=")[0] + ": Any" + " = ..." * ("=" in x) for x in words
    ]
    lines = "".join(f"    {parameter},\n" for parameter in parameters)
    return f"def {name}(\n{lines}) -> _ndarray:\n{docstring(function.__doc__, '    ')}"


def stub() -> str:
    functions = [(name, getattr(_functions, name)) for name in _functions.__all__]
    # Each synonym follows the function that it names.
    functions.sort(key=lambda pair: (pair[1].__name__, pair[0] != pair[1].__name__))
    return "\n".join([HEADER, *(declaration(*pair) + "\n" for pair in functions)])


if __name__ == "__main__":
    STUB.write_text(stub())
