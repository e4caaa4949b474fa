"""Random programs of floats, whose derivatives are held to NumPy's finite differences.

Their data are in general position, so a kink is rarely near. If two steps give different
differences, only the two modes are compared, and another program takes its place.
"""

import math
import random
import textwrap
import warnings

import fusile
import numpy as np
from derivatives.checks import check_modes, copies, differences, like, noise, require_close
from fusile._testing import options

UNARY = [
    "np.sin({})", "np.tanh({})", "np.exp(np.cos({}))", "np.sqrt(1 + {} ** 2)", "abs({})", "-{}",
    "np.arctan({}) ** 3", "np.log1p({} ** 2)", "np.where({0} > 0.2, np.sqrt({0}), 0.3)",
    "np.clip({}, -0.7, 0.9)", "np.exp(1j * {}).imag", "np.angle({} + 2j)", "np.floor({0}) - {0}",
]  # fmt: skip
BINARY = [
    "{} + {}", "{} - 0.5 * {}", "{} * {}", "{} / (2 + np.sin({}))", "np.maximum({}, {})",
    "np.where({0} < {1} + 0.1, {0}, {1} ** 2)", "np.hypot({}, 1 + {})", "np.logaddexp({}, {})",
]  # fmt: skip
ALONG = [
    "{}.sum({axis})",
    "{}.mean({axis}, keepdims=True)",
    "{}.max({axis})",
    "np.tanh({}).prod({axis})",
    "{}.var({axis})",
    "{}.cumsum({axis})",
    "np.tanh({}).cumprod({axis})",
    "np.sort({}, {axis})",
    "np.minimum.accumulate({}, {axis})",
    "np.median({}, {axis})",
    "np.roll({}, {small}, {axis})",
    "np.repeat({}, 2, {axis})",
    "np.take({}, {indices}, {axis})",
    "np.fft.fft({}, axis={axis}).imag",
    "np.fft.irfft(np.fft.rfft({}, axis={axis}) ** 2, {small} + 2, {axis})",
    "np.concatenate([{0}, np.cos({0})], {axis})",
    "np.take_along_axis({0}, np.sin(3 * {0}).argsort({axis}), {axis})",
    "np.lib.stride_tricks.sliding_window_view({}, {window}, {axis}) * 1",
    "np.pad({}, 1, {mode!r})",
    "np.tensordot({0}, np.sin({0}), ({axis}, {axis}))",
]


