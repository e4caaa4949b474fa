"""Twenty whole programs, written for NumPy as a newcomer would. Each makes its own data."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

Program = Callable[..., Any]


def load(library: str) -> dict[str, Program]:
    """The programs, with `import numpy as np` changed to import `library`, and nothing else."""
    programs = {}
    for path in sorted(Path(__file__).parent.glob("[a-z]*.py")):
        names: dict[str, Any] = {}
        source = path.read_text().replace("import numpy as np", f"import {library} as np")
        exec(compile(source, path, "exec"), names)
        programs |= {name: value for name, value in names.items() if inspect.isfunction(value)}
    return programs


def results(program: Program, **sizes: int) -> list[np.ndarray]:
    """Runs it, and has all that it returns as NumPy's arrays."""
    returned = program(**sizes)
    return [np.asarray(x) for x in (returned if isinstance(returned, tuple) else [returned])]


def check(got: list[np.ndarray], want: list[np.ndarray]) -> None:
    """Integers exactly; floats to 1e-9 of their size plus the array's, as sums are reordered."""
    for ours, theirs in zip(got, want, strict=True):
        if theirs.dtype.kind in "fc":
            scale = np.abs(theirs[np.isfinite(theirs)]).mean()
            np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-9 * scale, strict=True)
        else:
            np.testing.assert_array_equal(ours, theirs, strict=True)
