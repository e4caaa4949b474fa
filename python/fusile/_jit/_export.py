"""`export`: a traced function as a shared library for C."""

from __future__ import annotations

import functools
import inspect
import itertools
import operator
import os
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy

from .. import _core
from .._core import TraceError
from ._survey import Survey, is_field
from ._trace import trace


def export(
    function: Callable[..., Any],
    /,
    *examples: Any,
    name: str | None = None,
    directory: str | os.PathLike[str] = ".",
    cpu: str | None = None,
    shapes: Sequence[Sequence[int | str] | None] | None = None,
    sizes: Mapping[str, Iterable[int]] | None = None,
) -> None:
    """Writes `libNAME.so` and `NAME.h`, which do as `function` does with no Python and no LLVM.

    The arrays, floats and fields in the `examples` become parameters, and then its results do.
    `cpu` is `x86-64`, `x86-64-v3`, `x86-64-v4` or `aarch64`, and by default this machine's class.

    For sizes that vary, `shapes` has one for each example, or `None`, with names for some extents.
    `sizes` says what each name may be, and the function is traced for every combination.
    """
    function = getattr(function, "_function", function)
    library = _core._Library(name or getattr(function, "__name__", ""), cpu)
    shapes, sizes = shapes or [None] * len(examples), sizes or {}
    named = {x for shape in shapes for x in shape or () if isinstance(x, str)}
    if len(shapes) != len(examples) or named != set(sizes):
        raise ValueError("export: needs a shape or None for each example, and sizes for each name")
    for values in itertools.product(*sizes.values()):
        case = dict(zip(sizes, map(operator.index, values), strict=True))
        arguments = tuple(_argument(*pair, case) for pair in zip(examples, shapes, strict=True))
        survey_with = functools.partial(Survey, function, arguments, {}, set())
        traced, survey = trace(survey_with, is_exported=True)
        names, found = _names(function, survey), survey.objects
        inputs = [(found[at], names[at]) for at in survey.inputs]
        fields = [
            (x._native, name)
            for x, name, probe in zip(found, names, survey.probes, strict=True)
            if name and is_field(x) and probe.expectation != "same"
        ]
        if any(field.grid().is_split() for field, _ in fields):
            raise TraceError("export: a library has no MPI, so its fields' grids cannot be split")
        library.add([*case.items()], traced, inputs, fields)
    library.write(directory)


def _argument(example: Any, shape: Sequence[int | str] | None, case: dict[str, int]) -> Any:
    if shape is None and not isinstance(example, numpy.ndarray):
        return example
    extents = [case[x] if isinstance(x, str) else x for x in shape or example.shape]
    return _core.zeros(extents, dtype=example.dtype, device="cpu")


def _names(function: Callable[..., Any], survey: Survey) -> list[str | None]:
    """What the library calls each thing that was found, if that was in the arguments."""
    try:
        parameters = inspect.signature(function).parameters.values()
    except ValueError:
        parameters = {}.values()
    own = dict(enumerate(x.name for x in parameters if x.kind <= x.POSITIONAL_OR_KEYWORD))

    def name(path: str) -> str | None:
        match = re.fullmatch(r"arguments\[(\d+)\](.*)", path)
        return match and own.get(int(match[1]), f"argument{match[1]}") + match[2]

    return [*map(name, survey.paths)]