class Writer:
    """Writes lines, and keeps those that NumPy runs."""

    def __init__(self, seed, is_static):
        self.rng, self.lines, self.is_static = random.Random(seed), [], is_static
        largest = self.rng.choice([3, 5, 5, 9, 40])
        ranks = [
            self.rng.randint(1, 2 if largest > 9 else 3) for _ in range(self.rng.randint(1, 3))
        ]
        shapes = [[self.rng.randint(1, largest) for _ in range(rank)] for rank in ranks]
        self.primals = [noise(shape, seed + at) for at, shape in enumerate(shapes)]
        self.scope = {"np": np} | {f"v{at}": x.copy() for at, x in enumerate(self.primals)}
        self.names = [f"v{at}" for at in range(len(shapes))]

    def shape(self, expression):
        return np.shape(eval(expression, self.scope))

    def view(self):
        x = self.rng.choice(self.names[-5:] + self.names)
        for _ in range(self.rng.randint(0, 2)):
            shape = self.shape(x)
            x += (
                self.rng.choice(
                    [".T", f"[{', '.join(map(self.index, shape))}, ...]"] * 2
                    + [".reshape(-1)", "[None]"]
                )
                if shape
                else "[None]"
            )
        return x

    def index(self, extent):
        start, end = sorted(self.rng.sample(range(extent + 1), 2))
        return self.rng.choice(
            [":", "::-1", f"{start}", f"{start}:{end}", f"{start}:{end}", f"{start}::2"]
        )

    def of_shape(self, shape):
        """An expression that broadcasts to `shape`."""
        x, shape = self.view(), [self.rng.choice([n, n, n, 1]) for n in shape]
        size, have = math.prod(shape), math.prod(self.shape(x))
        flat = f"{x}.ravel()" if size <= have else f"np.tile({x}.ravel(), {size // have + 1})"
        start = self.rng.randint(0, max(have - size, 0))
        return f"{flat}[{start}:{start + size}].reshape({shape})"

    def indices(self, extent):
        return [self.rng.randrange(-extent, extent) for _ in range(self.rng.randint(1, 4))]

    def expression(self):
        x, rng = self.view(), self.rng
        shape, kind = self.shape(x), rng.random()
        if kind < 0.1:
            return x
        if kind < 0.25:
            return rng.choice(UNARY).format(x)
        if kind < 0.5 or not shape:
            return rng.choice(BINARY).format(x, self.of_shape(shape))
        if kind < 0.58:
            other = shape[-1], rng.randint(1, 4)
            return f"{x} @ np.broadcast_to({self.of_shape(other)}, {other})"
        if kind < 0.62:
            square = f"np.tanh({x}.reshape(-1, {shape[-1]})[:, :4])"
            name = rng.choice(["inv", "cholesky", "det"])
            return f"np.linalg.{name}({square}.T @ {square} + np.eye({min(shape[-1], 4)}))"
        if kind < 0.66:
            return (
                f"{x}[{x} > 0.1].sum()"
                if self.is_static
                else f"np.append({x}[{x} > 0.1], 0.0)[:2].sum()"
            )
        axis = rng.randrange(len(shape))
        window, mode = rng.randint(1, shape[axis]), rng.choice(["constant", "edge", "wrap"])
        return rng.choice(ALONG).format(
            x,
            axis=axis,
            small=rng.randint(1, 3),
            indices=self.indices(shape[axis]),
            window=window,
            mode=mode,
        )

    def write(self):
        x, rng = self.view(), self.rng
        shape, sign = self.shape(x), rng.choice(["=", "=", "+=", "*="])
        if not shape or rng.random() < 0.5:
            line = f"{x}[...] {sign} np.sin({self.of_shape(shape)})"
            return (
                rng.choice(
                    ["", "", f"for _ in range({rng.choice([2, 3, 70])}): " if sign == "=" else ""]
                )
                + line
            )
        rows = self.indices(shape[0])
        values = f"np.cos({self.of_shape((len(rows), *shape[1:]))})"
        return rng.choice([
            f"{x}[{rows}] {sign} {values}",
            f"np.{rng.choice(['add', 'maximum'])}.at({x}, {rows}, {values})",
            f"{x}[{x} < 0.3] {sign} {self.view()}.mean()",
            f"{x}[{', '.join(str(rng.randrange(n)) for n in shape)}] {sign} {self.view()}.min()",
        ])  # fmt: skip

    def add_line(self):
        if self.rng.random() < 0.35:
            self.lines.append(self.write())
            return exec(self.lines[-1], self.scope)
        name, expression = f"v{len(self.names)}", f"np.asarray({self.expression()})"
        value = eval(expression, self.scope)
        if value.size < 4000 and abs(value).max() < 30 and value.flags.writeable:
            self.scope[name] = value
            self.names.append(name), self.lines.append(f"{name} = {expression}")

    def source(self):
        parameters, results = (
            self.names[: len(self.primals)],
            self.names[self.rng.randrange(3) :: 3] + self.names[-1:],
        )
        body = textwrap.indent(
            "\n".join([*self.lines, f"return {', '.join(f'1 * {x}' for x in results)},"]), "    "
        )
        return f"def function({', '.join(parameters)}):\n{body}"


def compare(function, primals, is_static):
    """Whether finite differences could judge it."""
    tangents = like(primals, 10)
    values, slopes = check_modes(
        function, primals, tangents, fusile.jit if is_static else fusile.fuse
    )
    coarse, fine = (differences(function, primals, tangents, step) for step in (3e-6, 1e-6))
    try:
        require_close(coarse, fine, 1e-7)
    except AssertionError:
        return False
    require_close(values, function(*copies(primals)), 1e-9)
    require_close(slopes, fine, 1e-6)
    return True


def find_wrong_derivative(seed, _, settings):
    """Writes and runs one program under these testing options, and reports on it if it fails."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        writer, scope = Writer(seed, seed % 8 == 0), {"np": np, "__name__": "program"}
        for _ in range(12):
            writer.add_line()
        exec(source := writer.source(), scope)
        try:
            with options(**settings):
                is_judged = compare(scope["function"], writer.primals, writer.is_static)
        except KeyboardInterrupt:
            raise
        except BaseException as error:  # A panic is not an `Exception`.
            shapes = [x.shape for x in writer.primals]
            return f"seed {seed}, {settings}: {type(error).__name__}: {error}\n\n{shapes}\n{source}"
    return None if is_judged else find_wrong_derivative(seed + 2**40, _, settings)
