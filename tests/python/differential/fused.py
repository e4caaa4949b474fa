"""Runs lines as the body of a fused function, which reaches each array by several routes."""

import itertools
import re
import textwrap

import fusile
import numpy as np

ROUTES = ["{}", "box.{}", "given['{}']", "box.parts[1]['{}']", "{}_argument"]


class Box:
    def __init__(self, arrays):
        vars(self).update(arrays, parts=(None, dict(arrays)))


def call_fused(steps, scope):
    """`steps` are pairs of a line and the error that it must raise. They run in `scope`."""
    names = sorted({name for line, _ in steps for name in re.findall(r"\bv\d+\b", line)})
    arrays = {name: scope[name] for name in names if isinstance(scope.get(name), np.ndarray)}
    routes = itertools.cycle(ROUTES)

    def routed(match):
        return next(routes).format(match[0]) if match[0] in arrays else match[0]

    body = [f"global {', '.join(names)}" if names else "pass"]
    for line, expected in steps:
        line = re.sub(r"\bv\d+\b", routed, line)
        if expected:
            line = f"try: {line}\nexcept {expected.__name__}: pass\nelse: assert False, {line!r}"
        body.append(line)
    parameters = ", ".join(["box", "given", *(f"{name}_argument" for name in arrays)])
    exec(f"def body({parameters}):\n{textwrap.indent(chr(10).join(body), '    ')}", scope)
    box, given = Box(arrays), dict(arrays)
    fusile.fuse(scope.pop("body"))(box, given, *arrays.values())
    for name, array in arrays.items():
        held = scope[name], getattr(box, name), given[name], box.parts[1][name]
        assert all(x is array for x in held), f"{name} was not put back"
